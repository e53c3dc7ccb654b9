package kinds

import "github.com/wsync-dev/wsync/internal/kube/fields"

// This file edits the status of a workload for which no cluster reports. It goes by the names
// that Kubernetes' workloads share, and never changes whether a run has started or finished.

// IsWorkload reports whether objects of this kind are pods, or give rise to them.
func (k Kind) IsWorkload() bool { return k.Pod != nil || k.Single() }

// MarkUnready edits a status as Kubernetes would after the loss of all its nodes.
func MarkUnready(status fields.Map, why Failure) {
	zero(status, "readyReplicas", "availableReplicas", "numberReady", "numberAvailable", "ready")
	for _, conditionType := range []string{"Ready", "Available"} {
		if condition(status, conditionType) == "True" {
			why.setCondition(status, conditionType, "False")
		}
	}
	if status["phase"] != nil {
		status["reason"], status["message"] = why.Reason, why.Message // kubectl shows the reason in place of the phase
	}
	for _, container := range fields.Objects(status, "containerStatuses") {
		container["ready"] = false
	}
	if condition(status, "ContainersReady") == "True" {
		why.setCondition(status, "ContainersReady", "False")
	}
}

// MarkRemoved is MarkUnready for a workload whose pods are known to be gone.
func MarkRemoved(status fields.Map, why Failure) {
	MarkUnready(status, why)
	zero(status, "replicas", "updatedReplicas", "currentReplicas", "fullyLabeledReplicas", "currentNumberScheduled", "updatedNumberScheduled")
	if phaseIn(status, "Running") {
		status["phase"] = "Unknown"
	}
}

func zero(status fields.Map, counts ...string) {
	for _, count := range counts {
		if fields.Int(status, count) > 0 {
			status[count] = int64(0)
		}
	}
}
