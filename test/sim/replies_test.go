package sim

import (
	"net/http"
	"slices"
	"testing"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// firstTries picks the first deletion and the first patch of each object. The server sees neither, so no
// watch brings the agent back to them.
type firstTries struct {
	// andCheck also picks the next look for that object.
	andCheck       bool
	picked, unread map[try]bool
	checks         int
}

type try struct{ method, resource, name string }

func newFirstTries(andCheck bool) *firstTries {
	return &firstTries{andCheck: andCheck, picked: map[try]bool{}, unread: map[try]bool{}}
}

func (f *firstTries) match(r apiserver.Request) bool {
	read, write := try{http.MethodGet, r.Resource, nameIn(r)}, try{r.Method, r.Resource, r.Name}
	switch {
	case isList(r) && f.andCheck && f.unread[read]:
		delete(f.unread, read)
		f.checks++
		return true
	case r.Method != http.MethodDelete && r.Method != http.MethodPatch, r.Subresource != "", r.Resource == apiserver.Leases, f.picked[write]:
		return false
	}
	f.picked[write], f.unread[read] = true, true
	return true
}

func (f *firstTries) expectMet(at side, method string, key apiserver.Key) {
	if !f.picked[try{method, key.Resource, at.locate(key).Name}] {
		at.fail("no %s of %s has met the fault", method, key)
	}
}

// awaitOnlyPod waits until the workspace shows one pod of app, which runs and is not the earlier one.
func (s script) awaitOnlyPod(earlier apiserver.Key) (key apiserver.Key) {
	s.workspace.until("one new pod", func() bool {
		pods := slices.DeleteFunc(s.Tenant.List(history.Pods, world.Main), func(pod *apiserver.Object) bool { return pod.Label("app") != app.Name })
		if len(pods) != 1 {
			return false
		}
		key = pods[0].Key
		return key != earlier
	})
	s.workspace.await(key, isRunning)
	return key
}

func TestFalseRepliesLoseNoDeletion(t *testing.T) {
	for _, row := range []struct {
		name     string
		effect   network.Effect
		andCheck bool
	}{
		{"empty", network.Empty, false},
		{"404", network.NotFound, false},
		{"404 repeated", network.NotFound, true},
	} {
		t.Run(row.name, func(t *testing.T) {
			runScript(t, func(s script) {
				spare := namespaceNamed(world.Spare)
				s.Apply(settings, world.ConfigMap("old"))
				s.Apply(migrate, world.Job("succeed"))
				s.Apply(app, world.Deployment("app", 1, "app"))
				s.cluster.await(settings)
				s.cluster.await(spare)
				s.workspace.await(migrate, isComplete)
				first := s.awaitOnlyPod(apiserver.Key{})
				s.pause()
				inWorkspace, inCluster := newFirstTries(row.andCheck), newFirstTries(row.andCheck)
				s.inject(history.Workspace, row.effect, inWorkspace.match)
				s.inject(history.Cluster, row.effect, inCluster.match)
				awaitGone := func(at side, tries *firstTries, key apiserver.Key) {
					at.awaitGone(key)
					tries.expectMet(at, http.MethodDelete, key)
				}

				s.Delete(spare)
				s.Delete(settings)
				s.cluster.delete(migrate)
				s.Delete(first)
				awaitGone(s.workspace, inWorkspace, migrate)
				s.cluster.awaitGone(migrate)
				inCluster.expectMet(s.cluster, http.MethodPatch, migrate) // the removal of the finalizer
				awaitGone(s.cluster, inCluster, settings)
				awaitGone(s.cluster, inCluster, first)
				second := s.awaitOnlyPod(first)
				s.cluster.delete(second)
				awaitGone(s.workspace, inWorkspace, second)
				awaitGone(s.cluster, inCluster, spare)
				if row.andCheck && min(inWorkspace.checks, inCluster.checks) == 0 {
					s.Failf("on one side, no check has met the fault")
				}
			})
		})
	}
}

func isPatch(r apiserver.Request) bool { return r.Method == http.MethodPatch && r.Subresource == "" }

func TestFalse403LeavesNoFinalizerOnARemovedResource(t *testing.T) {
	for verb, matches := range map[string]func(apiserver.Request) bool{"list": isList, "patch": isPatch} {
		t.Run(verb, func(t *testing.T) {
			runScript(t, func(s script) {
				s.Apply(migrate, world.Job(kubelet.Hold))
				s.workspace.await(migrate, isActive)
				s.cluster.get(migrate, hasOurFinalizer)
				s.WhileDown(s.syncOnlyConfigMaps)
				expectMet := s.forbidOnce(history.Cluster, func(r apiserver.Request) bool { return r.Resource == history.Jobs && matches(r) })
				s.cluster.await(migrate, hasNoFinalizer)
				expectMet()
			})
		})
	}
}

func TestFalse403LosesNoMirror(t *testing.T) {
	runScript(t, func(s script) {
		between, password := inMain(history.ConfigMaps, "between"), inMain(history.Secrets, "password")
		s.mirrorSecrets()
		s.Apply(settings, world.ConfigMap(""))
		// No cache has this owner, so the agent must ask for it.
		s.cluster.createOwned(between, settings, world.ConfigMap(""))
		expectMet := s.forbidOnce(history.Cluster, func(r apiserver.Request) bool { return nameIn(r) == between.Name })
		s.cluster.createOwned(password, between, fields.Map{"data": fields.Map{"value": "b2xk"}})
		s.workspace.await(password, hasValue("b2xk"))
		expectMet()

		s.pause()
		expectMet = s.forbidOnce(history.Workspace, func(r apiserver.Request) bool { return r.Resource == history.Secrets && isPatch(r) })
		s.cluster.patch(password, fields.Map{"data": fields.Map{"value": "bmV3"}})
		s.workspace.await(password, hasValue("bmV3"))
		expectMet()
	})
}

func TestFalse403LosesNoFilledField(t *testing.T) {
	runScript(t, func(s script) {
		files := inMain(history.Claims, "files")
		expectMet := s.forbidOnce(history.Workspace, func(r apiserver.Request) bool {
			return r.Resource == history.Claims && isPatch(r) && r.Subresource == ""
		})
		s.Apply(files, world.Claim())
		s.workspace.await(files, expect.IsNot(".spec.volumeName", ""))
		expectMet()
	})
}

func TestAFieldIsFilledInOnceALasting403IsOver(t *testing.T) {
	runScript(t, func(s script) {
		files := inMain(history.Claims, "files")
		fault := s.inject(history.Workspace, network.Forbidden, func(r apiserver.Request) bool {
			return r.Resource == history.Claims && isPatch(r) && r.Subresource == ""
		})
		s.Apply(files, world.Claim())
		s.cluster.await(files)
		s.pause()
		s.workspace.get(files, expect.Is(".spec.volumeName", ""))
		fault.end()
		s.workspace.await(files, expect.IsNot(".spec.volumeName", ""))
	})
}
