package admin

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// removeMirrors deletes no source: the binding is out of service by now. So nothing would end a grace period.
func (u *Unbinding) removeMirrors(ctx context.Context, workspace *kube.Client) error {
	survey, err := apis.Look(ctx, workspace)
	if err != nil {
		return err
	}
	target := u.Binding.Spec.SyncTarget
	for _, name := range render.ResourceNames(u.Binding) {
		versions, err := survey.Versions(ctx, schema.ParseGroupResource(name))
		if err != nil {
			return err
		}
		if len(versions) == 0 || !versions[0].Watchable() {
			continue
		}
		resource := versions[0].Resource
		list, err := workspace.Metadata.List(ctx, kube.Ref{Resource: resource}, metav1.ListOptions{LabelSelector: marks.Mirror + "=" + target})
		if workspace == u.asAgent.client && workspace.LacksRight(ctx, err, "list", kube.Ref{Resource: resource}) {
			continue // so the agent has made none
		}
		if err != nil {
			return err
		}
		for i := range list.Items {
			if mirror := &list.Items[i]; marks.MirrorTarget(mirror) == target {
				if err := workspace.Delete(ctx, resource, mirror, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}); err != nil && !kube.IsGone(err, mirror.GetName()) {
					return err
				}
			}
		}
	}
	return nil
}

func (u *Unbinding) removeCopyStatuses(ctx context.Context, workspace *kube.Client) error {
	list, err := workspace.Metadata.List(ctx, kube.Ref{Resource: v1alpha1.CopyStatuses}, metav1.ListOptions{LabelSelector: marks.Target + "=" + u.Binding.Spec.SyncTarget})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for i := range list.Items {
		if err := workspace.Delete(ctx, v1alpha1.CopyStatuses, &list.Items[i], metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, list.Items[i].GetName()) {
			return err
		}
	}
	return nil
}
