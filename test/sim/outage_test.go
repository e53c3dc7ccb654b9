package sim

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// populate syncs a few objects, and returns a check that their copies are untouched.
func (s script) populate() (expectUntouched func()) {
	keys := []apiserver.Key{app, inMain(history.Claims, "data"), settings, migrate}
	for i, manifest := range []fields.Map{world.Deployment("app", 1, "app"), world.Claim(), world.ConfigMap("old"), world.Job(kubelet.Hold)} {
		s.Apply(keys[i], manifest)
	}
	s.workspace.await(migrate, isActive)
	s.workspace.await(app, expect.Is(".status.availableReplicas", "1"))
	var same []expect.Expectation
	for _, key := range keys {
		same = append(same, expect.Untouched(s.cluster.await(key)))
	}
	return func() {
		for i, key := range keys {
			s.cluster.get(key, same[i])
		}
	}
}

// populated counts the copies after populate, with the one that every world has.
const populated = 5

func TestOutagesDeleteNothing(t *testing.T) {
	for _, effect := range []network.Effect{network.Refused, network.Empty, network.Forbidden, network.NotFound, network.Throttled, network.Error} {
		t.Run(string(effect), func(t *testing.T) {
			runScript(t, func(s script) {
				expectUntouched := s.populate()
				expectNoDeletion := s.watchWrites(audit.Event.Deleted)
				s.inject(history.Workspace, network.Refused, anyRequest).end() // to cut the watches
				outage := s.inject(history.Workspace, effect, anyRequest)
				s.awaitBinding(expect.Condition("Ready", "False"))
				// An agent that starts into the fault knows least of all.
				s.WhileDown(func() { outage.hits = 0 })
				s.workspace.until("the agent to try", func() bool { return outage.hits >= 4 })
				s.pause()
				outage.end()
				s.Apply(settings, world.ConfigMap("new"))
				s.cluster.await(settings, hasValue("new"))
				s.awaitBinding(expect.Condition("Ready", "True"), expect.Condition("Held", "False"))
				expectUntouched()
				expectNoDeletion()
			})
		})
	}
}

func TestLapsedHeartbeatChangesNoCopy(t *testing.T) {
	runScript(t, func(s script) {
		s.populate()
		s.awaitBinding(expect.Is(".status.counts.synced", strconv.Itoa(populated)))
		s.Settle()
		expectNoWrite := s.watchWrites()
		s.WhileDown(func() {
			heartbeat := s.workspace.get(world.In("wsync-system", apiserver.Leases, s.East.Name))
			s.Advance(time.Duration(fields.Int(heartbeat.Object, "spec", "leaseDurationSeconds")+1) * time.Second)
		})
		s.Settle()
		expectNoWrite()
	})
}

func TestKilledBetweenTheStepsOfItsOwnDeletion(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(migrate, world.Job(kubelet.Hold))
		original := s.workspace.await(migrate, isActive)
		// The one deletion by the agent of a run whose original stays.
		s.Deselect(world.Main)
		s.cluster.await(migrate, heldFor("Deselected"))
		stall := s.inject(history.Cluster, network.Late, func(r apiserver.Request) bool { return r.Method == http.MethodDelete })
		s.East.Release()
		s.cluster.await(migrate, hasNoFinalizer)
		s.WhileDown(stall.end)
		s.cluster.awaitGone(migrate)
		s.Settle()
		s.workspace.get(migrate, expect.Untouched(original))
	})
}
