package target

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/stale"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Tell says on a workload that its target no longer reports, unless the workload has changed since
// it was read. A mirror gets no Event, as its original has one.
func Tell(ctx context.Context, workspace *kube.Client, api apis.API, kind kinds.Kind, obj *unstructured.Unstructured, notice stale.Notice) (wroteStatus bool, err error) {
	if !notice.Concerns(kind, obj) {
		return false, nil
	}
	var eventErr error
	if !marks.IsMirror(obj) {
		// The Event first: with the status, the workload counts as told.
		eventErr = events.WarnOnce(ctx, workspace, notice.Target, obj, notice.Reason, notice.Message)
	}
	switch {
	case apierrors.HasStatusCause(eventErr, corev1.NamespaceTerminatingCause):
		return false, nil
	case eventErr != nil && !apierrors.IsForbidden(eventErr): // a quota on Events must not keep the status back
		return false, eventErr
	}
	status := notice.Status(kind, obj, time.Now())
	if status == nil {
		return false, eventErr
	}
	var subresource []string
	if api.HasStatus {
		subresource = []string{"status"}
	}
	if _, err = workspace.ReplaceStatus(ctx, api.Resource, obj, status, subresource...); kube.IsGone(err, obj.GetName()) {
		return false, nil
	}
	return err == nil, errors.Join(err, eventErr)
}
