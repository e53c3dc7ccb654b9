package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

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

// retirePatience is how long a connection waits for the first try at retiring. That
// usually spares the status a passing entry.
const retirePatience = 2 * time.Second

// startRetiring lets go of the copies of resources that the binding last reported on
// and no longer lists. They stay, and can be deleted freely. A resource that fails holds
// up no other: it stays in the binding's status, where the next agent finds it too.
func (c *connection) startRetiring(ctx context.Context, tasks *sync.WaitGroup) {
	var pending []v1alpha1.ResourceStatus
	for _, reported := range c.renderer.Binding.Status.Resources {
		if !slices.Contains(render.ResourceNames(c.renderer.Binding), reported.Name) {
			pending = append(pending, retiring(reported.Name, "their removal is under way"))
		}
	}
	if len(pending) == 0 {
		return
	}
	c.update(func(s *connectionState) { s.retiring = pending })
	firstTry, tried := context.WithTimeout(ctx, retirePatience)
	tasks.Go(func() {
		for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
			failing := c.retireAll(ctx, c.current().retiring)
			c.update(func(s *connectionState) { s.retiring = failing })
			tried()
			if len(failing) == 0 || !sleep(ctx, delay) {
				return
			}
		}
	})
	<-firstTry.Done()
}

func retiring(name, why string) v1alpha1.ResourceStatus {
	return v1alpha1.ResourceStatus{Name: name, Error: report.Shorten("it is no longer listed, but its copies may still have finalizers: " + why)}
}

func (r *runner) retireAll(ctx context.Context, pending []v1alpha1.ResourceStatus) (failing []v1alpha1.ResourceStatus) {
	for _, resource := range pending {
		err := r.retire(ctx, schema.ParseGroupResource(resource.Name))
		if errors.Is(err, errRefused) {
			r.log.Warn("cannot remove finalizers from a resource that is no longer listed", "resource", resource.Name, "cause", err)
		} else if err != nil {
			failing = append(failing, retiring(resource.Name, r.config.Cluster.Explain("cluster", err).Error()))
		}
	}
	return failing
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
	var failed, refused error
	for i := range list.Items {
		if err := r.letGo(ctx, all.Resource, &list.Items[i]); errors.Is(err, errRefused) {
			refused = cmp.Or(refused, err)
		} else {
			failed = cmp.Or(failed, err)
		}
	}
	return cmp.Or(failed, refused)
}

func (r *runner) letGo(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object) error {
	cluster := r.config.Cluster
	err := cluster.RemoveFinalizer(ctx, resource, obj, marks.Finalizer)
	if !apierrors.IsForbidden(err) {
		return err
	}
	// Admission shows in no review. It is what refuses again once the server answers one.
	if _, err := cluster.Allowed(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Group: resource.Group, Resource: resource.Resource}); err != nil {
		return err
	}
	if err = cluster.RemoveFinalizer(ctx, resource, obj, marks.Finalizer); apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return err
}
