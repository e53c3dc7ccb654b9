package sim

import (
	"net/http"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

var database = world.In(world.Main, history.StatefulSets, "database")

func TestEachSourceGetsOneMirror(t *testing.T) {
	scenario{when: func(w *world.World) {
		// The agent then learns of each mirror only from its watch, perhaps in the middle of the next try.
		w.InjectFor(3*time.Second, history.Workspace, network.Fault{Effect: network.LostReply, Hits: func(r apiserver.Request) bool {
			return r.Method == http.MethodPost && r.Resource == history.Pods
		}})
		w.Apply(app, world.Deployment("app", 6, "app"))
	}}.run(t)
}

func runningWorkloads(w *world.World) {
	w.Apply(database, world.StatefulSet("database", 2, "Delete", "Delete"))
	w.Apply(migrate, world.Job(kubelet.Hold))
}

func TestMirrorsKeepTheirOwnersDespiteLateDiscovery(t *testing.T) {
	scenario{given: runningWorkloads, when: func(w *world.World) {
		w.WhileDown(func() {})
		w.InjectFor(3*time.Second, history.Workspace, world.FailedDiscovery(history.Workspace, history.Jobs))
	}}.run(t)
}

func TestPodsThatStartWhileTheAgentIsDownAreShownWithTheirEvents(t *testing.T) {
	scenario{given: runningWorkloads, when: func(w *world.World) {
		w.WhileDown(func() {
			for _, pod := range w.East.Admin.List(history.Pods, "") {
				if err := w.East.Admin.Evict(pod); err != nil {
					w.Failf("evicting %s: %v", pod.Key, err)
				}
			}
			w.Advance(5 * time.Second)
		})
	}}.run(t)
}

func TestMirrorThatIsMadeAgainGetsItsEvents(t *testing.T) {
	scenario{given: runningWorkloads, when: func(w *world.World) {
		// The agent misses the deletion, so the pod stays.
		w.InjectFor(time.Second, history.Workspace, network.Fault{Effect: network.Error, Watches: true, Hits: func(r apiserver.Request) bool {
			return r.Resource == history.Pods
		}})
		w.Delete(world.In(world.Main, history.Pods, "database-0"))
		w.Tenant.Compact()
	}}.run(t)
}
