package sim

import (
	"testing"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

func TestBadPlacementIsReportedByItsOwnTargetAlone(t *testing.T) {
	runScript(t, func(s script) {
		s.West.Agent.Start()
		s.workspace.patch(namespaceNamed(world.Main), world.Annotated(nil, history.Mark+"placement", "everywhere"))
		s.awaitBinding(expect.Has(".status.failing[*].message", "must be one or all"))
		s.Apply(settings, world.ConfigMap("served"))
		s.cluster.await(settings)
		s.Settle()
		clusterSide(s.World, s.West).get(s.West.Binding(), expect.Observed, expect.Is(".status.counts.failing", "0"))
	})
}
