package podtokens

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Revoke deletes the bound Secrets of a target whose binding is out of service. The agent's own rights suffice.
func Revoke(ctx context.Context, workspace *kube.Client, target string) error {
	all := kube.Ref{Resource: kube.Secrets}
	list, err := workspace.Metadata.List(ctx, all, metav1.ListOptions{LabelSelector: marks.Target + "=" + target})
	if workspace.LacksRight(ctx, err, "list", all) {
		return nil // such an agent makes none
	}
	if err != nil {
		return err
	}
	for i := range list.Items {
		if secret := &list.Items[i]; Account(secret, target) != "" {
			if err := workspace.Delete(ctx, kube.Secrets, secret, metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, secret.GetName()) {
				return err
			}
		}
	}
	return nil
}
