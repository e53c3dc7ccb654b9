package events

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// WarnOnce is Warn, but does not renew an Event that is still there with the same message.
func WarnOnce(ctx context.Context, workspace *kube.Client, target string, original *unstructured.Unstructured, reason, message string) error {
	ref := Ref(original, target, reason)
	switch stored, err := workspace.Get(ctx, ref); {
	case err != nil && !kube.IsGone(err, ref.Name):
		return err
	case err == nil && fields.String(stored.Object, "message") == message:
		return nil
	}
	return Warn(ctx, workspace, target, original, reason, message)
}
