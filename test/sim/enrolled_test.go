package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/kcp"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/scheduler"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// This file has a workspace that has joined through an APIExport, and stays.

var storeSet = inMain(history.StatefulSets, "db")

// fillWorkspace gives the workspace one of each kind that could be lost.
func fillWorkspace(w *world.World) {
	w.Apply(app, world.Deployment(app.Name, 1, "app"))
	w.Apply(settings, world.ConfigMap("old"))
	w.Apply(dataClaim, world.Claim())
	w.Apply(storeSet, world.StatefulSet(storeSet.Name, 1, "Delete", "Delete"))
	w.Apply(migrate, world.Job(kubelet.Hold))
}

// fillAndGuard fails the run as soon as anything is held, or deleted in the cluster.
func fillAndGuard(w *world.World) {
	fillWorkspace(w)
	forbidHolds(w)
	w.East.Admin.Observe(func(change apiserver.Change) {
		if change.Old.Live() && !change.New.Live() {
			w.Failf("%s has deleted %s", change.By.Name, change.Old.Key)
		}
	})
}

func TestRejectedClaimDeletesNothingAndCatchesUp(t *testing.T) {
	scenario{workspace: enrolled, given: fillAndGuard, when: func(w *world.World) {
		accept := w.RejectClaims(kcp.Claimed...)
		w.Advance(time.Minute)
		w.Apply(settings, world.ConfigMap("new"))
		w.Advance(world.GracePeriod)
		accept()
	}}.run(t)
}

func TestClaimThatIsAcceptedAgainBeforeTheAgentHearsOfItDeletesNothing(t *testing.T) {
	scenario{workspace: enrolled, given: fillAndGuard, when: func(w *world.World) {
		w.InjectFor(5*time.Second, history.Workspace, network.Fault{Effect: network.Late, Watches: true, Hits: kcp.IsWildcard})
		accept := w.RejectClaims(apiserver.Namespaces, apiserver.ConfigMaps, apiserver.ServiceAccounts)
		w.Advance(2 * time.Second)
		accept()
		// The watches then tell of the objects' going, and stall before they tell of their return.
		w.Advance(3*time.Second + scheduler.Between(w.Rand, time.Millisecond, 20*time.Millisecond))
		w.InjectFor(10*time.Second, history.Workspace, network.Fault{Effect: network.Late, Watches: true, Hits: kcp.IsWildcard})
	}}.run(t)
}

func TestDeletionWhileItsClaimIsRejectedIsCarriedOutLater(t *testing.T) {
	scenario{workspace: enrolled, given: fillWorkspace, when: func(w *world.World) {
		accept := w.RejectClaims(apiserver.ConfigMaps)
		w.Advance(5 * time.Second)
		w.Delete(settings)
		w.Advance(5 * time.Second)
		accept()
	}}.run(t)
}

func TestShardThatIsLostDeletesNothing(t *testing.T) {
	for name, lose := range map[string]func(*world.World) (end func()){
		"down":             func(w *world.World) func() { return w.LoseShard(w.SelfService.Workspace.Shard, network.Refused) },
		"not in the slice": (*world.World).DropEndpoint,
		"wiped":            (*world.World).WipeShard,
	} {
		t.Run(name, func(t *testing.T) {
			scenario{workspace: enrolled, given: fillAndGuard, when: func(w *world.World) {
				end := lose(w)
				w.Advance(10 * time.Second)
				w.WhileDown(func() {})
				w.Advance(world.GracePeriod + 30*time.Second)
				end()
				w.Apply(settings, world.ConfigMap("new"))
			}, then: func(w *world.World) {
				if err := hasValue("new")(w.East.Copy(settings).Unstructured()); err != nil {
					w.Failf("the agent has not caught up: %v", err)
				}
			}, finish: (*world.World).FinishUnjudged}.run(t)
		})
	}
}

func TestShardThatIsDownDelaysNoOther(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		const soon = 15 * time.Second
		s.LoseShard(s.SelfService.Workspace.Shard, network.Late)
		s.WhileDown(func() {})
		if s.Join(s.SelfService.Provider.Shard, "newcomer"); !s.Until(soon, func() bool { return isServed(s.World, "newcomer") }) {
			s.Failf("a workspace on another shard is not served within %s", soon)
		}
	})
}

func TestEnrolledWorkspaceSyncsWithoutTheProvidersWorkspace(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		moving := namespaceNamed(world.Moving)
		s.West.Agent.Start()
		s.Settle()
		s.LoseShard(s.SelfService.Provider.Shard, network.Refused)
		s.WhileDown(func() { s.Apply(settings, world.ConfigMap("new")) })
		s.cluster.await(settings, hasValue("new"))
		s.Advance(3 * time.Minute)
		s.workspace.get(moving, homeIs(s.East))
		s.Delete(settings)
		s.cluster.awaitGone(settings)
	})
}

func TestDrainOfAnExportBindingMovesItsNamespaces(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		moved := world.In(world.Moving, history.ConfigMaps, "settings")
		s.West.Agent.Start()
		s.Apply(moved, world.ConfigMap(""))
		s.cluster.await(moved)
		_, err := s.East.Admin.Patch(world.ExportBinding, fields.Map{"spec": fields.Map{"cordoned": true, "drain": "KeepClaims"}})
		s.cluster.check(err)
		clusterSide(s.World, s.West).await(moved)
		s.cluster.awaitGone(moved)
	})
}

