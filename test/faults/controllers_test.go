package faults

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/test/faults/check"
	"github.com/wsync-dev/wsync/test/faults/history"
)

// This file tells when the cluster's controllers have nothing left to write.

func number(obj *unstructured.Unstructured, path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(obj.Object, path...)
	return n
}

// controllersDone covers all of them but the autoscalers'.
func controllersDone(cluster history.Objects) error {
	present := map[string]bool{}
	for _, obj := range cluster {
		present[string(obj.GetUID())] = true
	}
	for ref, obj := range cluster {
		done := true
		switch ref.Resource {
		case history.Jobs:
			_, expires, _ := unstructured.NestedInt64(obj.Object, "spec", "ttlSecondsAfterFinished")
			done = check.Finished(obj) && !expires
		case history.Deployments, history.StatefulSets:
			want := number(obj, "spec", "replicas")
			done = number(obj, "status", "observedGeneration") == obj.GetGeneration() && number(obj, "status", "replicas") == want &&
				number(obj, "status", "updatedReplicas") == want && number(obj, "status", "availableReplicas") == want
		case history.Pods:
			phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
			done = phase != "Pending"
		case history.Claims:
			for _, owner := range obj.GetOwnerReferences() {
				done = done && present[string(owner.UID)]
			}
		}
		if !done {
			return fmt.Errorf("%s is under way: %v", ref, obj.Object["status"])
		}
	}
	return nil
}

// autoscalersDone fails unless each autoscaler has the status that its next step would give it.
func autoscalersDone(cluster history.Objects) error {
	for ref, obj := range cluster {
		if ref.Resource != history.Autoscalers {
			continue
		}
		var autoscaler autoscalingv2.HorizontalPodAutoscaler
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &autoscaler); err != nil {
			return err
		}
		if !settled(autoscaler, cluster[check.ScaleTarget(ref.Namespace, obj)]) {
			return fmt.Errorf("%s is under way: %v", ref, obj.Object["status"])
		}
	}
	return nil
}

func settled(autoscaler autoscalingv2.HorizontalPodAutoscaler, target *unstructured.Unstructured) bool {
	status, reasons := autoscaler.Status, map[autoscalingv2.HorizontalPodAutoscalerConditionType]string{}
	for _, condition := range status.Conditions {
		reasons[condition.Type] = condition.Reason
	}
	if target == nil {
		return reasons[autoscalingv2.AbleToScale] == "FailedGetScale"
	}
	replicas := int32(number(target, "spec", "replicas"))
	switch {
	case status.ObservedGeneration != nil && *status.ObservedGeneration != autoscaler.Generation,
		reasons[autoscalingv2.AbleToScale] != "SucceededGetScale", status.CurrentReplicas != replicas:
		return false
	case replicas == 0:
		return reasons[autoscalingv2.ScalingActive] == "ScalingDisabled"
	}
	return replicas >= *autoscaler.Spec.MinReplicas && reasons[autoscalingv2.ScalingActive] == "FailedGetResourceMetric"
}
