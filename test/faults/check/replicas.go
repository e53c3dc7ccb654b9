package check

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file has what the checkers know of autoscalers.

// ScaleTarget returns the workload that an autoscaler in a namespace scales.
func ScaleTarget(namespace string, autoscaler *unstructured.Unstructured) history.Ref {
	resources := map[any]string{"Deployment": history.Deployments, "StatefulSet": history.StatefulSets}
	name, _ := field(autoscaler.Object, "spec", "scaleTargetRef", "name").(string)
	return history.Ref{Resource: resources[field(autoscaler.Object, "spec", "scaleTargetRef", "kind")], Namespace: namespace, Name: name}
}

// autoscalersOf returns the tenant's writes of autoscalers for a workload.
func (ev evidence) autoscalersOf(workload history.Ref) audit.Events {
	return ev.Workspace.Where(on(history.Autoscalers), byPerson, possible, func(e audit.Event) bool {
		return ScaleTarget(e.Namespace, &unstructured.Unstructured{Object: decode[map[string]any](e.Request)}) == workload
	})
}

// replicasMatch returns how a copy's count differs from what its original and its autoscaler allow.
func replicasMatch(state history.State, ref history.Ref) error {
	want, _ := field(state.Workspace[ref].Object, "spec", "replicas").(int64)
	got, _ := field(state.Cluster[ref].Object, "spec", "replicas").(int64)
	noted := state.Cluster[ref].GetAnnotations()[history.AutoscaledFrom]
	autoscaled := false
	for other, obj := range state.Cluster {
		autoscaled = autoscaled || other.Resource == history.Autoscalers && ScaleTarget(other.Namespace, obj) == ref
	}
	switch {
	case (autoscaled && ref.Resource == history.StatefulSets || noted != "") && noted != fmt.Sprint(want):
		return fmt.Errorf("the copy is autoscaled from %q, and the original's count is %d", noted, want)
	case got == want:
	case autoscaled && want > 0 && got > 0:
	case noted != "" && got > want && want > 0 && ref.Resource == history.StatefulSets: // what an autoscaler has left
	default:
		return fmt.Errorf("the copy's spec.replicas is %d, and the original's %d", got, want)
	}
	return nil
}
