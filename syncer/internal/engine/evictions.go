package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file carries evictions down. A plain workspace grants them by its own view of a
// PodDisruptionBudget, and then deletes the Pod.

// evictionTime is how long an eviction that the workspace has granted counts as under way.
const evictionTime = 30 * time.Second

func (k *kind) wasEvicted(obj *unstructured.Unstructured) bool {
	return obj != nil && k.traits.Evicted != nil && k.traits.Evicted(obj.Object)
}

// deleteLike removes obj from the cluster in the way that last, its counterpart, left
// the workspace. last may be nil.
func (k *kind) deleteLike(ctx context.Context, obj, last *unstructured.Unstructured, policy *metav1.DeletionPropagation) error {
	client, evicted := k.Cluster.Client, k.wasEvicted(last)
	remove := client.Delete
	if evicted {
		remove = client.Evict
	}
	err := remove(ctx, k.cluster.Resource, obj, metav1.DeleteOptions{PropagationPolicy: policy})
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
		right := authorizationv1.ResourceAttributes{Verb: "create", Resource: k.resource.Resource, Subresource: "eviction", Namespace: obj.GetNamespace()}
		if allowed, reviewErr := client.Allowed(ctx, right); reviewErr == nil && !allowed {
			return evictionRefused("the agent may not create pods/eviction; the chart grants that")
		}
	}
	return k.inCluster(err)
}

func evictionRefused(why string) error {
	return &problem{Problem: report.Problem{Reason: events.EvictionRefused, Message: "the pod keeps running, as the cluster refuses its eviction: " + why}}
}

// awaitEvictions keeps a budget's status from going up while the workspace has counted
// an eviction that the cluster has not. That would grant the same disruption again.
func (o *object) awaitEvictions(ctx context.Context) error {
	if o.traits.Evictions == nil {
		return nil
	}
	counted, recent := o.traits.Evictions(o.copy.Object), false
	for name, at := range o.traits.Evictions(o.original.Object) {
		if _, known := counted[name]; known || time.Since(at).Abs() > evictionTime {
			continue
		}
		pod, err := o.Cluster.Client.Metadata.Find(ctx, kube.Ref{Resource: kube.Pods, Namespace: o.key.ClusterNamespace, Name: name})
		if err != nil {
			return o.inCluster(err)
		}
		if !going(pod) && !pod.GetCreationTimestamp().After(at) {
			return waiting(fmt.Sprintf("the eviction of pod %q to reach the cluster", name))
		}
		recent = true
	}
	if !recent {
		return nil
	}
	// After the pods: the cluster counts an eviction before it deletes the pod.
	live, err := o.Cluster.Client.Metadata.Find(ctx, o.copyRef())
	if err == nil && versionOf(live) != versionOf(o.copy) {
		return waiting("the caches to catch up")
	}
	return o.inCluster(err)
}
