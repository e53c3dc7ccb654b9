package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/internal/render"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file removes the finalizers that no engine will get to.

// evictionPatience is how long a deleted Pod waits for the workspace to be told.
const evictionPatience = 10 * time.Second

// freeEvictedPods keeps a node's drain from waiting for a workspace. The record
// then stands in for the Pod's copy as proof that it must not start again.
func (r *runner) freeEvictedPods(ctx context.Context) {
	pods, release := r.cluster.Made(kube.Pods)
	defer release()
	begun := time.Now() // a deletion from before then is as new to the engine
	stuck := func(pod *unstructured.Unstructured) bool {
		return marks.IsCopy(pod, kinds.Pods, r.name) && pod.GetDeletionTimestamp() != nil && marks.HasFinalizer(pod)
	}
	evicted := queue.New(1, func(ctx context.Context, name types.NamespacedName) queue.Result {
		pod := pods.Get(name.Namespace, name.Name)
		if !stuck(pod) {
			return queue.Result{}
		}
		grace := time.Duration(ptr.Deref(pod.GetDeletionGracePeriodSeconds(), 0)) * time.Second
		if wait := evictionPatience - min(time.Since(pod.GetDeletionTimestamp().Add(-grace)), time.Since(begun)); wait > 0 {
			return queue.Result{After: wait}
		}
		err := r.keeper.NoteEnded(ctx, types.UID(marks.Annotation(pod, marks.OriginalUID)))
		if err == nil {
			err = r.config.Cluster.RemoveFinalizer(ctx, kube.Pods, pod, marks.Finalizer)
		}
		return queue.Result{Retry: err != nil}
	})
	defer pods.Subscribe(informer.Handler{Binding: r.name, Object: func(event informer.Event) {
		if stuck(event.New) {
			evicted.Add(types.NamespacedName{Namespace: event.New.GetNamespace(), Name: event.New.GetName()})
		}
	}})()
	evicted.Run(ctx)
}

// retireResources lets go of the copies of resources that the binding last
// reported on and no longer lists. They stay, and can be deleted freely.
func (r *runner) retireResources(ctx context.Context, binding *v1alpha1.WorkspaceBinding) error {
	for _, reported := range binding.Status.Resources {
		if slices.Contains(render.ResourceNames(binding), reported.Name) {
			continue
		}
		err := r.retire(ctx, schema.ParseGroupResource(reported.Name))
		if errors.Is(err, errRefused) {
			r.log.Warn("cannot remove finalizers from a resource that is no longer listed", "resource", reported.Name, "cause", err)
		} else if err != nil {
			return fmt.Errorf("removing finalizers from %s, which is no longer listed: %w", reported.Name, err)
		}
	}
	return nil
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
