package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

// keepChanging edits a workload without pods, fast enough to be a burst.
func (s script) keepChanging(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); s.Advance(10 * time.Millisecond) {
		s.Apply(inMain(history.Deployments, "busy"), apiserver.Merge(world.Deployment("busy", 0, "busy"),
			fields.Map{"spec": fields.Map{"progressDeadlineSeconds": time.Now().UnixMilli() % 1e6}}))
	}
}

func TestReadinessGoesAheadOfMirrorsInABurst(t *testing.T) {
	runScript(t, func(s script) {
		pods := func() []*apiserver.Object { return s.Tenant.List(history.Pods, world.Main) }
		s.Apply(inMain(history.Deployments, "busy"), world.Deployment("busy", 0, "busy"))
		s.Settle()
		s.keepChanging(time.Second)
		s.Apply(app, world.Deployment("app", 2, "app"))
		s.keepChanging(4 * time.Second)
		s.workspace.get(app, expect.Is(".status.readyReplicas", "2"))
		if len(pods()) != 0 {
			s.workspace.fail("during the burst, %d pods are shown", len(pods()))
		}

		s.Settle()
		if len(pods()) != 2 {
			s.workspace.fail("after the burst, %d of 2 pods are shown", len(pods()))
		}
		for _, pod := range pods() {
			s.workspace.get(pod.Key, expect.Condition("Ready", "True"))
			if writes := s.workspace.writes(pod.Key); len(writes) > 2 {
				s.workspace.fail("a mirror needs only its creation and its last status:\n%s", writes)
			}
		}
	})
}

func TestANewMirrorsStatusDoesNotWaitForTheWatch(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(fields.Map{"mirrors": fields.Map{"enabled": false}})
		s.Apply(app, world.Deployment("app", 1, "app"))
		s.workspace.await(app, expect.Is(".status.readyReplicas", "1"))
		s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool { return r.IsWatch() && r.Resource == history.Pods })
		s.configure(fields.Map{"mirrors": fields.Map{"enabled": true}})
		s.workspace.await(s.awaitOnlyPod(apiserver.Key{}), expect.Condition("Ready", "True"))
	})
}
