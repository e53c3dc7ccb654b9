package kinds

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// evictionCondition returns the condition that a server gives a Pod just before it
// deletes it for an eviction, or nil.
func evictionCondition(pod fields.Map) fields.Map {
	condition := fields.Find(pod, "type", string(corev1.DisruptionTarget), "status", "conditions")
	if fields.String(condition, "status") != "True" || fields.String(condition, "reason") != "EvictionByEvictionAPI" {
		return nil
	}
	return condition
}

func podEvicted(pod fields.Map) bool { return evictionCondition(pod) != nil }

// keepEviction leaves the workspace's condition in place. It is all that tells the
// deletion that follows it from a plain one.
func keepEviction(status, original fields.Map) {
	if evicted := evictionCondition(original); evicted != nil && evictionCondition(fields.Map{"status": status}) == nil {
		fields.DeleteItems(status, "conditions", func(c fields.Map) bool { return c["type"] == evicted["type"] })
		fields.Append(status, "conditions", evicted)
	}
}

func disruptedPods(budget fields.Map) map[string]time.Time {
	listed, pods := fields.Object(budget, "status", "disruptedPods"), map[string]time.Time{}
	for name := range listed {
		if at, err := time.Parse(time.RFC3339, fields.String(listed, name)); err == nil {
			pods[name] = at
		}
	}
	return pods
}

// podGracePeriod is nil for a Pod that no kubelet runs: a server makes its period zero, whatever was asked for.
func podGracePeriod(pod fields.Map) *int64 {
	seconds, set := fields.Get(pod, "metadata", "deletionGracePeriodSeconds").(int64)
	if !set || !AwaitsKubelet(pod) {
		return nil
	}
	return &seconds
}

// AwaitsKubelet reports whether a server would leave it to a kubelet to end a Pod's deletion.
func AwaitsKubelet(pod fields.Map) bool {
	return fields.String(pod, "spec", "nodeName") != "" && !podRun.Finished(fields.Object(pod, "status"))
}
