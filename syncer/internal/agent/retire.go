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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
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
	tried := make(chan struct{}, len(pending))
	for _, resource := range pending {
		tasks.Go(func() {
			firstTry := sync.OnceFunc(func() { tried <- struct{}{} })
			for retries := newBackoff(); ; {
				done := c.tryRetiring(ctx, resource.Name)
				firstTry()
				if done || !schedule.Sleep(ctx, resource.Name, retries.Step()) {
					return
				}
			}
		})
	}
	defer schedule.From(ctx).Yield("wake", "connection")
	patience := time.After(retirePatience)
	for range pending {
		select {
		case <-tried:
		case <-patience:
			return
		}
	}
}

func retiring(name, why string) v1alpha1.ResourceStatus {
	return v1alpha1.ResourceStatus{Name: name, Error: report.Shorten("it is no longer listed, but its copies may still have finalizers: " + why)}
}

// tryRetiring keeps the resource's entry in the status up to date.
func (c *connection) tryRetiring(ctx context.Context, name string) (done bool) {
	note := func(err error) {
		c.update(func(s *connectionState) {
			s.retiring = slices.Clone(s.retiring) // readers have the old one
			i := slices.IndexFunc(s.retiring, func(r v1alpha1.ResourceStatus) bool { return r.Name == name })
			if err == nil {
				s.retiring = slices.Delete(s.retiring, i, i+1)
			} else {
				s.retiring[i] = retiring(name, c.config.Cluster.Explain("cluster", err).Error())
			}
		})
	}
	err := c.retire(ctx, schema.ParseGroupResource(name), note)
	if errors.Is(err, errRefused) {
		c.log.Warn("cannot remove finalizers from a resource that is no longer listed", "resource", name, "cause", err)
		err = nil
	}
	note(err)
	return err == nil
}

// errRefused marks a 403 that will last. The resource then leaves the status, and is not tried again.
var errRefused = errors.New("the cluster refuses")

// retire tries every copy. As that is slow when requests time out, it tells of the first failure at once.
func (r *runner) retire(ctx context.Context, resource schema.GroupResource, tell func(error)) error {
	// Not the survey that the bindings share, which an API that hangs would keep locked.
	survey, err := apis.LookStrictly(ctx, r.config.Cluster)
	if err != nil {
		return err
	}
	versions, err := survey.Versions(ctx, resource)
	if err != nil || len(versions) == 0 || !versions[0].Watchable() {
		return err
	}
	cluster, all := r.config.Cluster, kube.Ref{Resource: versions[0].Resource}
	marked, err := cluster.Metadata.Select(ctx, all, metav1.ListOptions{LabelSelector: marks.Selector(r.name)}, func(obj *unstructured.Unstructured) bool {
		return marks.HasFinalizer(obj) || marks.Annotation(obj, marks.Finalizer) != ""
	})
	if cluster.LacksRight(ctx, err, "list", all) {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	if err != nil {
		return err
	}
	var failed, refused error
	for _, obj := range marked {
		switch err := r.letGo(ctx, all.Resource, obj); {
		case errors.Is(err, errRefused):
			refused = cmp.Or(refused, err)
		case err != nil:
			failed = cmp.Or(failed, err)
			tell(failed)
			if !schedule.Sleep(ctx, resource.String(), firstRetry) { // spares a server that is in trouble
				return failed
			}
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
