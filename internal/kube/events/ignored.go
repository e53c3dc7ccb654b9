package events

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
)

// The reasons of Events about writes that a workspace accepts, and that have no effect in the cluster.
const (
	// ReadOnly is for a change to what shows the cluster's classes, volumes or nodes.
	ReadOnly = "ReadOnly"
	// Unlisted is for an object whose resource the binding does not list.
	Unlisted = "ResourceNotListed"
)

// WarnUnlisted says that a target does not sync an object's resource. It does not renew an Event that is still there.
func WarnUnlisted(ctx context.Context, workspace *kube.Client, target string, resource schema.GroupResource, obj *unstructured.Unstructured) error {
	ref := Ref(obj, target, Unlisted)
	if _, err := workspace.Get(ctx, ref); !kube.IsGone(err, ref.Name) {
		return err
	}
	return Warn(ctx, workspace, target, obj, Unlisted, fmt.Sprintf(
		"it has no effect on target %q, whose binding does not list %s; the cluster's admin can add that with `wsync bind --resources %[2]s`", target, resource))
}
