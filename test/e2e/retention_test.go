package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

const whenScaled = ".spec.persistentVolumeClaimRetentionPolicy.whenScaled"

func retention(policy string) string { return "persistentVolumeClaimRetentionPolicy: {" + policy + "}" }

func autoscaler(kind, name string, least int) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s},
  spec: {minReplicas: %d, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: %[1]s}}}`, name, least, kind)
}

// awaitReplicas waits until a StatefulSet has settled at a number of replicas, and returns their PVCs.
func (tn *tenant) awaitReplicas(name string, count int) (pvcs []*unstructured.Unstructured) {
	tn.t.Helper()
	tn.w.await(statefulSets, name, observed, is(".status['replicas','readyReplicas']", fmt.Sprint(count, count)))
	for i := range count {
		pvcs = append(pvcs, tn.c.get(claims, fmt.Sprintf("data-%s-%d", name, i)))
	}
	return pvcs
}

// expectKept checks that PVCs are as they were, and that nothing will collect them.
func (tn *tenant) expectKept(pvcs ...*unstructured.Unstructured) {
	tn.t.Helper()
	for _, pvc := range pvcs {
		tn.c.get(claims, pvc.GetName(), untouched(pvc), is(".metadata.ownerReferences", ""))
	}
}

func TestDeletionFollowsTheLastState(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{proxied: true, spec: only("statefulsets.apps", "persistentvolumeclaims", "pods", w.name())})
	owned := isNot(".metadata.ownerReferences", "")
	start := func(tn *tenant, name, policy string) *unstructured.Unstructured {
		tn.w.apply(withSpec(statefulSetWithClaim(name), retention("whenDeleted: "+policy)))
		pvc := tn.awaitReplicas(name, 1)[0]
		if policy == "Delete" {
			tn.c.await(claims, pvc.GetName(), owned)
		}
		return pvc
	}

	tn.run("an edit and the deletion arrive together", func(_ *testing.T, tn *tenant) {
		kept, foreground, dropped := start(tn, "kept", "Delete"), start(tn, "foreground", "Delete"), start(tn, "dropped", "Retain")
		tn.w.apply(w.object("db", "deletionPolicy: Delete"))
		tn.c.await(w.v1(), "db")
		tn.w.apply(w.object("refused", ""))
		tn.c.apply(bornOf(claim("refused"), tn.c.await(w.v1(), "refused")))
		tn.c.patch(w.v1(), "db", "metadata: {finalizers: [example.com/operator]}")
		tn.cProxy.Set(proxy.Status(500), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Namespace == tn.c.namespace })
		for name, policy := range map[string]string{"kept": "Retain", "foreground": "Retain", "dropped": "Delete"} {
			tn.w.patch(statefulSets, name, "spec: {"+retention("whenDeleted: "+policy)+"}")
		}
		tn.w.patch(w.v1(), "db", "spec: {deletionPolicy: Orphan}")
		tn.w.delete(statefulSets, "kept")
		tn.w.delete(statefulSets, "dropped")
		tn.w.deleteWith(statefulSets, "foreground", metav1.DeletePropagationForeground)
		tn.w.delete(w.v1(), "db")
		tn.w.patch(w.v1(), "refused", "{metadata: {annotations: {wsync.dev/propagate-deletion: maybe}}, spec: {deletionPolicy: Orphan}}")
		tn.w.delete(w.v1(), "refused")
		tn.w.awaitGone(statefulSets, "foreground")
		tn.settle()
		tn.cProxy.Clear()
		tn.c.awaitCount(statefulSets, "", 0)
		tn.expectKept(kept, foreground)
		tn.c.awaitGone(claims, dropped.GetName())
		tn.c.await(w.v1(), "db", isNot(".metadata.deletionTimestamp", ""), is(".spec.deletionPolicy", "Orphan"))
		tn.c.patch(w.v1(), "db", "metadata: {finalizers: null}")
		tn.c.await(w.v1(), "refused", heldFor("LastStateRefused"))
	})

	tn.run("the last state is unknown", func(_ *testing.T, tn *tenant) {
		pvc := start(tn, "unseen", "Delete")
		tn.w.apply(w.object("with-data", ""), w.object("without", ""))
		tn.c.await(w.v1(), "without")
		tn.c.apply(bornOf(claim("operators"), tn.c.await(w.v1(), "with-data")))
		tn.inLongOutage(func() {
			tn.w.patch(statefulSets, "unseen", "spec: {"+retention("whenDeleted: Retain")+"}")
			tn.w.delete(statefulSets, "unseen")
			tn.w.delete(w.v1(), "with-data")
			tn.w.delete(w.v1(), "without")
		})
		tn.c.awaitGone(w.v1(), "without")
		tn.c.await(w.v1(), "with-data", heldFor("Unwitnessed"))
		tn.c.await(statefulSets, "unseen", heldFor("Unwitnessed"))
		tn.admin("release", "--delete", "--yes")
		tn.c.awaitGone(statefulSets, "unseen")
		tn.expectKept(pvc)
	})
}

func TestOnlyTheTenantsScaleDownDeletesClaims(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: only("statefulsets.apps", "persistentvolumeclaims", "horizontalpodautoscalers.autoscaling")})
	start := func(tn *tenant, name, replicas string) {
		tn.w.apply(withSpec(statefulSetWithClaim(name), replicas+retention("whenScaled: Delete")))
	}

	tn.run("an autoscaler is deleted", func(_ *testing.T, tn *tenant) {
		start(tn, "auto", "")
		tn.w.apply(autoscaler("StatefulSet", "auto", 3))
		pvcs := tn.awaitReplicas("auto", 3)
		tn.w.delete(autoscalers, "auto")
		tn.c.awaitGone(autoscalers, "auto")
		tn.whileDown(func() { tn.w.patch(statefulSets, "auto", "metadata: {labels: {edited: once}}") })
		tn.c.await(statefulSets, "auto", is(".metadata.labels.edited", "once"))
		tn.c.get(statefulSets, "auto", is(".spec.replicas", "3"))
		tn.expectKept(pvcs...)
		tn.w.await(statefulSets, "auto", is(".spec.replicas", "3"), is(`.metadata.annotations.wsync\.dev/filled`, ""), observed)
		tn.c.await(statefulSets, "auto", is(`.metadata.annotations.wsync\.dev/autoscaled-from`, ""))

		tn.w.patch(statefulSets, "auto", "spec: {replicas: 2}")
		tn.c.awaitGone(claims, "data-auto-2")
		tn.expectKept(pvcs[:2]...)
	})

	tn.run("the copy was scaled, or edits were missed", func(_ *testing.T, tn *tenant) {
		start(tn, "drifted", "replicas: 1, ")
		start(tn, "missed", "replicas: 2, ")
		pvcs := append(tn.awaitReplicas("missed", 2), tn.awaitReplicas("drifted", 1)...)
		tn.whileDown(func() {
			tn.c.patch(statefulSets, "drifted", "spec: {replicas: 2}")
			tn.c.await(statefulSets, "drifted", is(".status.readyReplicas", "2"))
			pvcs = append(pvcs, tn.c.get(claims, "data-drifted-1"))
			for _, edit := range []string{retention("whenScaled: Retain"), "replicas: 1", retention("whenScaled: Delete")} {
				tn.w.patch(statefulSets, "missed", "spec: {"+edit+"}")
			}
		})
		for _, name := range []string{"drifted", "missed"} {
			tn.c.await(statefulSets, name, observed, is(".status.replicas", "1"), is(whenScaled, "Delete"))
		}
		tn.expectKept(pvcs...)
		tn.w.awaitWarning("missed", "ClaimsKept", "delete those that you do not need")
	})
}
