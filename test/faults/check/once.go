package check

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// RunsOnce checks that at most one copy of each Job ever had a pod, and one of each Pod a node, and that no
// copy was made after the original's status showed a start or an end. It goes by pods, as a status can lag.
func RunsOnce(h *history.History) error {
	var f findings
	ev := gather(h)
	started := map[string]sets.Set[string]{}
	for _, e := range h.Cluster.Where(on(history.Pods), audit.Event.Succeeded) {
		run := startedBy(e)
		if original := ev.originalOf[run]; original != "" {
			if started[original] = sets.New(run).Union(started[original]); started[original].Len() > 1 {
				f.add("the run %s was started again: %s", original, e)
			}
		}
	}
	for _, e := range h.Cluster.Where(audit.Event.ByAgent, audit.Event.Created, func(e audit.Event) bool { return isRun(e.Resource) }) {
		ref, _ := h.RefInCluster(e)
		for _, write := range ev.inWorkspace[ref].Where(audit.Event.Succeeded, about(ev.originalOf[e.UID])) {
			run := &unstructured.Unstructured{Object: decode[map[string]any](write.Response)}
			if write.Completed.Before(e.Received) && (Finished(run) || field(run.Object, "status", "startTime") != nil) {
				f.add("a run that had started got a new copy: %s", e)
			}
		}
	}
	return f.err()
}

// startedBy returns the UID of the Job or Pod that a write to a pod starts, if any.
func startedBy(e audit.Event) string {
	if e.Subresource == "binding" {
		return string(decode[body](e.Request).Metadata.UID)
	}
	if e.Created() {
		for _, owner := range decode[body](e.Response).Metadata.OwnerReferences {
			if owner.Kind == "Job" {
				return string(owner.UID)
			}
		}
	}
	return ""
}
