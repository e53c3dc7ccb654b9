package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// A wait that has lasted is tried again only every few seconds, so a release within
// one is the event's doing.
func TestReleaseFollowsHealthAtOnce(t *testing.T) {
	runScript(t, func(s script) {
		names := []string{"a", "b", "c"}
		for _, name := range names {
			s.Apply(inMain(history.Jobs, name), world.Job(kubelet.Hold))
			s.Apply(inMain(history.ConfigMaps, name), dependingOn(inMain(history.Jobs, name), world.ConfigMap("")))
			s.awaitWarning(inMain(history.ConfigMaps, name), "Waiting", "has not completed")
		}
		s.Settle()
		var delays []time.Duration
		for i, pod := range s.East.RunningPods(world.Main) {
			dependant := inMain(history.ConfigMaps, names[i])
			s.East.End(pod, "succeed")
			s.cluster.await(inMain(history.Jobs, names[i]), isComplete)
			healthy := time.Now()
			s.cluster.await(dependant)
			delays = append(delays, s.cluster.first(dependant, audit.Event.Created).Received.Sub(healthy))
		}
		// One may be late, as the scheduler stalls some steps.
		if slices.Sort(delays); delays[0] < 0 || delays[1] > time.Second {
			s.Failf("released after %v", delays)
		}
	})
}

func TestDependantThatStaysHoldsNoDeletionBack(t *testing.T) {
	runScript(t, func(s script) {
		appWithSettings(s.World)
		stays := s.cluster.await(app)
		s.Delete(settings)
		s.cluster.awaitGone(settings)
		s.WhileDown(func() {})
		s.pause()
		s.cluster.get(app, expect.Untouched(stays))
	})
}

// The deletion is unwitnessed, so only the copies tell the order.
func TestWavesGoInReverseWithTheirNamespace(t *testing.T) {
	runScript(t, func(s script) {
		low, middle, high := inSpare(history.ConfigMaps, "low"), inSpare(history.Deployments, "middle"), inSpare(history.Secrets, "high")
		s.Apply(low, inWave("0", world.ConfigMap("")))
		s.Apply(middle, inWave("1", world.Deployment("middle", 1, "app")))
		s.Apply(high, inWave("2", nil))
		for _, key := range []apiserver.Key{low, middle, high} {
			s.cluster.await(key)
		}
		s.InLongOutage(s.deleteSpare)
		s.cluster.awaitGone(namespaceNamed(world.Spare))
		deletions := audit.Events{s.cluster.first(high, audit.Event.Deleted), s.cluster.first(middle, audit.Event.Deleted), s.cluster.first(low, audit.Event.Deleted)}
		if !slices.IsSortedFunc(deletions, func(a, b audit.Event) int { return a.Received.Compare(b.Received) }) {
			s.Failf("these should have happened in this order:\n%s", deletions)
		}
	})
}

func TestCopyThatNeverGoesHoldsALowerWaveUntilTheTimeout(t *testing.T) {
	runScript(t, func(s script) {
		under, stuck := inMain(history.ConfigMaps, "under"), inMain(history.ConfigMaps, "stuck")
		s.Apply(under, inWave("0", world.ConfigMap("")))
		s.Apply(stuck, inWave("1", world.ConfigMap("")))
		s.cluster.await(under)
		s.cluster.await(stuck)
		s.configure(fields.Map{"order": fields.Map{"deletionTimeoutSeconds": int64(4)}})
		s.cluster.patch(stuck, world.WithMetadata(nil, fields.Map{"finalizers": []any{"example.com/for-ever"}}))
		s.Delete(stuck)
		s.Delete(under)
		s.workspace.absent(under)
		s.cluster.awaitGone(under)
		if waited := s.cluster.first(under, audit.Event.Deleted).Received.Sub(s.cluster.first(stuck, audit.Event.Deleted).Received); waited < 2*time.Second {
			s.Failf("the lower wave went %s after the higher one was asked to", waited)
		}
		s.cluster.get(stuck)
	})
}
