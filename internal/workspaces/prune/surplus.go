package prune

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// candidate is as much of a finished run as the pruner keeps in memory.
type candidate struct {
	metav1.ObjectMeta
	ended time.Time
}

// consider reports whether a run is the pruner's to count and delete.
func consider(run *kinds.Run, obj *unstructured.Unstructured) (candidate, bool) {
	status := fields.Object(obj.Object, "status")
	if !run.Finished(status) || obj.GetDeletionTimestamp() != nil || leftToOwner(obj) {
		return candidate{}, false
	}
	meta := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), CreationTimestamp: obj.GetCreationTimestamp()}
	return candidate{meta, endOf(status, meta.CreationTimestamp.Time)}, true
}

// leftToOwner reports whether a controller, on either side, decides how long a
// run stays. One that missed its run might also start it again.
func leftToOwner(obj *unstructured.Unstructured) bool {
	if _, mirror := obj.GetLabels()[marks.Mirror]; mirror {
		return true
	}
	owner := metav1.GetControllerOf(obj)
	if owner == nil {
		return false
	}
	// `kubectl create job --from` names the CronJob as the owner, but a workspace
	// has no controller to apply its history limits.
	byHand := owner.Kind == "CronJob" && marks.Annotation(obj, "cronjob.kubernetes.io/instantiate") == "manual"
	return !byHand
}

// endOf returns the latest time in a finished run's status. No one field will
// do: a failed Job, for one, has no completionTime.
func endOf(status fields.Map, created time.Time) time.Time {
	stamps := []string{fields.String(status, "completionTime"), fields.String(status, "finishedAt")}
	for _, condition := range fields.Objects(status, "conditions") {
		stamps = append(stamps, fields.String(condition, "lastTransitionTime"))
	}
	end := created
	for _, stamp := range stamps {
		if at, err := time.Parse(time.RFC3339, stamp); err == nil && at.After(end) {
			end = at
		}
	}
	return end
}

// surplus returns the runs that are beyond either limit, oldest first.
func surplus(runs []candidate, limits Limits, now time.Time) []candidate {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b candidate) int {
		// Timestamps are whole seconds, so ties are common.
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var beyond []candidate
	for i, run := range runs {
		newer := Count(len(runs) - 1 - i)
		if newer >= limits.Keep || limits.MaxAge != 0 && Age(now.Sub(run.ended)) > limits.MaxAge {
			beyond = append(beyond, run)
		}
	}
	return beyond
}
