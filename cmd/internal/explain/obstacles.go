package explain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func (q *inquiry) checkBinding() {
	switch ready := meta.FindStatusCondition(q.binding.Status.Conditions, v1alpha1.ConditionReady); {
	case q.record.Hold != nil:
		q.obstacle("all of the binding's writes are held (%s): %s; see `wsync release %s`", q.record.Hold.Reason, q.record.Hold.Message, q.binding.Name)
	case ready == nil:
		q.obstacle("the binding is not ready: no agent has reported yet; is `wsync agent` running for the cluster?")
	case ready.Reason == events.OverBudget && time.Since(q.record.Heartbeat) <= record.SilentAfter:
		q.report.Notes = append(q.report.Notes, "some of the binding's objects are left out: "+ready.Message)
	case ready.Status != metav1.ConditionTrue:
		q.obstacle("the binding is not ready (%s): %s", ready.Reason, ready.Message)
	case time.Since(q.record.Heartbeat) > record.SilentAfter:
		q.obstacle("the binding's heartbeat has stopped, so the original's status is old; is `wsync agent` running for the cluster?")
	case q.binding.Status.ObservedGeneration < q.binding.Generation:
		q.obstacle("the agent has not yet reported on the binding's latest change")
	}
}

// checkObject adds what the agent has said of the object, and what its copy shows.
func (q *inquiry) checkObject(ctx context.Context) {
	status, resource := q.binding.Status, q.report.Original.Resource.GroupResource().String()
	for _, r := range status.Resources {
		if r.Name == resource && r.Error != "" {
			q.obstacle("%s do not sync: %s", resource, r.Error)
		}
	}
	listed := false
	for _, p := range slices.Concat(status.Failing, status.Held) {
		if p.Resource == resource && p.Namespace == q.Namespace && p.Name == q.Name {
			listed = true
			q.obstacle("%s: %s", p.Reason, p.Message)
		}
	}
	if reason := marks.Label(q.copy, marks.Held); reason != "" {
		q.obstacle("the copy is held (%s); see `wsync release %s`", reason, q.binding.Name)
	}
	if q.original == nil {
		return
	}
	// An Event outlives its cause, so it counts only where the status may be silent.
	if !listed && (q.copy == nil || int(status.Counts.Failing) > len(status.Failing)) {
		if event := q.latestWarning(ctx); event != nil {
			q.obstacle("%s: %s (Event of %s)", event.Reason, event.Message, event.LastTimestamp.UTC().Format(time.RFC3339))
		}
	}
	switch uid := marks.Annotation(q.copy, marks.OriginalUID); {
	case q.original.GetDeletionTimestamp() != nil:
		q.obstacle("the original is being deleted")
	case q.copy == nil && len(q.report.Obstacles) == 0:
		q.obstacle("there is no copy, and the agent has reported no cause; it may be on its way, or be a run that has ended")
	case q.copy != nil && q.copy.GetDeletionTimestamp() != nil:
		q.obstacle("the copy is being deleted")
	case uid != "" && uid != string(q.original.GetUID()):
		q.obstacle("the copy was made from an earlier object of this name")
	}
}

func (q *inquiry) latestWarning(ctx context.Context) (latest *corev1.Event) {
	// The agent's role cannot list Events, so each is fetched by its name.
	for _, reason := range events.Reasons() {
		ref := events.Ref(q.original, q.binding.Spec.SyncTarget, reason)
		stored, err := q.Workspace.Get(ctx, ref)
		if kube.IsGone(err, ref.Name) {
			continue
		}
		var event *corev1.Event
		if err == nil {
			event, err = kube.As[corev1.Event](stored)
		}
		if err != nil {
			q.report.Notes = append(q.report.Notes, "Events cannot be read: "+q.Workspace.Explain("workspace", err).Error())
			return latest
		}
		if latest == nil || !event.LastTimestamp.Before(&latest.LastTimestamp) {
			latest = event
		}
	}
	return latest
}
