package admin

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// removeOffers deletes what shows the cluster's classes, volumes and nodes. The agent of another
// target then shows its own under those names.
func (u *Unbinding) removeOffers(ctx context.Context, workspace *kube.Client) error {
	target := u.Binding.Spec.SyncTarget
	for _, kind := range offered.Kinds() {
		all := kube.Ref{Resource: kind.Resource, Namespace: kind.Namespace}
		list, err := workspace.Metadata.List(ctx, all, metav1.ListOptions{LabelSelector: marks.Mirror + "=" + target})
		if apierrors.IsNotFound(err) || workspace.LacksRight(ctx, err, "list", all) {
			continue // it was never imported, or this user could not have given the agent the right
		}
		if err != nil {
			return err
		}
		for i := range list.Items {
			shown := &list.Items[i]
			if marks.MirrorTarget(shown) != target {
				continue
			}
			var err error
			if len(shown.GetFinalizers()) > 0 { // no controller in a workspace removes a volume's
				patch := fields.Map{"metadata": fields.Map{"uid": shown.GetUID(), "finalizers": nil}}
				shown, err = workspace.Patch(ctx, kube.RefTo(kind.Resource, shown), types.MergePatchType, patch, metav1.PatchOptions{})
			}
			if err == nil {
				err = workspace.Delete(ctx, kind.Resource, shown, metav1.DeleteOptions{})
			}
			if err != nil && !kube.IsGone(err, list.Items[i].GetName()) {
				return err
			}
		}
	}
	return nil
}
