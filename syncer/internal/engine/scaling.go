package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file gathers the facts by which update.Scale decides on a copy's replicas.

// autoscalerPeriod is how long Kubernetes' autoscaler takes to overrule a count, by default.
const autoscalerPeriod = 15 * time.Second

// policySpan is the generations of an original that were all seen with one retention policy.
type policySpan struct{ from, to int64 }

func (k *kind) followScalePolicy(event informer.Event) {
	claims := k.traits.ReplicaClaims
	if claims == nil {
		return
	}
	same := event.Old != nil && event.New != nil && event.Old.GetUID() == event.New.GetUID()
	if event.Old != nil && !same && k.cached(k.originalKey(event.Old)).copy == nil {
		k.policySpans.Delete(event.Old.GetUID()) // otherwise the deletion of its copy needs it
	}
	if event.New == nil {
		return
	}
	generation := event.New.GetGeneration()
	span := policySpan{generation, generation}
	if before := k.policySpanOf(event.New); same && before.to >= generation-1 && claims.SamePolicy(event.Old.Object, event.New.Object) {
		span.from = before.from
	}
	k.policySpans.Store(event.New.GetUID(), span)
}

func (k *kind) policySpanOf(original *unstructured.Unstructured) policySpan {
	stored, _ := k.policySpans.Load(original.GetUID())
	span, _ := stored.(policySpan)
	return span
}

// timeNewCount notes when the tenant changed the count of an autoscaled original.
func (o *object) timeNewCount() {
	switch count, noted := update.Count(o.original), marks.Annotation(o.copy, marks.AutoscaledFrom); {
	case noted == "" || noted == count:
		o.memo.newCount, o.memo.newCountAt = "", time.Time{}
	case o.memo.newCount != count:
		o.memo.newCount, o.memo.newCountAt = count, time.Now()
		o.requeueAfter(autoscalerPeriod)
	}
}

func (o *object) scaleInput(desired *unstructured.Unstructured) update.ScaleInput {
	in := update.ScaleInput{
		Kind: o.traits, Original: o.original, Desired: desired, Current: o.copy,
		Autoscaler: slices.ContainsFunc(o.autoscalers.In(o.key.ClusterNamespace), func(autoscaler *unstructured.Unstructured) bool {
			return scaleTarget(autoscaler) == scaled{o.cluster.Kind, o.key.Name}
		}),
		Overruled:   o.memo.newCount != "" && time.Since(o.memo.newCountAt) >= autoscalerPeriod,
		PolicySince: o.original.GetGeneration(),
	}
	if span := o.policySpanOf(o.original); span.to == in.PolicySince {
		in.PolicySince = span.from
	}
	return in
}

// tellOfScaling comes before the write, after which nothing brings the agent back here.
func (o *object) tellOfScaling(ctx context.Context, scaling update.Scaling) {
	if scaling.KeptCount {
		o.warn(ctx, events.ReplicasKept, "the replicas that its autoscaler has left stay until spec.replicas changes, as they may hold data; "+
			"to get the count that it has now, scale to the running count first")
	}
	if scaling.KeptClaims {
		o.warn(ctx, events.ClaimsKept, "replicas are removed, and their PersistentVolumeClaims kept despite whenScaled: Delete, "+
			"as the agent cannot tell that the scale-down was asked for under that policy; delete those that you do not need")
	}
}
