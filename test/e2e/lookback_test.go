package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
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
	tn.w.apply(withSpec(statefulSetWithClaim("orphaned"), retention("whenDeleted: Delete")))
	pvc, pod := tn.awaitReplicas("orphaned", 1)[0], tn.c.get(pods, "orphaned-0")
	tn.deleteInARestart(func() {
		tn.w.deleteWith(statefulSets, "orphaned", metav1.DeletePropagationOrphan)
		tn.w.patch(w.v1(), "db", "spec: {deletionPolicy: Orphan}")
		tn.w.delete(w.v1(), "db")
	})
	tn.expectKept(pvc)
	tn.c.get(pods, pod.GetName(), untouched(pod))
	tn.c.await(w.v1(), "db", isNot(".metadata.deletionTimestamp", ""), is(".spec.deletionPolicy", "Orphan"))
	tn.c.patch(w.v1(), "db", "metadata: {finalizers: null}")
}

func TestKCPDeletionsInARestartNeedNoAdmin(t *testing.T) {
	long(t)
	t.Parallel()
	tn := newTenant(t, setup{workspace: kcpWorkspace(t, uniqueName()), spec: only("statefulsets.apps", "persistentvolumeclaims", "pods")})
	tn.deleteInARestart(func() {})
}

// deleteInARestart deletes what holds data while the agent is dead, and expects what a running agent would have done.
func (tn *tenant) deleteInARestart(also func()) {
	tn.w.apply(claim("data"))
	for _, name := range []string{"kept", "dropped"} {
		tn.w.apply(withSpec(statefulSetWithClaim(name), retention("whenDeleted: Delete")))
	}
	kept, dropped := tn.awaitReplicas("kept", 1)[0], tn.awaitReplicas("dropped", 1)[0]
	tn.c.await(claims, "data")

	tn.agent.Kill()
	tn.w.delete(claims, "data")
	tn.w.patch(statefulSets, "kept", "spec: {"+retention("whenDeleted: Retain")+"}")
	tn.w.delete(statefulSets, "kept")
	tn.w.delete(statefulSets, "dropped")
	also()
	tn.w.awaitGone(claims, "data")
	tn.w.awaitCount(statefulSets, "", 0)
	check(tn.t, tn.agent.Start())

	tn.c.awaitCount(statefulSets, "", 0)
	tn.c.awaitGone(claims, "data")
	tn.c.awaitGone(claims, dropped.GetName())
	tn.expectKept(kept)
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

// Without a watch cache, the history is etcd's, and outlasts a CRD.
func TestLookingBackInEtcd(t *testing.T) {
	long(t)
	t.Parallel()
	server, err := testbed.StartWorkspace(t.Context(), filepath.Join(runDir, uniqueName()), testbed.Options{NoWatchCache: true})
	check(t, err)
	t.Cleanup(server.Stop)
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{workspace: server.Endpoint, spec: only("persistentvolumeclaims", w.name())})
	tn.w.apply(claim("found"), claim("compacted"), w.object("db", ""))
	tn.c.apply(bornOf(claim("operators"), tn.c.await(w.v1(), "db")))
	tn.c.await(claims, "found")
	tn.c.await(claims, "compacted")
	tn.settle() // creation times are whole seconds

	tn.whileDown(func() {
		tn.w.delete(claims, "found")
		tn.w.awaitGone(claims, "found")
		tn.w.global().delete(crds, w.name())
		tn.w.global().awaitGone(crds, w.name())
		w.install(tn.w)
	})
	tn.c.awaitGone(claims, "found")
	tn.c.await(w.v1(), "db", heldFor("Unwitnessed"))

	tn.whileDown(func() {
		tn.w.delete(claims, "compacted")
		tn.w.awaitGone(claims, "compacted")
		tn.w.apply(claim("later"))
		check(t, server.Compact(t.Context()))
	})
	tn.c.await(claims, "compacted", heldFor("Unwitnessed"))
}
