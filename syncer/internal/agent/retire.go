package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/internal/render"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// retireResources lets go of the copies of those reported resources that the binding no
// longer lists. They stay, and can be deleted freely. A resource that fails holds up no
// other: it stays in the binding's status, where the next agent finds it too.
func (c *connection) retireResources(ctx context.Context, reported []v1alpha1.ResourceStatus) {
	var failing []v1alpha1.ResourceStatus
	for _, resource := range reported {
		if slices.Contains(render.ResourceNames(c.renderer.Binding), resource.Name) {
			continue
		}
		err := c.retire(ctx, schema.ParseGroupResource(resource.Name))
		if errors.Is(err, errRefused) {
			c.log.Warn("cannot remove finalizers from a resource that is no longer listed", "resource", resource.Name, "cause", err)
		} else if err != nil {
			failing = append(failing, v1alpha1.ResourceStatus{
				Name: resource.Name, Error: report.Shorten("it is no longer listed, but its copies may still have finalizers: " + err.Error()),
			})
		}
	}
	c.update(func(s *connectionState) { s.retiring = failing })
}

func (c *connection) keepRetiring(ctx context.Context) {
	for delay := firstRetry; len(c.current().retiring) > 0 && sleep(ctx, delay); delay = min(2*delay, lastRetry) {
		c.retireResources(ctx, c.current().retiring)
	}
}

// errRefused marks a 403 that will last. The resource then leaves the status, and is not tried again.
var errRefused = errors.New("the cluster refuses")

func (r *runner) retire(ctx context.Context, resource schema.GroupResource) error {
	versions, err := r.cluster.Versions(ctx, resource)
	if err != nil || len(versions) == 0 || !versions[0].Watchable() {
		return err
	}
	cluster, all := r.config.Cluster, kube.Ref{Resource: versions[0].Resource}
	list, err := cluster.Metadata.List(ctx, all, metav1.ListOptions{LabelSelector: marks.Selector(r.name)})
	if cluster.LacksRight(ctx, err, "list", all) {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	if err != nil {
		return err
	}
	for i := range list.Items {
		remove := func() error { return cluster.RemoveFinalizer(ctx, all.Resource, &list.Items[i], marks.Finalizer) }
		err := remove()
		if apierrors.IsForbidden(err) {
			// Admission shows in no review. It is what refuses again once the server answers one.
			if _, err := cluster.Allowed(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Group: resource.Group, Resource: resource.Resource}); err != nil {
				return err
			}
			if err = remove(); apierrors.IsForbidden(err) {
				return fmt.Errorf("%w: %w", errRefused, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
