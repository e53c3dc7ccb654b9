package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/invariants"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

var (
	replicated = inMain(apiserver.StatefulSets, "db")
	replica    = inMain(apiserver.Pods, "db-0")
	disk       = inMain(apiserver.Claims, history.ClaimTemplate+"-db-0")
)

func labelled(value any) fields.Map {
	return fields.Map{"metadata": fields.Map{"labels": fields.Map{invariants.Edited: value}}}
}

func startDatabase(w *world.World) {
	w.Apply(replicated, world.StatefulSet(replicated.Name, 1, "Retain", "Retain"))
}

// The invariants see to it that each edit has reached its source.
func TestEditsOfMirrorsReachTheirSources(t *testing.T) {
	scenario{given: startDatabase, when: func(w *world.World) {
		grown := fields.Map{}
		fields.Set(grown, "5Gi", invariants.Size...)
		for _, edit := range []struct {
			key   apiserver.Key
			patch fields.Map
		}{{replica, labelled("leader")}, {disk, grown}, {replica, labelled("follower")}} {
			if _, err := w.Tenant.Patch(edit.key, edit.patch); err != nil {
				w.Failf("%v", err)
			}
			w.Advance(5 * time.Millisecond)
		}
	}}.run(t)
}

func TestEditsOnBothSidesAreMergedAfterARestart(t *testing.T) {
	runScript(t, func(s script) {
		startDatabase(s.World)
		s.workspace.await(replica, isRunning)
		s.workspace.patch(replica, labelled("leader"))
		s.cluster.await(replica, expect.Is(".metadata.labels.edited", "leader"))
		s.pause()
		s.WhileDown(func() {
			s.workspace.patch(replica, world.Annotated(labelled(nil), "example.com/tenant", "yes"))
			s.cluster.patch(replica, world.Annotated(nil, "example.com/cluster", "yes"))
		})
		for _, at := range []side{s.cluster, s.workspace} {
			at.await(replica, expect.Is(".metadata.labels.edited", ""),
				expect.Is(`.metadata.annotations.example\.com/tenant`, "yes"), expect.Is(`.metadata.annotations.example\.com/cluster`, "yes"))
		}
	})
}

func TestLabelThatIsTakenBackAtOnceStaysOff(t *testing.T) {
	runScript(t, func(s script) {
		startDatabase(s.World)
		s.workspace.await(replica, isRunning)
		s.pause()
		s.workspace.patch(replica, labelled("leader"))
		s.cluster.await(replica, expect.Is(".metadata.labels.edited", "leader"))
		s.workspace.patch(replica, labelled(nil))
		s.pause()
		s.cluster.get(replica, expect.Is(".metadata.labels.edited", ""))
		s.workspace.get(replica, expect.Is(".metadata.labels.edited", ""))
	})
}

func TestNamespaceWithPodsGoesWithoutTheAgent(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(inSpare(apiserver.StatefulSets, "db"), world.StatefulSet("db", 1, "Retain", "Retain"))
		s.workspace.await(inSpare(apiserver.Pods, "db-0"), isRunning, expect.IsNot(".spec.nodeName", ""))
		s.WhileDown(s.deleteSpare)
	})
}

func TestClaimInUseIsRenewedWithItsPod(t *testing.T) {
	runScript(t, func(s script) {
		startDatabase(s.World)
		s.workspace.await(replica, isRunning, expect.IsNot(".spec.nodeName", ""))
		old := s.cluster.get(disk)
		s.workspace.delete(disk)
		s.cluster.await(disk, isTerminating)
		s.workspace.delete(replica)
		renewed := s.cluster.await(disk, expect.Replaced(old))
		s.workspace.await(disk, expect.Is(`.metadata.annotations.wsync\.dev/source-uid`, string(renewed.GetUID())))
	})
}

func TestEditDoesNotWaitForAnOwnerThatIsSlowToGo(t *testing.T) {
	runScript(t, func(s script) {
		startDatabase(s.World)
		s.workspace.await(replica, isRunning)
		set := s.cluster.get(replicated)
		s.cluster.patch(replicated, fields.Map{"metadata": fields.Map{"finalizers": []any{"example.com/slow"}}})
		s.workspace.delete(replicated)
		s.cluster.await(replicated, isTerminating)
		owner := fields.Map{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": set.GetName(), "uid": string(set.GetUID())}
		s.cluster.patch(disk, fields.Map{"metadata": fields.Map{"ownerReferences": []any{owner}}})
		s.pause()
		s.workspace.patch(disk, labelled("kept"))
		s.cluster.await(disk, expect.Is(".metadata.labels.edited", "kept"))
		s.cluster.patch(replicated, fields.Map{"metadata": fields.Map{"finalizers": nil}})
	})
}
