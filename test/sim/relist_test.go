package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
)

// A finished run needs no count of the deletions, and yet it is the only link between the other two.
func TestAFinishedRunKeepsTheOrderAfterAnOutage(t *testing.T) {
	scenario{
		given: func(w *world.World) {
			w.Apply(settings, world.ConfigMap("first"))
			w.Apply(migrate, dependingOn(settings, world.Job("succeed")))
			w.Apply(app, dependingOn(migrate, world.Deployment("app", 1, "app")))
			w.Advance(10 * time.Minute) // the engine's start is long past
		},
		when: func(w *world.World) {
			const outage, lateList = 4 * time.Second, 15 * time.Second
			var gone []string
			w.East.Admin.Observe(func(change apiserver.Change) {
				if change.New == nil && w.East.IsCopy(change.Old) && slices.Contains([]string{app.Name, migrate.Name, settings.Name}, change.Old.Name) {
					gone = append(gone, change.Old.Name)
				}
			})
			w.InjectFor(outage, history.Workspace, network.Fault{Effect: network.Error, Watches: true, Hits: func(r apiserver.Request) bool {
				return world.SideOf(r) == history.Workspace && slices.Contains([]string{app.Resource, migrate.Resource, settings.Resource}, r.Resource)
			}})
			w.Advance(outage / 2)
			w.Delete(app)
			w.Delete(migrate)
			w.Delete(settings)
			w.Advance(outage / 2)
			// If the late list or the check after it fails as well, the agent goes on without Deployments, as it must with a broken resource.
			leftOut, onFailure, recovered := false, w.East.Agent.Network.OnFailure, time.Now().Add(time.Second)
			w.East.Agent.Network.OnFailure = func(r apiserver.Request) {
				onFailure(r)
				leftOut = leftOut || time.Now().After(recovered) && !r.IsWrite() && world.SideOf(r) == history.Workspace &&
					slices.Contains([]string{app.Resource, apiserver.Targets, apiserver.Leases}, r.Resource)
			}
			w.InjectFor(lateList, history.Workspace, world.LateList(history.Workspace, history.Deployments))
			w.Await("the deletion of all three copies", func() bool { return len(gone) == 3 })
			if want := []string{app.Name, migrate.Name, settings.Name}; !slices.Equal(gone, want) && !leftOut {
				w.Failf("the copies went in the order %v, want %v", gone, want)
			}
		},
	}.run(t)
}
