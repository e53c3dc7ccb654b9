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

// replicasMatch returns how a copy's count differs from its original's, which follows any autoscaler.
func replicasMatch(state history.State, ref history.Ref) error {
	want, got := field(state.Workspace[ref].Object, "spec", "replicas"), field(state.Cluster[ref].Object, "spec", "replicas")
	if got != want {
		return fmt.Errorf("the copy's spec.replicas is %v, and the original's %v", got, want)
	}
	return nil
}
