package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// inLongOutage does something that the agent cannot witness, even by looking back.
func (tn *tenant) inLongOutage(do func()) {
	tn.t.Helper()
	tn.whileDown(func() {
		do()
		check(tn.t, tn.c.ProlongOutage(tn.t.Context(), tn.name))
	})
}

func TestDeletionsInARestartNeedNoAdmin(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{spec: only("statefulsets.apps", "persistentvolumeclaims", "pods", w.name())})
	tn.w.apply(w.object("db", "deletionPolicy: Delete"))
	tn.c.apply(bornOf(claim("operators"), tn.c.await(w.v1(), "db")))
	tn.c.patch(w.v1(), "db", "metadata: {finalizers: [example.com/operator]}")
	tn.deleteInARestart(func() {
		tn.w.patch(w.v1(), "db", "spec: {deletionPolicy: Orphan}")
		tn.w.delete(w.v1(), "db")
	})
	tn.c.await(w.v1(), "db", isNot(".metadata.deletionTimestamp", ""), is(".spec.deletionPolicy", "Orphan"))
	tn.c.patch(w.v1(), "db", "metadata: {finalizers: null}")
}

func TestKCPDeletionsInARestartNeedNoAdmin(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{workspace: kcpWorkspace(t, uniqueName()), spec: only("statefulsets.apps", "persistentvolumeclaims", "pods")})
	tn.deleteInARestart(func() {})
}

// deleteInARestart deletes what holds data while the agent is dead, and expects what a running agent would have done.
func (tn *tenant) deleteInARestart(also func()) {
	tn.w.apply(claim("data"))
	for _, name := range []string{"kept", "dropped", "orphaned"} {
		tn.w.apply(withSpec(statefulSetWithClaim(name), retention("whenDeleted: Delete")))
	}
	kept, dropped, orphaned := tn.awaitReplicas("kept", 1)[0], tn.awaitReplicas("dropped", 1)[0], tn.awaitReplicas("orphaned", 1)[0]
	pod := tn.c.get(pods, "orphaned-0")
	tn.c.await(claims, "data")

	tn.agent.Kill()
	tn.w.delete(claims, "data")
	tn.w.patch(statefulSets, "kept", "spec: {"+retention("whenDeleted: Retain")+"}")
	tn.w.delete(statefulSets, "kept")
	tn.w.delete(statefulSets, "dropped")
	tn.w.deleteWith(statefulSets, "orphaned", metav1.DeletePropagationOrphan)
	also()
	tn.w.awaitGone(claims, "data")
	tn.w.awaitCount(statefulSets, "", 0)
	check(tn.t, tn.agent.Start())

	tn.c.awaitCount(statefulSets, "", 0)
	tn.c.awaitGone(claims, "data")
	tn.c.awaitGone(claims, dropped.GetName())
	tn.expectKept(kept, orphaned)
	tn.c.get(pods, pod.GetName(), untouched(pod))
}

func TestKCPClaimsThatGoWithTheirCRDInARestartAreHeld(t *testing.T) {
	long(t)
	t.Parallel()
	tn := newTenant(t, setup{workspace: kcpWorkspace(t, uniqueName()), spec: only("persistentvolumeclaims")})
	tn.w.apply(claim("data"))
	made := tn.c.await(claims, "data")
	tn.settle()
	tn.whileDown(func() {
		tn.w.global().delete(crds, "persistentvolumeclaims.core")
		tn.w.global().awaitGone(crds, "persistentvolumeclaims.core")
	})
	tn.c.await(claims, "data", heldFor("Unwitnessed"), untouched(made))
}

// A server's watch cache grows to keep 75 seconds of events, however many there are.
func TestDeletionInARestartIsFoundBehindManyEvents(t *testing.T) {
	long(t)
	t.Parallel()
	tn := newTenant(t, setup{spec: only("persistentvolumeclaims")})
	tn.w.apply(claim("data"), claim("busy"))
	tn.c.await(claims, "data")
	tn.whileDown(func() {
		tn.w.delete(claims, "data")
		tn.w.awaitGone(claims, "data")
		for i := range 300 {
			tn.w.patch(claims, "busy", fmt.Sprintf("metadata: {labels: {edit: n%d}}", i))
		}
	})
	tn.c.awaitGone(claims, "data")
}
