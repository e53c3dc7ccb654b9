package e2e

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// firstTries picks the first deletion and the first patch of each object. The server sees neither, so no
// watch brings the agent back to them.
type firstTries struct {
	// andCheck also picks the next look for that object.
	andCheck bool
	picked   sync.Map
	unread   sync.Map
	checks   atomic.Int64
}

type try struct{ verb, resource, name string }

func (f *firstTries) match(r proxy.Request) bool {
	read := try{"list", r.Resource, r.Name}
	if r.Verb == read.verb {
		_, due := f.unread.LoadAndDelete(read)
		return due && f.andCheck && f.checks.Add(1) > 0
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
			tn.c.awaitGone(jobs, "run")
			if _, met := inCluster.picked.Load(try{"patch", jobs.Resource, "run"}); !met {
				t.Error("the removal of the finalizer has not met the fault")
			}
			awaitGone(tn.c, inCluster, configMaps, "cm")
			awaitGone(tn.c, inCluster, pods, first)
			second := tn.w.awaitOne(pods, "app=web", isNot(".metadata.name", first), running).GetName()
			tn.c.delete(pods, second)
			awaitGone(tn.w, inWorkspace, pods, second)
			awaitGone(tn.c.global(), inCluster, namespaces, mapped)
			if row.andCheck && min(inWorkspace.checks.Load(), inCluster.checks.Load()) == 0 {
				t.Error("on one side, no check has met the fault")
			}
		})
	}
}

// refuseOnce answers the next request of a sort with a status. It returns a check that there was one.
func refuseOnce(t *testing.T, p *testbed.Proxy, code int, verb, resource string) (expectMet func()) {
	p.Set(proxy.Status(code), func(r proxy.Request) bool { return r.Verb == verb && r.Resource == resource && r.Subresource == "" }, proxy.First(1))
	return func() {
		t.Helper()
		if p.Hits() == 0 {
			t.Errorf("no %s of %s has met the fault", verb, resource)
		}
	}
}

func TestDroppedTemplateGoesUnlessItsKindHas(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{proxied: true, spec: "namespaces: {templates: [" + configMap("rules", "admin's") + ", " + w.object("w", "") + "]}"})
	tn.c.await(configMaps, "rules")
	tn.c.await(w.v1(), "w")
	tn.whileDown(func() {
		tn.c.global().delete(crds, w.name())
		tn.c.global().awaitGone(crds, w.name())
		tn.c.global().patch(bindings, tn.name, "spec: {namespaces: {templates: []}}")
		tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Verb == "list" && r.Name == "rules" }, proxy.First(1))
	})
	tn.c.awaitGone(configMaps, "rules")
	tn.c.global().await(namespaces, tn.c.namespace, is(mark("templates"), ""))
	if tn.cProxy.Hits() == 0 {
		t.Error("no request has met the fault")
	}
}

func TestFalse404InDiscoveryDeletesNoNamespace(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := newTenant(t, setup{proxied: true})
	w.install(tn.c)
	tn.c.apply(w.object("admins", ""))
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Path == "/apis/"+w.group+"/v1" })
	tn.w.global().delete(namespaces, tn.name)
	tn.awaitBinding(says("Synced", "discovering "+w.group))
	result := wsync(t, "", "unbind", tn.name, "--yes", "--kubeconfig", tn.cProxy.Kubeconfig)
	contains(t, result.Stdout+result.Stderr, "stays, as not all of it can be read")
	tn.c.global().get(namespaces, tn.c.namespace, is(".metadata.deletionTimestamp", ""))
}

func TestFalse403LeavesNoFinalizerOnARemovedResource(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"list", "patch"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			tn := newTenant(t, setup{proxied: true})
			tn.w.apply(job("run", "hold"))
			tn.w.await(jobs, "run", is(".status.ready", "1"))
			tn.c.get(jobs, "run", has(".metadata.finalizers", "wsync.dev/"))
			tn.whileDown(func() {
				tn.c.global().patch(bindings, tn.name, "spec: {resources: [configmaps]}")
				t.Cleanup(refuseOnce(t, tn.cProxy, http.StatusForbidden, verb, jobs.Resource))
			})
			tn.c.await(jobs, "run", is(".metadata.finalizers", ""))
		})
	}
}

func TestFalse403LeavesNoDeadWebhook(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, agentArgs: withWebhook(t)})
	tn.awaitWebhook()
	check(t, tn.agent.Stop())
	defer refuseOnce(t, tn.cProxy, http.StatusForbidden, "list", "mutatingwebhookconfigurations")()
	tn.anotherAgent("--webhook-bind-address=0")
	eventually(t, func(context.Context) error {
		return tn.operatorsPod(tn.c.get(serviceAccounts, "default"), pod("p", ""))
	})
}

func TestFalse403LosesNoMirror(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, spec: "mirrors: {allow: [secrets]}"})
	tn.bind() // for the right to write Secrets
	tn.w.apply(configMap("root", ""))
	// No cache has this owner, so the agent must ask for it.
	tn.c.apply(bornOf(configMap("between", ""), tn.c.await(configMaps, "root")))
	tn.cProxy.Set(proxy.Status(http.StatusForbidden), func(r proxy.Request) bool { return r.Name == "between" }, proxy.First(1))
	tn.c.apply(bornOf("{apiVersion: v1, kind: Secret, metadata: {name: password}, data: {key: b2xk}}", tn.c.get(configMaps, "between")))
	tn.w.await(secrets, "password", is(".data.key", "b2xk"))
	if tn.cProxy.Hits() == 0 {
		t.Error("no look for the owner has met the fault")
	}

	tn.settle()
	defer refuseOnce(t, tn.wProxy, http.StatusForbidden, "patch", secrets.Resource)()
	tn.c.patch(secrets, "password", "data: {key: bmV3}")
	tn.w.await(secrets, "password", is(".data.key", "bmV3"))
}

func TestUnbindHidesNoFalseReply(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	check(t, tn.agent.Stop())
	unbind := func(args ...string) testbed.Result {
		return wsync(t, "", append([]string{"unbind", tn.name, "--yes", "--kubeconfig", tn.cProxy.Kubeconfig}, args...)...)
	}
	// The first look for the credentials is for the plan, and the second is to delete them.
	planning := proxy.First(1)
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool {
		return r.Verb == "list" && r.Resource == secrets.Resource && r.Name == tn.name && !planning(r)
	})
	if result := unbind("--keep-workloads"); result.ExitCode != 1 {
		t.Fatalf("unbind should have failed:\n%s", result.Stdout)
	}

	defer refuseOnce(t, tn.cProxy, http.StatusConflict, "delete", namespaces.Resource)()
	tn.wProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Resource == clusterRoles.Resource })
	result := unbind("--from-kubeconfig", tn.wProxy.Kubeconfig)
	check(t, result.Err())
	contains(t, result.Stderr, "warning", "clusterroles.rbac.authorization.k8s.io wsync-agent-"+tn.name)
	tn.w.global().absent(targets, tn.name)
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}
