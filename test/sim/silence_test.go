package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

// longSilence is an agent's patience with another, and two of its looks.
const longSilence = 6 * time.Minute

var (
	shop, build, built = inMain(apiserver.Deployments, "shop"), inMain(apiserver.Jobs, "build"), inMain(apiserver.Jobs, "built")
	notStale           = expect.Condition("wsync.dev/Stale", "")
)

func staleFor(reason string) expect.Expectation { return expect.Reason("wsync.dev/Stale", reason) }

// withWitness gives East workloads, and starts West with their resources. It returns the mirror of a pod.
func (s script) withWitness() (mirror apiserver.Key) {
	s.West.Configure(fields.Map{"resources": []any{"configmaps", "deployments.apps", "jobs.batch", "pods"}})
	s.West.Agent.Start()
	s.Apply(shop, world.Deployment(shop.Name, 1, "app"))
	s.workspace.await(shop, expect.Is(".status.readyReplicas", "1"))
	s.workspace.until("a mirror", func() bool { return len(s.Tenant.List(apiserver.Pods, world.Main)) == 1 })
	mirror = s.Tenant.List(apiserver.Pods, world.Main)[0].Key
	s.Apply(build, world.Job("hold"))
	s.Apply(built, world.Job("succeed"))
	s.workspace.await(built, isComplete)
	s.Settle()
	return mirror
}

func inWorkspaceOnly(e audit.Event) bool {
	return e.Namespace == world.Main && (e.Subresource == "status" || e.Resource == apiserver.Events)
}

func TestWorkloadsOfASilentTargetSaySoUntilItIsBack(t *testing.T) {
	runScript(t, func(s script) {
		mirror, late := s.withWitness(), inMain(apiserver.Jobs, "late")
		expectOnlyStatus := s.watchWrites(func(e audit.Event) bool { return e.Resource != apiserver.Targets && !inWorkspaceOnly(e) })
		s.WhileDown(func() {
			s.Advance(4 * time.Minute)
			s.workspace.get(shop, notStale)
			s.Advance(longSilence - 4*time.Minute)
			s.workspace.get(shop, staleFor("TargetSilent"), expect.Is(".status.readyReplicas", "0"))
			s.workspace.get(mirror, staleFor("TargetSilent"), expect.Condition("Ready", "False"))
			s.workspace.get(build, staleFor("TargetSilent"), isActive, expect.Condition("Failed", ""))
			s.workspace.get(built, notStale)
			s.awaitWarning(shop, "TargetSilent", `target "east" has had no heartbeat since`)

			s.Apply(late, world.Job("succeed"))
			s.awaitWarning(late, "TargetSilent", "changes do not reach it")
			s.workspace.get(late, notStale)
			expectOnlyStatus()

			expectQuiet := s.watchWrites(func(e audit.Event) bool { return e.Namespace == world.Main })
			s.West.Agent.Crash(time.Second)
			s.Advance(longSilence)
			expectQuiet()
		})
		s.workspace.await(shop, notStale, expect.Is(".status.readyReplicas", "1"))
		s.workspace.await(mirror, notStale, expect.Condition("Ready", "True"), expect.Is(".status.reason", ""))
		s.workspace.await(build, notStale, isActive)
		s.workspace.await(late, isComplete)
		s.Settle()
		expectQuiet := s.watchWrites()
		s.Advance(time.Minute)
		expectQuiet()
		s.expectMadeOnce(build)
		s.expectMadeOnce(mirror)
	})
}

func TestAnOutageOfTheWorkspaceIsNoTargetsSilence(t *testing.T) {
	runScript(t, func(s script) {
		s.withWitness()
		expectNone := s.watchWrites(inWorkspaceOnly)
		// It only refuses writes, and West is back long before East.
		refuses := func(r apiserver.Request) bool { return world.SideOf(r) == history.Workspace && r.IsWrite() }
		east := s.inject(history.Workspace, network.Error, refuses)
		endWests := s.West.Agent.Network.Inject(network.Fault{Effect: network.Error, Hits: refuses})
		s.Advance(longSilence)
		endWests()
		s.Advance(3 * time.Minute)
		east.end()
		s.Advance(3 * time.Minute)
		expectNone()
	})
}

func TestAnAgentWithoutAHeartbeatIsNotFought(t *testing.T) {
	runScript(t, func(s script) {
		s.withWitness()
		s.inject(history.Workspace, network.Error, func(r apiserver.Request) bool { return r.Resource == apiserver.Leases && r.IsWrite() })
		s.Advance(longSilence)
		s.awaitWarning(shop, "TargetSilent", "east")
		s.Settle()
		expectNone := s.watchWrites(inWorkspaceOnly)
		s.Advance(2 * time.Minute)
		expectNone()
	})
}

func TestWorkloadsOfADeletedTargetSaySo(t *testing.T) {
	runScript(t, func(s script) {
		mirror := s.withWitness()
		// West never sees the target go.
		s.East.Agent.Kill()
		s.West.Agent.Kill()
		s.Delete(s.East.Target())
		s.West.Agent.Start()
		s.Advance(3 * time.Minute)
		s.workspace.get(shop, staleFor("TargetGone"), expect.Is(".status.readyReplicas", "0"))
		s.workspace.get(mirror, staleFor("TargetGone"), expect.Condition("Ready", "False"))
		s.workspace.get(build, staleFor("TargetGone"), expect.Condition("Failed", ""))
		s.awaitWarning(build, "TargetGone", `target "east" has been deleted`)
	})
}
