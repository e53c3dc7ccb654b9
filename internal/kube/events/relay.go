package events

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Relay repeats one of the cluster's Events on subject, an original or a mirror.
// If unsure, it first looks whether the workspace has it already.
func Relay(ctx context.Context, workspace *kube.Client, target string, event *corev1.Event, subject *unstructured.Unstructured, unsure bool) (wrote bool, err error) {
	relayed := translate(target, event, subject)
	if unsure {
		ref := kube.RefTo(kube.Events, relayed)
		stored, err := workspace.Get(ctx, ref)
		if err != nil && !kube.IsGone(err, ref.Name) {
			return false, err
		}
		if marks.Annotation(stored, marks.Hashes) == relayed.Annotations[marks.Hashes] {
			return false, nil
		}
	}
	_, err = workspace.WithoutManagedFields().Apply(ctx, kube.Events, kube.Manifest(corev1.SchemeGroupVersion, "Event", relayed), marks.FieldManager)
	return err == nil, err
}

// translate gives an Event of either API the older form, which every client shows.
func translate(target string, event *corev1.Event, subject *unstructured.Unstructured) *corev1.Event {
	relayed := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: subject.GetNamespace(), Name: "wsync." + naming.Hash(string(event.UID), target),
			Labels:      map[string]string{marks.Mirror: target},
			Annotations: map[string]string{marks.Hashes: event.ResourceVersion + "." + string(subject.GetUID())},
		},
		InvolvedObject: reference(subject),
		Type:           event.Type,
		Reason:         event.Reason,
		Message:        strings.ReplaceAll(event.Message, event.Namespace, subject.GetNamespace()),
		Source:         event.Source,
		FirstTimestamp: event.FirstTimestamp,
		LastTimestamp:  event.LastTimestamp,
		Count:          max(event.Count, 1),
	}
	relayed.InvolvedObject.FieldPath = event.InvolvedObject.FieldPath
	if relayed.Source.Component == "" {
		relayed.Source.Component = event.ReportingController
	}
	if relayed.FirstTimestamp.IsZero() {
		relayed.FirstTimestamp = event.CreationTimestamp
	}
	if event.Series != nil {
		relayed.Count, relayed.LastTimestamp = event.Series.Count, metav1.NewTime(event.Series.LastObservedTime.Time)
	}
	if relayed.LastTimestamp.IsZero() {
		relayed.LastTimestamp = relayed.FirstTimestamp
	}
	return relayed
}