func TestRestoreBeforeTheNextHeartbeatCostsNoPVCAndStartsNoRunAgain(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		s.Settle()
		s.Advance(time.Minute)
		s.Apply(migrate, prunedAtOnce(world.Job("succeed")))
		backup := s.Tenant.Snapshot()
		untouched := s.syncClaim()
		s.workspace.awaitGone(migrate)
		s.Tenant.As(apiserver.User{Name: world.Restorer}).Restore(backup)
		s.Settle()
		s.cluster.get(dataClaim, untouched)
		s.expectMadeOnce(migrate)
	})
}

func TestRestoreOfAQuietWorkspaceIsNoticed(t *testing.T) {
	for name, restore := range map[string]func(s script, restore func()){
		"in view": func(_ script, restore func()) { restore() },
		"unseen":  func(s script, restore func()) { s.WhileDown(restore) },
	} {
		t.Run(name, func(t *testing.T) {
			runScriptIn(t, enrolled, func(s script) {
				newer := inMain(history.Claims, "newer")
				s.Apply(settings, world.ConfigMap("old"))
				s.Settle()
				s.Advance(2 * time.Minute)
				s.Apply(migrate, prunedAtOnce(world.Job(kubelet.Hold)))
				backup := s.Tenant.Snapshot()
				s.Apply(newer, world.Claim())
				s.Apply(settings, world.ConfigMap("new"))
				s.finish(world.Main)
				s.workspace.awaitGone(migrate)
				s.Settle()
				untouched := expect.Untouched(s.cluster.get(newer))

				restore(s, func() { s.Tenant.As(apiserver.User{Name: world.Restorer}).Restore(backup) })
				s.awaitBinding(expect.Reason("Held", "WorkspaceRestored"))
				s.Settle()
				s.cluster.get(newer, untouched)
				s.cluster.get(settings, hasValue("new"))
				s.expectMadeOnce(migrate)
			})
		})
	}
}

func TestEnrolledWorkspacesDeletionOfAPVCIsCarriedOut(t *testing.T) {
	for name, during := range map[string]func(*world.World, func()){
		"in view":            func(_ *world.World, do func()) { do() },
		"in a short restart": restartForAMinute,
	} {
		t.Run(name, func(t *testing.T) {
			scenario{
				workspace: enrolled,
				given: func(w *world.World) {
					forbidHolds(w)
					w.Apply(dataClaim, world.Claim())
					// The workspace's own heartbeat is then too old to look back from.
					w.Advance(record.LookBack + time.Minute)
				},
				when: func(w *world.World) { during(w, func() { w.Delete(dataClaim) }) },
				then: func(w *world.World) {
					if w.East.Copy(dataClaim) != nil {
						w.Failf("the PVC is still in the cluster")
					}
				},
			}.run(t)
		})
	}
}

func TestNeighboursObjectsOfTheSameNamesStayApart(t *testing.T) {
	asNeighbour := func(w *world.World) apiserver.Client {
		return w.SelfService.Neighbour.As(apiserver.User{Name: "neighbour"})
	}
	scenario{
		workspace: enrolled,
		given: func(w *world.World) {
			forbidHolds(w)
			fillWorkspace(w)
			w.ApplyAs(asNeighbour(w), dataClaim, world.Claim())
		},
		when: func(w *world.World) {
			w.ApplyAs(asNeighbour(w), settings, world.ConfigMap("the neighbour's"))
			world.Delete(asNeighbour(w), asNeighbour(w).Get(dataClaim), "Background")
			w.Delete(settings)
		},
		then: func(w *world.World) {
			if w.SelfService.EastOfNeighbour.Copy(dataClaim) != nil {
				w.Failf("the neighbour's PVC is still in the cluster")
			}
		},
	}.run(t)
}

func isServed(w *world.World, workspace string) bool {
	binding := w.East.Admin.Get(world.In("", apiserver.Bindings, naming.Enrolled(kcp.Export, workspace)))
	return binding != nil && expect.Condition("Ready", "True")(binding.Unstructured()) == nil
}

func TestEnrolmentOutlastsAFaultAtAnyRequest(t *testing.T) {
	scenario{
		workspace: enrolled,
		when:      func(w *world.World) { w.Join(w.SelfService.Provider.Shard, "newcomer") },
		then: func(w *world.World) {
			if !isServed(w, "newcomer") {
				w.Failf("the newcomer has no binding that is ready")
			}
		},
		finish: (*world.World).FinishUnjudged,
	}.run(t)
}

func TestEnrolledWorkspacesAtRestTakeNoWrite(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		s.populate()
		s.Settle()
		s.Advance(time.Minute)
		from := time.Now()
		s.Advance(2 * time.Minute)
		s.WhileDown(func() {})
		s.Advance(5 * time.Minute)
		for _, log := range []audit.Events{s.Tenant.Audit, s.SelfService.Neighbour.Audit, s.East.Admin.Audit} {
			for _, e := range log.Where(audit.Event.ByAgent, audit.Event.Succeeded) {
				if e.Received.After(from) && e.Name != world.ExportRecord.Name {
					s.Failf("a write at rest: %s", e)
				}
			}
		}
	})
}

func TestKCPThatDoesNotServeTargetsYetHasNotLostThem(t *testing.T) {
	runScriptIn(t, enrolled, func(s script) {
		s.Apply(settings, world.ConfigMap("old"))
		s.Settle()
		starting := s.inject(history.Workspace, network.NotFound, func(r apiserver.Request) bool { return r.Resource == "synctargets" })
		s.Delete(settings)
		s.awaitBinding(expect.Condition("Ready", "False"))
		s.awaitBinding(expect.IsNot(expect.ConditionPath("Ready", "reason"), "TargetMissing"))
		starting.end()
		s.cluster.awaitGone(settings)
	})
}
