package podtokens

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// ErrMayNotList means that nothing was revoked. There is something to revoke only if the binding once listed Secrets.
var ErrMayNotList = errors.New("the workspace's Secrets may not be listed; if the binding ever synced them, pods' tokens from then stay valid until the SyncTarget is deleted")

// Revoke deletes the bound Secrets of a target whose binding is out of service. The agent's own rights suffice.
func Revoke(ctx context.Context, workspace *kube.Client, target string) error {
	all := kube.Ref{Resource: kube.Secrets}
	bound, err := workspace.Metadata.Select(ctx, all, metav1.ListOptions{LabelSelector: marks.Target + "=" + target}, func(secret *unstructured.Unstructured) bool {
		return Account(secret, target) != ""
	})
	if workspace.LacksRight(ctx, err, "list", all) {
		return ErrMayNotList
	}
	if err != nil {
		return err
	}
	for _, secret := range bound {
		if err := workspace.Delete(ctx, kube.Secrets, secret, metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, secret.GetName()) {
			return err
		}
	}
	return nil
}
