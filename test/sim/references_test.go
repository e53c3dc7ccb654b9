package sim

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

func withPodSpec(workload, spec fields.Map) fields.Map {
	return withSpec(workload, fields.Map{"template": fields.Map{"spec": spec}})
}

func mounting(configMap string, optional bool) fields.Map {
	return fields.Map{"volumes": []any{fields.Map{"name": "v", "configMap": fields.Map{"name": configMap, "optional": optional}}}}
}

func restoredClaim() fields.Map {
	return withSpec(world.Claim(), fields.Map{"dataSource": fields.Map{"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "nightly"}})
}

var isRestored = expect.Is(".spec.dataSource.name", "nightly")

// applySet syncs a StatefulSet that keeps its PVCs, with more in its pods' spec.
func (s script) applySet(name string, podSpec fields.Map) apiserver.Key {
	key := inMain(history.StatefulSets, name)
	s.Apply(key, withPodSpec(world.StatefulSet(name, 1, "Retain", "Retain"), podSpec))
	return key
}

func claimOf(set string, ordinal int) apiserver.Key {
	return inMain(history.Claims, fmt.Sprintf("%s-%s-%d", history.ClaimTemplate, set, ordinal))
}

func writesClaim(r apiserver.Request) bool { return r.IsWrite() && r.Resource == history.Claims }

func TestClaimsComeFirstInABacklog(t *testing.T) {
	runScript(t, func(s script) {
		var waiting []apiserver.Key
		s.WhileDown(func() {
			for _, name := range []string{"db0", "db1", "db2"} {
				s.Apply(claimOf(name, 0), restoredClaim())
				waiting = append(waiting, s.applySet(name, nil))
			}
			s.applySet("fresh", nil)
		})
		stall := s.inject(history.Cluster, network.Late, writesClaim)
		s.cluster.await(claimOf("fresh", 0))
		s.awaitWarning(waiting[0], "Waiting", `persistentvolumeclaims "data-db0-0"`)
		stall.end()
		for _, set := range waiting {
			s.cluster.await(set)
			s.cluster.get(claimOf(set.Name, 0), isRestored)
		}
	})
}

func TestEditsWaitForASlowWatchOfWhatTheyUse(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(settings, world.ConfigMap("old"))
		web, db := s.applySet("web", mounting(settings.Name, false)), s.applySet("db", nil)
		s.cluster.await(web)
		s.cluster.await(db)
		stall := s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool { return r.IsWatch() && r.Resource != history.StatefulSets })
		s.Apply(settings, world.ConfigMap("new"))
		s.Apply(claimOf("db", 1), restoredClaim())
		s.Apply(web, withSpec(nil, fields.Map{"template": world.Annotated(nil, "restarted", "now")}))
		s.Apply(db, withSpec(nil, fields.Map{"replicas": int64(2)}))
		s.awaitWarning(web, "Waiting", `configmaps "settings"`)
		s.awaitWarning(db, "Waiting", `persistentvolumeclaims "data-db-1"`)
		stall.end()
		s.cluster.await(web, expect.Is(".spec.template.metadata.annotations.restarted", "now"))
		s.cluster.get(settings, hasValue("new"))
		s.cluster.await(db, expect.Is(".spec.replicas", "2"))
		s.cluster.get(claimOf("db", 1), isRestored)
	})
}

func TestNewSetWaitsForTheDeletionOfOldClaims(t *testing.T) {
	runScript(t, func(s script) {
		set, pvc := s.applySet("db", nil), claimOf("db", 0)
		old := s.cluster.await(pvc)
		s.workspace.await(pvc, expect.Is(`.metadata.annotations.wsync\.dev/source-uid`, string(old.GetUID())))
		s.Delete(set)
		s.cluster.awaitGone(inMain(history.Pods, "db-0"))
		stall := s.inject(history.Cluster, network.Late, writesClaim)
		s.Delete(pvc)
		s.applySet("db", nil)
		s.awaitWarning(set, "Waiting", `the deletion of persistentvolumeclaims "data-db-0"`)
		stall.end()
		s.cluster.await(pvc, expect.Replaced(old))
	})
}

