package check

import (
	"fmt"
	"testing"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func setBody(revision, replicas int, whenDeleted, whenScaled string) string {
	return fmt.Sprintf("{metadata: {labels: {revision: '%d'}}, spec: {replicas: %d, persistentVolumeClaimRetentionPolicy: {whenDeleted: %s, whenScaled: %s}}}",
		revision, replicas, whenDeleted, whenScaled)
}

// askSet has the tenant edit the StatefulSet db, and the agent not hear of it.
func (s story) askSet(second, replicas int, whenDeleted, whenScaled string) *audit.Event {
	return s.up(second, person, "patch statefulsets db", "o-db", setBody(second, replicas, whenDeleted, whenScaled))
}

// editSet is askSet, with the agent passing the edit on.
func (s story) editSet(second, replicas int, whenDeleted, whenScaled string) {
	s.askSet(second, replicas, whenDeleted, whenScaled)
	s.down(second, agent, "patch statefulsets db", "c-db", setBody(second, replicas, whenDeleted, whenScaled))
}

// makeSet makes db and its copy at second 40, and the PVC of its second replica at 52.
func (s story) makeSet(replicas int, whenDeleted, whenScaled string) {
	s.askSet(40, replicas, whenDeleted, whenScaled).Code = 201
	s.down(40, agent, "create statefulsets db", "c-db", setBody(40, replicas, whenDeleted, whenScaled))
	s.down(52, system, "create persistentvolumeclaims data-db-1", "c-data-db-1", "{}")
}

func (s story) autoscaleSet() {
	s.up(41, person, "create horizontalpodautoscalers db", "o-scaler", "{spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {kind: StatefulSet, name: db}}}")
}

func (s story) mirrorClaim(second int, uid, source string) {
	s.up(second, agent, "create persistentvolumeclaims data-db-1", uid, "{metadata: {annotations: {wsync.dev/mirror: team, wsync.dev/source-uid: "+source+"}}}")
}

func TestKeepsDataOfStatefulSets(t *testing.T) {
	const kept, retain, remove = "would have kept", "Retain", "Delete"
	deleteSet := func(s story, second int) { s.deleteOriginal(second, person, history.StatefulSets, "db") }
	rows := []row{
		{"no request", kept, func(s story) { s.makeSet(2, remove, remove) }},
		{"deleted under Delete", "", func(s story) { s.makeSet(2, remove, retain); deleteSet(s, 60) }},
		{"deleted under Retain", kept, func(s story) { s.makeSet(2, retain, remove); deleteSet(s, 60) }},
		{"deleted only afterwards", kept, func(s story) { s.makeSet(2, remove, retain); deleteSet(s, 95) }},
		{"refused deletion", kept, func(s story) {
			s.makeSet(2, remove, retain)
			s.deleteOriginal(60, person, history.StatefulSets, "db").Code = 409
		}},
		{"switched to Retain and deleted", kept, func(s story) { s.makeSet(2, remove, retain); s.askSet(60, 2, retain, retain); deleteSet(s, 60) }},
		{"switched to Delete and deleted", "", func(s story) { s.makeSet(2, retain, retain); s.askSet(60, 2, remove, retain); deleteSet(s, 60) }},
		{"deleted and made again at once", "", func(s story) {
			s.makeSet(2, remove, retain)
			deleteSet(s, 60)
			s.askSet(60, 2, retain, retain).Code = 201
		}},
		{"a later, smaller set deleted", kept, func(s story) {
			s.makeSet(2, retain, retain)
			deleteSet(s, 60)
			s.askSet(61, 1, remove, remove).Code = 201
			deleteSet(s, 70)
		}},
		{"scaled down under Delete", "", func(s story) { s.makeSet(2, retain, remove); s.editSet(60, 1, retain, remove) }},
		{"scaled down under Retain", kept, func(s story) { s.makeSet(2, remove, retain); s.editSet(60, 1, remove, retain) }},
		{"another replica scaled away", kept, func(s story) { s.makeSet(3, retain, remove); s.editSet(60, 2, retain, remove) }},
		{"scaled down and up again", "", func(s story) {
			s.makeSet(2, retain, remove)
			s.editSet(60, 1, retain, remove)
			s.editSet(61, 2, retain, retain)
		}},
		{"scaled down before a late agent made the PVC", "", func(s story) { s.makeSet(2, retain, remove); s.askSet(41, 1, retain, remove) }},
		{"an earlier PVC of its name scaled away", kept, func(s story) {
			s.editSet(33, 2, retain, remove)
			s.editSet(35, 1, retain, remove)
			s.makeSet(2, retain, remove)
		}},
		{"scaled down, and later switched to Delete", kept, func(s story) {
			s.makeSet(2, retain, retain)
			s.askSet(60, 1, retain, retain)
			s.editSet(70, 1, retain, remove)
		}},
		{"scaled down, and at once switched to Delete", "", func(s story) {
			s.makeSet(2, retain, retain)
			s.askSet(60, 1, retain, retain)
			s.editSet(61, 1, retain, remove)
		}},
		{"switched to Delete while the pod was going", "", func(s story) {
			s.makeSet(2, retain, retain)
			s.editSet(60, 1, retain, retain)
			s.editSet(70, 1, retain, remove)
			s.deleteCopy(71, system, history.Pods, "db-1")
		}},
		{"switched to Delete once the pod had gone", kept, func(s story) {
			s.makeSet(2, retain, retain)
			s.editSet(60, 1, retain, retain)
			s.deleteCopy(61, system, history.Pods, "db-1")
			s.editSet(70, 1, retain, remove)
		}},
		{"autoscaler deleted", kept, func(s story) {
			s.makeSet(1, remove, remove)
			s.autoscaleSet()
			s.deleteOriginal(60, person, history.Autoscalers, "db")
			s.editSet(70, 1, remove, remove)
		}},
		{"autoscaled, and then scaled to zero", "", func(s story) { s.makeSet(1, retain, remove); s.autoscaleSet(); s.editSet(60, 0, retain, remove) }},
		{"drift repaired", kept, func(s story) {
			s.makeSet(1, remove, remove)
			s.down(44, person, "patch statefulsets db", "c-db", "{spec: {replicas: 2}}")
			s.editSet(60, 1, remove, remove)
		}},
		{"the admin deleted a stale copy", "", func(s story) {
			s.makeSet(2, remove, retain)
			s.askSet(59, 2, retain, retain)
			s.deleteCopy(60, person, history.StatefulSets, "db")
		}},
		{"the admin deleted a copy under Retain", kept, func(s story) { s.makeSet(2, retain, remove); s.deleteCopy(60, person, history.StatefulSets, "db") }},
		{"a held set released", kept, func(s story) {
			s.makeSet(2, retain, retain)
			deleteSet(s, 60)
			s.down(70, cli, "patch statefulsets db", "c-db", releaseMark)
		}},
		{"drained", kept, func(s story) {
			s.makeSet(2, remove, remove)
			s.drain(60)
			s.deleteCopy(62, agent, history.StatefulSets, "db")
		}},
		{"its mirror deleted", "", func(s story) {
			s.makeSet(2, retain, retain)
			s.mirrorClaim(53, "o-data-db-1", "c-data-db-1")
			s.deleteOriginal(60, person, history.Claims, "data-db-1")
		}},
		{"its mirror collected", kept, func(s story) {
			s.makeSet(2, retain, retain)
			s.mirrorClaim(53, "o-data-db-1", "c-data-db-1")
			s.deleteOriginal(60, system, history.Claims, "data-db-1")
		}},
		{"the mirror of an earlier PVC deleted", kept, func(s story) {
			s.mirrorClaim(33, "o-data-db-1", "earlier")
			s.deleteOriginal(34, person, history.Claims, "data-db-1")
			s.makeSet(2, retain, retain)
		}},
	}
	// Each story ends with the garbage collector's deletion of the PVC.
	for i, r := range rows {
		rows[i].change = func(s story) { r.change(s); s.deleteCopy(90, system, history.Claims, "data-db-1") }
	}
	table(t, KeepsData, rows)
}

func TestKeepsData(t *testing.T) {
	const kept = "would have kept"
	sweep := func(s story) {
		s.pair(50, history.Claims, "disk")
		s.down(70, system, "deletecollection persistentvolumeclaims -", "", "{}").Name = ""
	}
	table(t, KeepsData, []row{
		{"copy of a live original", kept, func(s story) { s.pair(50, history.Claims, "disk"); s.deleteCopy(60, agent, history.Claims, "disk") }},
		{"deleted by the admin first", "", func(s story) {
			s.pair(50, history.Claims, "disk")
			s.deleteCopy(60, person, history.Claims, "disk")
			s.deleteCopy(61, agent, history.Claims, "disk")
		}},
		{"with a namespace that nobody deleted", kept, sweep},
		{"with a deleted namespace", "", func(s story) { s.deleteOriginal(60, person, history.Namespaces, "shop"); sweep(s) }},
		{"with a released namespace", "", func(s story) { s.down(60, cli, "patch namespaces mapped", "ns", releaseMark); sweep(s) }},
	})
}
