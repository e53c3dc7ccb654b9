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
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// In these tests an agent starts while the workspace fails for one resource. It must not conclude that there are no such objects.

func TestMirrorsOutlastTroubleWithTheirOwnersResource(t *testing.T) {
	for _, row := range []struct {
		name    string
		effect  network.Effect
		matches func(apiserver.Request) bool
	}{
		{"discovery fails", network.Error, discoversJobs},
		{"not served", network.NotFound, discoversJobs},
		{"list fails", network.Error, requestsFor(history.Jobs)},
	} {
		t.Run(row.name, func(t *testing.T) {
			runScript(t, func(s script) {
				before, during := inMain(history.Secrets, "before"), inMain(history.Secrets, "during")
				s.mirrorSecrets()
				s.Apply(migrate, world.Job(kubelet.Hold))
				owned := expect.Is(".metadata.ownerReferences[*].uid", s.Tenant.Get(migrate).UID)
				s.cluster.createOwned(before, migrate, nil)
				s.workspace.await(before, owned)

				var fault *injected
				s.WhileDown(func() {
					fault = s.inject(history.Workspace, row.effect, row.matches)
					s.cluster.createOwned(during, migrate, nil)
				})
				s.awaitBinding(expect.Says("Ready", "jobs.batch"))
				s.workspace.await(during)
				s.pause()
				s.workspace.get(before, owned)

				fault.end()
				s.workspace.await(during, owned)
			})
		})
	}
}

func TestDrainWaitsForRunsThatItCannotSee(t *testing.T) {
	for _, effect := range []network.Effect{network.Error, network.NotFound} {
		t.Run(string(effect), func(t *testing.T) {
			runScript(t, func(s script) {
				long, leaving := world.In(world.Moving, history.Jobs, "long"), namespaceNamed(world.Moving)
				s.West.Configure(fields.Map{"resources": []any{"configmaps", "jobs.batch"}})
				s.West.Agent.Start()
				s.Apply(long, world.Job(kubelet.Hold))
				s.workspace.await(long, isActive)

				var fault *injected
				s.WhileDown(func() { fault = s.inject(history.Workspace, effect, discoversJobs) })
				s.awaitBinding(expect.Says("Ready", "jobs.batch"))
				s.Drain()
				s.workspace.await(s.East.Target(), expect.Has(".status.failing[*].message", "hands the namespace over: jobs.batch"))
				s.pause()
				s.workspace.get(leaving, homeIs(s.East))

				fault.end()
				s.finish(world.Moving)
				s.workspace.await(leaving, homeIs(s.West))
				s.workspace.get(long, isComplete)
			})
		})
	}
}

func TestMassDeletionCountsAResourceThatIsDiscoveredLate(t *testing.T) {
	runScript(t, func(s script) {
		s.East.Configure(fields.Map{"massDeletion": fields.Map{"count": int64(1), "percent": int64(50)}})
		s.Apply(settings, world.ConfigMap(""))
		s.Apply(app, world.Deployment("app", 0, "app"))
		kept := s.cluster.await(settings)
		s.cluster.await(app)
		s.InLongOutage(func() { deleteAppAndSettings(s.World) })
		s.InjectFor(5*time.Second, history.Workspace, world.FailedDiscovery(history.Workspace, history.Deployments))
		s.awaitBinding(expect.Reason("Held", "MassDeletion"), holding(2))
		s.cluster.get(settings, expect.Untouched(kept))
	})
}

func TestOneUnlistableKindFailsAlone(t *testing.T) {
	runScript(t, func(s script) {
		newer := inMain(history.ConfigMaps, "new")
		s.Apply(app, world.Deployment("app", 1, "app"))
		s.Apply(settings, world.ConfigMap(""))
		made := s.cluster.await(app)
		s.cluster.await(settings)
		s.InLongOutage(func() { s.Delete(settings) })
		// As a dead conversion webhook does.
		fault := s.inject(history.Workspace, network.Error, requestsFor(history.Deployments))
		s.awaitBinding(expect.Reason("Ready", "ResourcesFailing"), expect.Says("Ready", "deployments.apps"))
		s.Apply(newer, world.ConfigMap(""))
		s.cluster.await(newer)
		s.cluster.awaitGone(settings)
		fault.end()
		s.awaitBinding(expect.Condition("Ready", "True"))
		s.cluster.get(app, expect.Untouched(made))
	})
}
