package sim

import (
	"testing"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

func (s script) syncOnlyConfigMaps() { s.East.Configure(fields.Map{"resources": []any{"configmaps"}}) }

func listing(resources string) expect.Expectation {
	return expect.Is(".status.resources[*].name", resources)
}

func TestRemovedResourceThatIsBrokenFailsAlone(t *testing.T) {
	first, second := inMain(history.Jobs, "first"), inMain(history.Jobs, "second")
	for _, row := range []struct {
		name    string
		effect  network.Effect
		matches func(apiserver.Request) bool
		// second is whether the second Job is let go of in spite of the fault.
		second bool
		says   string
	}{
		{"500", network.Error, anyRequest, false, "the network has a fault"},
		{"stall", network.Late, anyRequest, false, "under way"},
		{"one copy", network.Error, func(r apiserver.Request) bool { return nameIn(r) == first.Name }, true, "the network has a fault"},
	} {
		t.Run(row.name, func(t *testing.T) {
			runScript(t, func(s script) {
				for _, job := range []apiserver.Key{first, second} {
					s.Apply(job, world.Job(kubelet.Hold))
					s.workspace.await(job, isActive)
				}
				s.WhileDown(s.syncOnlyConfigMaps)
				fault := s.inject(history.Cluster, row.effect, func(r apiserver.Request) bool { return r.Resource == history.Jobs && row.matches(r) })
				s.awaitBinding(expect.Reason("Ready", "ResourcesFailing"), expect.Says("Ready", "jobs.batch: it is no longer listed"))
				s.awaitBinding(expect.Says("Ready", row.says))
				s.workspace.await(s.East.Target(), listing("configmaps"))
				if row.second {
					s.cluster.await(second, hasNoFinalizer)
				}

				s.WhileDown(func() { s.Apply(settings, world.ConfigMap("")) })
				s.cluster.await(settings)
				s.cluster.get(first, hasOurFinalizer)
				fault.end()
				s.cluster.await(first, hasNoFinalizer)
				s.awaitBinding(expect.Condition("Ready", "True"), listing("configmaps"))
			})
		})
	}
}

func TestRemovedResourcesAreLetGoOfSideBySide(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(migrate, world.Job(kubelet.Hold))
		s.workspace.await(migrate, isActive)
		s.WhileDown(s.syncOnlyConfigMaps)
		stall := s.inject(history.Cluster, network.Late, func(r apiserver.Request) bool { return discoversJobs(r) || r.URL.Path == "/apis/apps/v1" })
		// "Under way" lasts until the first request times out.
		s.awaitBinding(expect.Says("Ready", "under way"), listing("configmaps deployments.apps jobs.batch statefulsets.apps"))
		s.Apply(settings, world.ConfigMap(""))
		s.cluster.await(settings)
		stall.end()
		s.cluster.await(migrate, hasNoFinalizer)
	})
}
