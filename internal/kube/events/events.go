// Package events writes the workspace's Events: the agent's own warnings, and those
// that it relays from the cluster.
package events

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// The reasons of Events and of listed problems, besides those of holds.
const (
	Waiting        = "Waiting"
	InvalidOrder   = "InvalidOrder"
	Refused        = "Refused"
	Rejected       = "Rejected"
	StatusRejected = "StatusRejected"
	NameTaken      = "NameTaken"
	Unavailable    = "ResourceUnavailable"
	RunLost        = "RunLost"
	Contested      = "Contested"
	Failed         = "SyncFailed"
	OverBudget     = "OverBudget"
)

// The reasons of Events that tell of something done, and not of a problem that lasts.
const (
	ClaimsKept      = "ClaimsKept"
	ReplicasKept    = "ReplicasKept"
	EvictionRefused = "EvictionRefused"
	NotCarried      = "NotCarried"
)

// Reasons lists those of problems.
func Reasons() []string {
	return []string{Waiting, InvalidOrder, Refused, Rejected, StatusRejected, NameTaken, Unavailable, RunLost, Contested, Failed, OverBudget}
}

// Ref addresses the one Event that there is for an original, target and reason.
func Ref(original metav1.Object, target, reason string) kube.Ref {
	return kube.Ref{
		Resource:  kube.Events,
		Namespace: cmp.Or(original.GetNamespace(), metav1.NamespaceDefault),
		Name:      "wsync." + naming.Hash(string(original.GetUID()), target, reason),
	}
}

func reference(obj *unstructured.Unstructured) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}
}

// Warn writes an Event, or renews it, also after a restart.
func Warn(ctx context.Context, workspace *kube.Client, target string, original *unstructured.Unstructured, reason, message string) error {
	ref := Ref(original, target, reason)
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
		InvolvedObject: reference(original),
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        message,
		Source:         corev1.EventSource{Component: "wsync", Host: target},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if stored, err := workspace.Get(ctx, ref); err == nil {
		if earlier, err := kube.As[corev1.Event](stored); err == nil {
			event.FirstTimestamp, event.Count = earlier.FirstTimestamp, earlier.Count+1
		}
	}
	_, err := workspace.Apply(ctx, kube.Events, kube.Manifest(corev1.SchemeGroupVersion, "Event", event), marks.FieldManager)
	return err
}
