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

func withSpec(manifest, spec fields.Map) fields.Map {
	return apiserver.Merge(manifest, fields.Map{"spec": spec})
}

func prunedAtOnce(job fields.Map) fields.Map {
	return withSpec(job, fields.Map{"ttlSecondsAfterFinished": int64(0)})
}

// applySuspended syncs a Job that is known not to have started. The simulated controller does not know
// spec.suspend, so the cluster must refuse pods, and this writes the status.
func (s script) applySuspended(job apiserver.Key) {
	s.Apply(job, withSpec(world.Job(kubelet.Hold), fields.Map{"suspend": true}))
	s.cluster.await(job)
	_, err := s.East.Admin.SetStatus(s.East.CopyKey(job), fields.Map{"conditions": []any{
		fields.Map{"type": "Suspended", "status": "True", "lastTransitionTime": apiserver.Timestamp(time.Now())},
	}})
	s.cluster.check(err)
	s.workspace.await(job, expect.Condition("Suspended", "True"))
}

func TestJobCleanedUpByTTLWhileDownKeepsAnOriginalThatOptsOut(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(migrate, world.Annotated(prunedAtOnce(world.Job(kubelet.Hold)), history.PropagateDeletion, "false"))
		s.cluster.await(migrate)
		s.WhileDown(func() {
			s.finish(world.Main)
			s.cluster.await(migrate, isTerminating)
		})
		s.cluster.awaitGone(migrate)
		s.Settle()
		s.expectMadeOnce(migrate)
		s.workspace.get(migrate, isComplete)
	})
}

func TestDeletedRunIsNotMadeAgainFromAStaleCache(t *testing.T) {
	runScript(t, func(s script) {
		s.East.RefusePods()
		s.applySuspended(migrate)
		s.pause() // so that the agent's cache has that status
		stall := s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool { return r.Resource == history.Jobs && r.IsWatch() })
		s.Delete(migrate)
		s.cluster.delete(migrate)
		s.cluster.awaitGone(migrate)
		s.pause()
		stall.end()
		s.pause()
		s.expectMadeOnce(migrate)
	})
}

func TestRunDeletedBeforeItsFirstStatusIsNotMadeAgain(t *testing.T) {
	runScript(t, func(s script) {
		later := inMain(history.Jobs, "later")
		s.configure(fields.Map{"propagateDeletions": []any{}})
		s.East.RefusePods()
		s.Apply(migrate, world.Job(kubelet.Hold))
		s.applySuspended(later)
		s.cluster.await(migrate, expect.Is(".status", "{}"))
		suspended := s.cluster.get(later)
		s.cluster.delete(migrate)
		s.cluster.delete(later)
		s.workspace.await(migrate, expect.Reason("Failed", "RunLost"))
		s.cluster.await(later, expect.Replaced(suspended))
		s.expectMadeOnce(migrate)
	})
}

func TestPrunedJobStillCounts(t *testing.T) {
	runScript(t, func(s script) {
		seed, broken := inMain(history.Jobs, "seed"), inMain(history.Jobs, "broken")
		after := func(job apiserver.Key) apiserver.Key { return inMain(history.ConfigMaps, "after-"+job.Name) }
		// The invariants read only wsync's own spelling. They take a Job that has gone for one that is yet to come.
		applyAfter := func(job apiserver.Key, value string) {
			s.Apply(after(job), world.Annotated(world.ConfigMap(value), "config.kubernetes.io/depends-on", world.Reference(job)))
		}
		s.Apply(migrate, prunedAtOnce(world.Job(kubelet.Hold)))
		s.Apply(seed, world.Job("succeed"))
		s.Apply(broken, world.Job(kubelet.Fail))
		applyAfter(migrate, "1")
		applyAfter(broken, "1")
		s.awaitWarning(after(migrate), "Waiting", "/migrate, which has not completed")
		s.awaitWarning(after(broken), "Waiting", "/broken, which has failed")
		s.workspace.await(seed, isComplete)
		s.cluster.absent(after(migrate))

		// One is pruned in the cluster, and two in the workspace, all unwitnessed.
		s.WhileDown(func() {
			s.finish(world.Main)
			s.cluster.await(migrate, isTerminating)
			s.Delete(seed)
			s.Delete(broken)
		})
		s.cluster.await(after(migrate))
		for _, job := range []apiserver.Key{migrate, seed, broken} {
			s.cluster.awaitGone(job)
		}
		s.workspace.absent(migrate)

		s.WhileDown(func() {
			applyAfter(migrate, "2")
			applyAfter(seed, "1")
		})
		s.cluster.await(after(migrate), hasValue("2"))
		s.cluster.await(after(seed))
		s.awaitWarning(after(broken), "Waiting", "/broken, which does not exist")
		s.cluster.absent(after(broken))

		// The last Job of a name counts, before and after it is pruned.
		s.Apply(seed, world.Job(kubelet.Fail))
		applyAfter(seed, "2")
		s.awaitWarning(after(seed), "Waiting", "/seed, which has failed")
		s.Delete(seed)
		s.cluster.awaitGone(seed)
		s.awaitWarning(after(seed), "Waiting", "/seed, which does not exist")
		s.cluster.get(after(seed), hasValue("1"))
	})
}

func TestStaleCopyTakesNoRunsStartBack(t *testing.T) {
	runScript(t, func(s script) {
		late := inMain(apiserver.Jobs, "late")
		s.East.RefusePods()
		s.Apply(late, world.Job("succeed"))
		s.cluster.await(late)
		s.pause()
		s.inject(history.Cluster, network.Late, func(r apiserver.Request) bool { return r.Resource == apiserver.Jobs && r.IsWatch() })
		// As after a live read, of which the watch has yet to tell.
		started := fields.Map{"active": int64(1)}
		s.cluster.patch(late, world.Annotated(nil, "example.com/news", "true"))
		_, err := s.Tenant.SetStatus(late, started)
		s.workspace.check(err)
		s.pause()
		s.workspace.get(late, isActive)
	})
}

func TestDeletedRunGoesDespiteAStalledWatchOfItsOriginal(t *testing.T) {
	runScript(t, func(s script) {
		held := inMain(apiserver.Jobs, "held")
		s.Apply(held, world.Job(kubelet.Hold))
		s.workspace.await(held, isActive)
		s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool { return r.Resource == apiserver.Jobs && r.IsWatch() })
		s.workspace.delete(held)
		s.finish(world.Main)
		s.cluster.await(held, isComplete)
		s.cluster.delete(held)
		s.cluster.awaitGone(held)
	})
}

func TestFinishedJobExpiresAfterItsNamespaceHasMoved(t *testing.T) {
	runScript(t, func(s script) {
		expiring := world.In(world.Moving, apiserver.Jobs, "expiring")
		s.West.Configure(fields.Map{"resources": []any{"configmaps", "jobs.batch"}})
		s.West.Agent.Start()
		s.Apply(expiring, apiserver.Merge(world.Job("succeed"), fields.Map{"spec": fields.Map{"ttlSecondsAfterFinished": int64(100)}}))
		s.workspace.await(expiring, isComplete)
		s.Drain()
		s.EndDrain()
		s.cluster.awaitGone(expiring)
		s.workspace.get(expiring)
		s.workspace.awaitGone(expiring)
	})
}
