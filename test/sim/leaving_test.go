package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/kcp"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

// This file has an enrolled workspace that leaves. The invariants fail a run in which a copy
// goes within the grace period, or a PVC at all.

func unbind(w *world.World)          { w.SelfService.Workspace.Unbind() }
func deleteWorkspace(w *world.World) { w.SelfService.Workspace.Delete() }

func expectMadeOnceAndLive(w *world.World, keys ...apiserver.Key) {
	for _, key := range keys {
		at := w.East.CopyKey(key)
		made := w.East.Admin.Audit.Where(audit.Event.Created, func(e audit.Event) bool { return world.In(e.Namespace, e.Resource, e.Name) == at })
		if len(made) != 1 || !w.East.Copy(key).Live() {
			w.Failf("%s should be in the cluster, and have been made once:\n%s", key, made)
		}
	}
}

func TestLeavingRemovesWorkloadsAfterTheGracePeriodAndHoldsPVCs(t *testing.T) {
	whileDown := func(leave func(*world.World)) func(*world.World) {
		return func(w *world.World) {
			w.WhileDown(func() {
				leave(w)
				w.Advance(time.Minute)
			})
		}
	}
	for name, leave := range map[string]func(*world.World){
		"APIBinding": unbind, "APIBinding while down": whileDown(unbind),
		"workspace": deleteWorkspace, "workspace while down": whileDown(deleteWorkspace),
	} {
		t.Run(name, func(t *testing.T) {
			scenario{
				workspace: enrolled, given: fillWorkspace,
				when: func(w *world.World) {
					leave(w)
					w.AwaitRemoval()
				},
				then:   func(w *world.World) { expectMadeOnceAndLive(w, dataClaim, claimOf(storeSet.Name, 0)) },
				finish: (*world.World).FinishUnjudged,
			}.run(t)
		})
	}
}

func TestComingBackFindsTheOldPVCs(t *testing.T) {
	after := func(away func(*world.World)) func(*world.World) {
		return func(w *world.World) {
			unbind(w)
			away(w)
			w.ComeBack()
		}
	}
	atOnce := after(func(*world.World) {})
	for name, leaveAndComeBack := range map[string]func(*world.World){
		"in the grace period": after((*world.World).Settle),
		"after it":            after((*world.World).AwaitRemoval),
		// The next agent finds kcp's deletions in the workspace's history.
		"in a short restart": func(w *world.World) { w.WhileDown(func() { atOnce(w) }) },
		"behind a late watch": func(w *world.World) {
			w.InjectFor(20*time.Second, history.Workspace, network.Fault{Effect: network.Late, Watches: true, Hits: func(r apiserver.Request) bool {
				return kcp.IsWildcard(r) && slices.Contains(history.Synced, r.Resource)
			}})
			atOnce(w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario{
				workspace: enrolled, given: fillWorkspace,
				when: func(w *world.World) {
					leaveAndComeBack(w)
					w.Apply(dataClaim, world.Claim())
					w.Apply(storeSet, world.StatefulSet(storeSet.Name, 1, "Delete", "Delete"))
					w.Advance(world.GracePeriod)
				},
				then: func(w *world.World) {
					expectMadeOnceAndLive(w, dataClaim, claimOf(storeSet.Name, 0))
					for _, key := range []apiserver.Key{dataClaim, storeSet, settings} {
						if duplicate := w.East.Copy(key); duplicate.Annotation(history.OriginalUID) != w.Tenant.Get(key).UID || duplicate.Label(history.HeldLabel) != "" {
							w.Failf("%s is not synced again: %v", key, duplicate.Unstructured())
						}
					}
					if w.East.Copy(app) != nil || w.East.Copy(migrate) != nil {
						w.Failf("a workload that the tenant has not applied again outlasts the grace period")
					}
					if runs := w.East.Admin.Audit.Where(audit.Event.Created, func(e audit.Event) bool { return e.Resource == history.Jobs }); len(runs) != 1 {
						w.Failf("the run should have been started once:\n%s", runs)
					}
				},
				finish: (*world.World).FinishUnjudged,
			}.run(t)
		})
	}
}

func TestADeletionThatWasSeenOutlastsARestartAndANeighboursRestore(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		neighbour := s.SelfService.Neighbour.As(apiserver.User{Name: "neighbour"})
		s.Apply(settings, world.ConfigMap("old"))
		s.Settle()
		deleteWorkspace(s.World)
		s.Advance(5 * time.Second)
		s.WhileDown(func() {
			world.Delete(neighbour, neighbour.Get(world.In(naming.SystemNamespace, apiserver.Leases, s.East.Name)), "Background")
		})
		s.Await("the neighbour's hold", func() bool {
			return slices.ContainsFunc(s.East.Admin.List(apiserver.Bindings, ""), func(binding *apiserver.Object) bool {
				return expect.Reason("Held", "WorkspaceRestored")(binding.Unstructured()) == nil
			})
		})
		s.AwaitRemoval()
	})
}
