package traffic

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/faults/history"
)

// This file gets Kubernetes' own controllers past the states in which they stall, on any cluster.

// stalledAfter is the age at which a workload that lacks a pod is taken to be stalled. A mistake does no harm.
const stalledAfter = 5 * time.Second

// Unblock ends the runs among the cluster's objects of the main namespace, and wakes stalled controllers.
func (t *Traffic) Unblock(ctx context.Context, cluster history.Objects) error {
	for ref, obj := range cluster {
		var err error
		switch {
		case obj.GetDeletionTimestamp() != nil:
		case ref.Resource == history.Pods && underWay(obj):
			err = t.setOutcome(ctx, ref.Name, "succeed")
		case ref.Resource == history.Pods && usesDeletedClaim(cluster, ref):
			t.Log.Printf("evict %s, which keeps a deleted PVC", ref)
			err = evict(ctx, t.Cluster, obj)
		case time.Since(obj.GetCreationTimestamp().Time) < stalledAfter:
		case ref.Resource == history.Jobs && lacksFirstPod(obj):
			err = t.wakeJob(ctx, obj)
		case ref.Resource == history.StatefulSets && lacksPods(obj):
			err = t.wakeSet(ctx, ref)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func usesDeletedClaim(cluster history.Objects, pod history.Ref) bool {
	claim := cluster[history.Ref{Resource: history.Claims, Namespace: pod.Namespace, Name: history.ClaimTemplate + "-" + pod.Name}]
	return claim != nil && claim.GetDeletionTimestamp() != nil
}

func lacksFirstPod(job *unstructured.Unstructured) bool {
	status, _, _ := unstructured.NestedMap(job.Object, "status")
	return status["active"] == nil && status["succeeded"] == nil && status["failed"] == nil && status["conditions"] == nil
}

// wakeJob shows the Job controller a pod of the Job. The controller counts the pods that it expects by
// the Job's name, so it would wait five minutes for one that it made for an earlier Job of that name.
// This pod lacks the Job's labels and is never scheduled, so it counts for nothing else.
func (t *Traffic) wakeJob(ctx context.Context, job *unstructured.Unstructured) error {
	t.Log.Printf("wake the controller of jobs/%s", job.GetName())
	pods := t.Cluster.Client.CoreV1().Pods(job.GetNamespace())
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "wake-", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}},
		Spec: corev1.PodSpec{
			Containers:                   []corev1.Container{{Name: "main", Image: "none"}},
			SchedulingGates:              []corev1.PodSchedulingGate{{Name: "testbed.wsync.test/never"}},
			AutomountServiceAccountToken: new(false),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
}

func lacksPods(set *unstructured.Unstructured) bool {
	want, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
	have, _, _ := unstructured.NestedInt64(set.Object, "status", "replicas")
	return have < want
}

// wakeSet changes an annotation. The StatefulSet controller makes no pod while its PVC still belongs to
// an earlier pod, and does not watch for that PVC to go.
func (t *Traffic) wakeSet(ctx context.Context, set history.Ref) error {
	t.Log.Printf("wake the controller of %s", set)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"testbed.wsync.test/woken": %q}}}`, time.Now().Format(time.RFC3339Nano))
	_, err := t.inCluster(set).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
