package traffic

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/faults/history"
)

// setSlots is the number of names for StatefulSets. It takes several edits of one set to endanger a PVC.
const setSlots = 2

const (
	retainClaims = appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	deleteClaims = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
)

// setSpec is what the tenant edits in a StatefulSet.
type setSpec struct {
	replicas                int
	whenDeleted, whenScaled appsv1.PersistentVolumeClaimRetentionPolicyType
}

func (t *Traffic) drawSetSpec() setSpec {
	// Mostly Delete, as only then is a PVC in danger.
	policies := []appsv1.PersistentVolumeClaimRetentionPolicyType{retainClaims, deleteClaims, deleteClaims}
	return setSpec{t.Rand.IntN(maxReplicas + 1), policies[t.Rand.IntN(len(policies))], policies[t.Rand.IntN(len(policies))]}
}

func setManifest(ref history.Ref, revision int, spec setSpec) *unstructured.Unstructured {
	// The policy decides whether the controller updates the owners of PVCs whose pods are not ready.
	management := appsv1.OrderedReadyPodManagement
	if ref.Name == slotName(1) {
		management = appsv1.ParallelPodManagement
	}
	return decorate(ref, revision, fmt.Sprintf(`{kind: StatefulSet, spec: {replicas: %d, podManagementPolicy: %s,
  persistentVolumeClaimRetentionPolicy: {whenDeleted: %s, whenScaled: %s}, serviceName: %s, selector: {matchLabels: {set: %[5]s}},
  template: {metadata: {labels: {set: %[5]s}}, spec: {containers: [{name: main, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		spec.replicas, management, spec.whenDeleted, spec.whenScaled, ref.Name, history.ClaimTemplate))
}

func (t *Traffic) putSet(ctx context.Context, ref history.Ref, spec setSpec) error {
	return retry(ctx, func(ctx context.Context) error {
		t.revision++
		_, err := apply(ctx, t.inWorkspace(ref), setManifest(ref, t.revision, spec))
		return err
	})
}

// editAndDelete gives the agent no time between a StatefulSet's last edit and its deletion.
func (t *Traffic) editAndDelete(ctx context.Context, c choice) error {
	if _, err := t.inWorkspace(c.Ref).Get(ctx, c.Name, metav1.GetOptions{}); err != nil {
		return err
	}
	if _, err := t.write(ctx, c); err != nil {
		return err
	}
	return remove(ctx, t.inWorkspace(c.Ref), c.Name, c.policy())
}

// ReleaseSets has the admin release the StatefulSets that are held, which would otherwise keep their names
// out of the traffic for good. It writes the answer itself, as `wsync release` would release all else too.
func (t *Traffic) ReleaseSets(ctx context.Context) error {
	sets := t.inCluster(t.inMain(history.StatefulSets, ""))
	return retry(ctx, func(ctx context.Context) error {
		held, err := sets.List(ctx, metav1.ListOptions{LabelSelector: history.HeldLabel})
		if err != nil {
			return err
		}
		for _, set := range held.Items {
			t.Log.Printf("release statefulsets/%s", set.GetName())
			patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: "delete"}}}`, set.GetUID(), history.Release)
			if _, err := sets.Patch(ctx, set.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
