package traffic

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// This file ends pods. Each operation returns a NotFound error if it has none to end.

// finish ends one run that is under way.
func (t *Traffic) finish(ctx context.Context, outcome string) error {
	list, err := t.inCluster(t.inMain(history.Pods, "")).List(ctx, metav1.ListOptions{LabelSelector: "job-name"})
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		if underWay(&pod) {
			return t.setOutcome(ctx, pod.GetName(), outcome)
		}
	}
	return apierrors.NewNotFound(history.API(history.Pods).GroupResource(), "of a run under way")
}

func underWay(pod *unstructured.Unstructured) bool {
	return pod.GetAnnotations()[kubelet.OutcomeAnnotation] == kubelet.Hold && pod.GetDeletionTimestamp() == nil
}

func (t *Traffic) setOutcome(ctx context.Context, pod, outcome string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, kubelet.OutcomeAnnotation, outcome)
	_, err := t.inCluster(t.inMain(history.Pods, pod)).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// evictOne evicts the chosen bare Pod or, for a workload, one of the pods that the selector matches.
func evictOne(ctx context.Context, server *testbed.Endpoint, pods dynamic.ResourceInterface, c choice) (err error) {
	var pod *unstructured.Unstructured
	if c.Resource == history.Pods {
		pod, err = pods.Get(ctx, c.Name, metav1.GetOptions{})
	} else {
		pod, err = pickOne(ctx, pods, podLabels[c.Resource], c.variant)
	}
	if err != nil {
		return err
	}
	return evict(ctx, server, pod)
}

// podLabels has a label that only the pods of each workload have.
var podLabels = map[string]string{history.Deployments: "app", history.StatefulSets: "set", history.Jobs: "job-name"}

// evict names the UID, as remove does.
func evict(ctx context.Context, server *testbed.Endpoint, pod *unstructured.Unstructured) error {
	return server.Client.CoreV1().Pods(pod.GetNamespace()).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: pod.GetName(), Namespace: pod.GetNamespace()},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.GetUID()))},
	})
}
