package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// firstTries picks the first deletion and the first patch of each object. The server sees neither, so no
// watch brings the agent back to them.
type firstTries struct {
	// andCheck also picks the next look for that object.
	andCheck bool
	picked   sync.Map
	unread   sync.Map
}

type try struct{ verb, resource, name string }

func (f *firstTries) match(r proxy.Request) bool {
	read := try{"list", r.Resource, r.Name}
	if r.Verb == read.verb {
		_, due := f.unread.LoadAndDelete(read)
		return due && f.andCheck
	}
	if r.Verb != "delete" && r.Verb != "patch" || r.Subresource != "" || r.Resource == leases.Resource {
		return false
	}
	_, again := f.picked.LoadOrStore(try{r.Verb, r.Resource, r.Name}, true)
	if !again {
		f.unread.Store(read, true)
	}
	return !again
}

func TestFalseRepliesLoseNoDeletion(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		fault    proxy.Fault
		andCheck bool
	}{
		"empty":        {fault: proxy.EmptyReply()},
		"404":          {fault: proxy.Status(http.StatusNotFound)},
		"404 repeated": {fault: proxy.Status(http.StatusNotFound), andCheck: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := newTenant(t, setup{proxied: true})
			spare := tn.addNamespace(tn.name + "-spare").namespace
			tn.w.apply(configMap("cm", "old"), job("run", "succeed"), deployment("web"))
			tn.c.await(configMaps, "cm")
			tn.w.await(jobs, "run", condition("Complete", "True"))
			first, mapped := tn.w.awaitOne(pods, "app=web", running).GetName(), tn.mapped(spare)
			inWorkspace, inCluster := &firstTries{andCheck: row.andCheck}, &firstTries{andCheck: row.andCheck}
			tn.wProxy.Set(row.fault, inWorkspace.match)
			tn.cProxy.Set(row.fault, inCluster.match)
			awaitGone := func(s side, tries *firstTries, r resource, name string) {
				t.Helper()
				s.awaitGone(r, name)
				if _, met := tries.picked.Load(try{"delete", r.Resource, name}); !met {
					t.Errorf("the deletion of %s %s has not met the fault", r.Resource, name)
				}
			}

			tn.w.global().delete(namespaces, spare)
			tn.w.delete(configMaps, "cm")
			tn.c.delete(jobs, "run")
			tn.w.delete(pods, first)
			awaitGone(tn.w, inWorkspace, jobs, "run")
			tn.c.awaitGone(jobs, "run") // its finalizer
			awaitGone(tn.c, inCluster, configMaps, "cm")
			awaitGone(tn.c, inCluster, pods, first)
			second := tn.w.awaitOne(pods, "app=web", isNot(".metadata.name", first), running).GetName()
			tn.c.delete(pods, second)
			awaitGone(tn.w, inWorkspace, pods, second)
			awaitGone(tn.c.global(), inCluster, namespaces, mapped)
		})
	}
}

func TestFalse404KeepsNoDroppedTemplate(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, spec: "namespaces: {templates: [" + configMap("rules", "admin's") + "]}"})
	tn.c.await(configMaps, "rules")
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Verb == "list" && r.Name == "rules" }, proxy.First(1))
	tn.configure("namespaces: {templates: []}")
	tn.c.awaitGone(configMaps, "rules")
	if tn.cProxy.Hits() == 0 {
		t.Error("no request has met the fault")
	}
}
