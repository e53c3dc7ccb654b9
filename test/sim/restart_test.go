package sim

import (
	"strconv"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/scheduler"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

func numbered(resource string, count int) (keys []apiserver.Key) {
	for i := range count {
		keys = append(keys, world.In(world.Main, resource, "n"+strconv.Itoa(i)))
	}
	return keys
}

func TestRestartMakesNoCopyAgain(t *testing.T) {
	scenario{
		given: func(w *world.World) {
			for _, key := range numbered(history.Claims, 10) {
				w.Apply(key, world.Claim())
			}
		},
		when: func(w *world.World) {
			w.WhileDown(func() {})
			// So that it arrives while the workers look at the originals.
			w.InjectFor(scheduler.Between(w.Rand, 50*time.Millisecond, 2*time.Second), history.Cluster, world.LateList(history.Cluster, history.Claims))
		},
	}.run(t)
}

func TestMassDeletionCountsALateResource(t *testing.T) {
	// Neither resource passes the limit alone.
	configMaps, deployments := numbered(history.ConfigMaps, world.MassDeletionCount-1), numbered(history.Deployments, world.MassDeletionCount-1)
	scenario{
		given: func(w *world.World) {
			for i := range configMaps {
				w.Apply(configMaps[i], world.ConfigMap("many"))
				w.Apply(deployments[i], world.Deployment(deployments[i].Name, 0, "app"))
			}
		},
		when: func(w *world.World) {
			w.InLongOutage(func() {
				for i := range configMaps {
					w.Delete(configMaps[i])
					w.Delete(deployments[i])
				}
			})
			w.InjectFor(3*time.Second, history.Workspace, world.FailedDiscovery(history.Workspace, history.Deployments))
		},
	}.run(t)
}

func TestDrainWaitsForARunOfALateResource(t *testing.T) {
	run := world.In(world.Moving, history.Jobs, "run")
	scenario{
		given: func(w *world.World) {
			w.Apply(world.In(world.Moving, history.Deployments, "app"), world.Deployment("app", 1, "app"))
			w.Apply(run, world.Job(kubelet.Hold))
			w.Apply(world.In(world.Moving, history.ConfigMaps, "settings"), world.ConfigMap("moves"))
		},
		when: func(w *world.World) {
			w.WhileDown(w.Drain)
			w.InjectFor(3*time.Second, history.Cluster, world.FailedDiscovery(history.Cluster, history.Jobs))
		},
		then: func(w *world.World) {
			if w.Moved() {
				w.Failf("the namespace has moved with a run under way")
			}
			w.Delete(run)
			w.EndDrain()
		},
	}.run(t)
}

func TestRestoreHoldsEveryWrite(t *testing.T) {
	newer := world.In(world.Main, history.Claims, "newer")
	isNew := func(w *world.World) bool { return hasValue("new")(w.East.Copy(settings).Unstructured()) == nil }
	scenario{
		given: func(w *world.World) { w.Apply(settings, world.ConfigMap("old")) },
		when: func(w *world.World) {
			backup := w.BackUp()
			w.Apply(settings, world.ConfigMap("new"))
			w.Apply(newer, world.Claim())
			w.Await("the newer state in the cluster", func() bool { return w.East.Copy(newer) != nil && isNew(w) })
			w.Restore(backup, func() {
				if w.Advance(10 * time.Second); !w.East.Copy(newer).Live() {
					w.Failf("a restore has cost a claim before the admin's release")
				}
				if !isNew(w) {
					w.Failf("a restore has rolled a copy back before the admin's release")
				}
			})
		},
	}.run(t)
}