func TestStuckOriginalKeepsOnlyItsVolumeBack(t *testing.T) {
	runScript(t, func(s script) {
		pvc := claimOf("late", 0)
		s.Apply(settings, world.Annotated(world.ConfigMap(""), history.PropagateDeletion, "maybe"))
		s.Apply(pvc, world.Annotated(restoredClaim(), history.PropagateDeletion, "maybe"))
		late, lenient := s.applySet("late", nil), s.applySet("lenient", mounting(settings.Name, true))
		s.cluster.await(lenient)
		s.awaitWarning(late, "Waiting", `"data-late-0"`)
		s.Apply(pvc, fields.Map{"metadata": fields.Map{"annotations": fields.Map{history.PropagateDeletion: nil}}})
		s.cluster.await(late)
		s.cluster.get(pvc, isRestored)
	})
}

func TestRunWaitsForWhatItRefersTo(t *testing.T) {
	runScript(t, func(s script) {
		fault := s.inject(history.Cluster, network.Error, func(r apiserver.Request) bool { return r.IsWrite() && r.Name == settings.Name })
		s.Apply(settings, world.ConfigMap(""))
		s.Apply(migrate, withPodSpec(world.Job("succeed"), apiserver.Merge(mounting(settings.Name, false), fields.Map{"serviceAccountName": "late"})))
		s.awaitWarning(migrate, "Waiting", `ServiceAccount "late"`)
		s.Apply(inMain(apiserver.ServiceAccounts, "late"), nil)
		s.awaitWarning(migrate, "Waiting", `configmaps "settings"`)
		s.cluster.absent(migrate)
		fault.end()
		s.workspace.await(migrate, isComplete)
	})
}

// A set that comes just after a list must not go by that, as it lacks the set's PVC.
func TestManySetsShareListsOfPVCsAndOvertakeNone(t *testing.T) {
	runScript(t, func(s script) {
		const others, count = 60, 100
		for i := range others {
			s.Apply(inMain(history.Claims, fmt.Sprint("other-", i)), world.Claim())
		}
		s.Settle()
		lists := 0
		s.inject(history.Workspace, network.Error, func(r apiserver.Request) bool {
			if isList(r) && r.Resource == history.Claims && r.Namespace == world.Main && nameIn(r) == "" {
				lists++
			}
			return false
		})
		for i := range count {
			s.Apply(claimOf(fmt.Sprint("db", i), 0), restoredClaim())
			s.applySet(fmt.Sprint("db", i), nil)
			s.Advance(20 * time.Millisecond)
		}
		for i := range count {
			s.cluster.await(inMain(history.StatefulSets, fmt.Sprint("db", i)))
			s.cluster.get(claimOf(fmt.Sprint("db", i), 0), isRestored)
		}
		if lists >= count/2 {
			s.workspace.fail("%d sets took %d lists", count, lists)
		}
	})
}

// A workspace may be far away, so the reads before a workload's copy must not wait for each other.
func TestAWorkloadsChecksTakeOneRoundTrip(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(settings, world.ConfigMap("old"))
		s.cluster.await(s.applySet("first", nil))
		s.Settle()
		asked := sets.New[string]()
		stall := s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool {
			isRead := !r.IsWatch() && !r.IsWrite()
			if isRead {
				asked.Insert(r.Resource)
			}
			return isRead
		})
		s.Apply(app, withPodSpec(world.Deployment("app", 1, "app"), mounting(settings.Name, false)))
		s.Advance(time.Second)
		s.cluster.absent(app)
		if wanted := []string{"configmaps", "namespaces"}; !asked.HasAll(wanted...) {
			s.workspace.fail("before any answer the agent has asked for %v, and not for all of %v", sets.List(asked), wanted)
		}
		stall.end()
		s.cluster.await(app)
	})
}

func TestManyWorkloadsShareTheirChecks(t *testing.T) {
	runScript(t, func(s script) {
		const count = 20
		s.cluster.await(s.applySet("first", nil))
		s.Settle()
		readsNamespace := func(r apiserver.Request) bool { return isList(r) && r.Resource == apiserver.Namespaces }
		reads := 0
		s.inject(history.Workspace, network.Error, func(r apiserver.Request) bool {
			if readsNamespace(r) {
				reads++
			}
			return false
		})
		stall := s.inject(history.Workspace, network.Late, readsNamespace)
		var all []apiserver.Key
		for i := range count {
			name := fmt.Sprint("app", i)
			all = append(all, inMain(history.Deployments, name))
			s.Apply(all[i], world.Deployment(name, 0, name))
		}
		s.Advance(5 * time.Second)
		s.cluster.absent(all[0])
		stall.end()
		for _, key := range all {
			s.cluster.await(key)
		}
		if reads >= count/2 {
			s.workspace.fail("%d workloads took %d reads of their namespace", count, reads)
		}
	})
}
