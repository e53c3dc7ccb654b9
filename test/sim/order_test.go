package sim

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/controllers"
	"github.com/wsync-dev/wsync/test/sim/invariants"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

var (
	app      = world.In(world.Main, history.Deployments, "app")
	migrate  = world.In(world.Main, history.Jobs, "migrate")
	settings = world.In(world.Main, history.ConfigMaps, "settings")
)

func dependingOn(dependency apiserver.Key, manifest fields.Map) fields.Map {
	return world.Annotated(manifest, invariants.DependsOn, world.Reference(dependency))
}

func inWave(wave string, manifest fields.Map) fields.Map {
	return world.Annotated(manifest, invariants.Wave, wave)
}

func TestDependantWaitsForARun(t *testing.T) {
	scenario{
		when: func(w *world.World) {
			w.Apply(app, dependingOn(migrate, world.Deployment("app", 1, "app")))
			w.Apply(migrate, world.Job(kubelet.Hold))
		},
		then: func(w *world.World) {
			if w.East.Copy(app) != nil {
				w.Failf("the application has started before its migration has ended")
			}
		},
	}.run(t)
}

func TestWavesWaitForLateDiscovery(t *testing.T) {
	scenario{when: func(w *world.World) {
		w.WhileDown(func() {
			w.Apply(app, inWave("1", world.Deployment("app", 1, "app")))
			w.Apply(settings, inWave("2", world.ConfigMap("later")))
		})
		w.InjectFor(3*time.Second, history.Workspace, world.FailedDiscovery(history.Workspace, history.Deployments))
	}}.run(t)
}

func appWithSettings(w *world.World) {
	w.Apply(settings, world.ConfigMap("first"))
	w.Apply(app, dependingOn(settings, world.Deployment("app", 1, "app")))
}

func deleteAppAndSettings(w *world.World) {
	w.Delete(settings)
	w.Delete(app)
}

func TestDeletionsGoInReverseOrder(t *testing.T) {
	scenario{given: appWithSettings, when: deleteAppAndSettings}.run(t)
}

func TestUnwitnessedDeletionsKeepTheirOrder(t *testing.T) {
	scenario{given: appWithSettings, when: func(w *world.World) {
		w.InLongOutage(func() { deleteAppAndSettings(w) })
		w.InjectFor(2*time.Second, history.Cluster, world.LateList(history.Cluster, history.Deployments))
	}}.run(t)
}

func TestDeletionsInARestartKeepTheirOrder(t *testing.T) {
	scenario{given: appWithSettings, when: func(w *world.World) {
		w.WhileDown(func() { deleteAppAndSettings(w) })
		w.InjectFor(2*time.Second, history.Cluster, world.LateList(history.Cluster, history.Deployments))
	}}.run(t)
}

func TestTerminatingOriginalsKeepTheirOrderAcrossARestart(t *testing.T) {
	// It keeps the garbage collector from finishing the deletions in the workspace, and is not synced.
	blocker := world.In(world.Main, apiserver.ReplicaSets, "blocker")
	scenario{
		given: func(w *world.World) {
			appWithSettings(w)
			w.Apply(blocker, world.WithMetadata(nil, fields.Map{
				"finalizers":      []any{"example.com/slow"},
				"ownerReferences": []any{controllers.Reference(w.Tenant.Get(settings)), controllers.Reference(w.Tenant.Get(app))},
			}))
		},
		when: func(w *world.World) {
			w.WhileDown(func() {
				world.Delete(w.Tenant, w.Tenant.Get(settings), metav1.DeletePropagationForeground)
				world.Delete(w.Tenant, w.Tenant.Get(app), metav1.DeletePropagationForeground)
			})
			w.InjectFor(time.Second/2, history.Cluster, world.LateList(history.Cluster, history.Deployments))
		},
		then: func(w *world.World) { w.Apply(blocker, world.WithMetadata(nil, fields.Map{"finalizers": []any{}})) },
	}.run(t)
}

func TestReleasedCopiesKeepTheirOrder(t *testing.T) {
	scenario{when: func(w *world.World) {
		backup := w.BackUp()
		appWithSettings(w)
		w.Await("the application's copy", func() bool { return w.East.Copy(app) != nil })
		w.Restore(backup, func() { w.WhileDown(func() {}) })
		w.InjectFor(8*time.Second, history.Cluster, world.LateList(history.Cluster, history.Deployments))
	}}.run(t)
}
