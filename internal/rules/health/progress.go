package health

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// This file tells which news can wait until a burst of rollouts has ended.

// StatusCanWait compares a workload with an earlier state. Only a step on the way can wait: not readiness, availability, their loss, or a failure.
func StatusCanWait(kind kinds.Kind, earlier, now *unstructured.Unstructured) bool {
	changed := func(condition string) bool { return conditionTrue(now, condition) != conditionTrue(earlier, condition) }
	return kind.RolledOut != nil && !kube.GoneOrTerminating(now) && readyPods(now) >= readyPods(earlier) &&
		rollingOut(now) && rollingOut(earlier) && !slices.ContainsFunc(awaitedConditions, changed)
}

// awaitedConditions are news even on the way: enough pods serve, or the cluster refuses to make them.
var awaitedConditions = []string{string(appsv1.DeploymentAvailable), string(appsv1.DeploymentReplicaFailure)}

func conditionTrue(obj *unstructured.Unstructured, condition string) bool {
	return fields.String(fields.Find(obj.Object, "type", condition, "status", "conditions"), "status") == "True"
}

// MirrorCanWait compares a mirror's source with an earlier state, or nil. Only pods and workloads can wait, as others,
// such as EndpointSlices, steer traffic. A loss of readiness and an end cannot, nor a pod that is stuck, or whose readiness gates a
// controller in the workspace may be waiting to set.
func MirrorCanWait(kind kinds.Kind, earlier, now *unstructured.Unstructured) bool {
	if kind.Pod == nil || kube.GoneOrTerminating(now) {
		return false
	}
	if earlier == nil && now.GetKind() != "Pod" {
		return false // a pod is shown only after its owner, and `kubectl rollout undo` would go back one revision too far
	}
	finished := kind.Run != nil && kind.Run.Finished(kube.StatusOf(now))
	gated := kind.Gates != nil && len(kind.Gates(now.Object)) > 0
	return !finished && !gated && !stuck(now) && readyPods(now) >= readyPods(earlier)
}

// stuck reports whether no node takes a pod, or one of its containers cannot start.
func stuck(pod *unstructured.Unstructured) bool {
	reported := kube.StatusOf(pod)
	return fields.String(fields.Find(reported, "type", string(corev1.PodScheduled), "conditions"), "reason") == corev1.PodReasonUnschedulable ||
		slices.ContainsFunc(slices.Concat(fields.Objects(reported, "initContainerStatuses"), fields.Objects(reported, "containerStatuses")), CannotStart)
}

// CannotStart reports whether a container's status shows it waiting for more than its turn.
func CannotStart(container fields.Map) bool {
	reason := fields.String(container, "state", "waiting", "reason")
	return reason != "" && reason != "ContainerCreating" && reason != "PodInitializing"
}

// rollingOut reports whether a built-in workload is on its way: it is neither ready, nor has it failed.
func rollingOut(workload *unstructured.Unstructured) bool {
	result, err := status.Compute(workload)
	return err == nil && result.Status == status.InProgressStatus
}

// readyPods returns how many pods a built-in workload, or a pod itself, shows as ready. obj may be nil.
func readyPods(obj *unstructured.Unstructured) (count int64) {
	if obj == nil {
		return 0
	}
	if conditionTrue(obj, "Ready") {
		return 1
	}
	for _, key := range []string{"readyReplicas", "numberReady", "ready"} {
		count += fields.Int(obj.Object, "status", key)
	}
	return count
}
