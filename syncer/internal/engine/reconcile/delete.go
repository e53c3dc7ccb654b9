package reconcile

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// GracePeriodOf returns that of an object that is terminating, or else zero. obj may be nil.
func GracePeriodOf(obj *unstructured.Unstructured) int64 {
	if obj == nil {
		return 0
	}
	return ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)
}

// Hastens reports whether a deletion with a grace period, which may be nil, would shorten the one that obj is in.
func Hastens(gracePeriod *int64, obj *unstructured.Unstructured) bool {
	return gracePeriod != nil && *gracePeriod < GracePeriodOf(obj)
}

// DeleteInWorkspace deletes obj. A workspace has no kubelet, so only another call with zero ends a grace period.
func (e *Env) DeleteInWorkspace(ctx context.Context, res *view.Resource, obj *unstructured.Unstructured, gracePeriod int64) error {
	err := e.Workspace.Delete(ctx, res.Workspace.Resource, obj, metav1.DeleteOptions{GracePeriodSeconds: &gracePeriod})
	if kube.IsGone(err, obj.GetName()) {
		return nil
	}
	return e.WorkspaceErr(err)
}

// DeleteOwn deletes one of the agent's own objects in the cluster.
func (e *Env) DeleteOwn(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured) error {
	err := e.Cluster.Delete(ctx, resource, obj, metav1.DeleteOptions{})
	if kube.IsGone(err, obj.GetName()) {
		return nil
	}
	return e.ClusterErr(err)
}

// DeleteLike removes obj from the cluster in the way that last, its counterpart, left the
// workspace. last may be nil. A plain workspace grants an eviction by its own view of a
// PodDisruptionBudget, so the cluster must be asked too.
func (e *Env) DeleteLike(ctx context.Context, res *view.Resource, obj, last *unstructured.Unstructured, policy *metav1.DeletionPropagation) error {
	remove, evicted := e.Cluster.Delete, res.Evicted(last) && !kube.Terminating(obj)
	if evicted {
		remove = e.Cluster.Evict
	}
	err := remove(ctx, res.Cluster.Resource, obj, metav1.DeleteOptions{PropagationPolicy: policy, GracePeriodSeconds: res.GracePeriod(last)})
	if err == nil || kube.IsGone(err, obj.GetName()) {
		return nil
	}
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return evictionRefused(cause.Message)
	}
	if evicted && strings.Contains(err.Error(), "more than one PodDisruptionBudget") {
		return evictionRefused(err.Error()) // a 500 without a reason
	}
	if evicted && apierrors.IsForbidden(err) {
		right := authorizationv1.ResourceAttributes{Verb: "create", Resource: res.Name.Resource, Subresource: "eviction", Namespace: obj.GetNamespace()}
		if allowed, reviewErr := e.Cluster.Allowed(ctx, right); reviewErr == nil && !allowed {
			return evictionRefused("the agent may not create pods/eviction; the chart grants that")
		}
	}
	return e.ClusterErr(err)
}

func evictionRefused(why string) error {
	return Lasting(events.EvictionRefused, "the pod keeps running, as the cluster refuses its eviction: "+why)
}
