package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/events"
	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
)

// This file brings a copy up to its original's last state before it is deleted. What
// goes with an object can depend on that, and an edit can arrive together with the deletion.

// operatorPatience is how long an operator is given to observe a last state.
const operatorPatience = 10 * time.Second

// lastStateCounts reports whether the content of an object can decide what goes with it.
func (k *kind) lastStateCounts() bool {
	return k.traits.Precious || !kinds.BuiltIn(k.resource) && k.traits.Run == nil
}

// lastState returns the copy's original as it is or as it was deleted, or nil if that is unknown.
func (o *object) lastState() *unstructured.Unstructured {
	if o.paired() {
		return o.original
	}
	return o.gone.lastState(o.copiedUID())
}

// followLastState returns nil once the copy may be deleted.
func (o *object) followLastState(ctx context.Context) error {
	switch {
	case o.traits.ReplicaClaims != nil:
		return o.followRetentionPolicy(ctx)
	case o.lastStateCounts() && (!o.paired() || going(o.original)):
		return o.applyLastState(ctx)
	}
	return nil
}

// atLastState returns the object with its last state as the original, or nil.
func (o *object) atLastState() *object {
	last := *o
	if last.original, last.deleted = o.lastState(), true; last.original == nil {
		return nil
	}
	return &last
}

// applyLastState goes on without a state that the binding or the cluster refuses: on a
// plain cluster, that edit would not have been made.
func (o *object) applyLastState(ctx context.Context) error {
	last := o.atLastState()
	if last == nil {
		return nil
	}
	if body, _ := last.plan(); body != nil && marks.Annotation(body, marks.Hashes) != marks.Annotation(o.copy, marks.Hashes) {
		stored, err := o.Cluster.Client.ApplyOver(ctx, o.cluster.Resource, body, o.copy, marks.FieldManager)
		if err = o.inCluster(err); err == nil {
			o.wroteCopy("update")
			o.copy = stored
		} else if p := new(problem); !errors.As(err, &p) || p.Reason != events.Rejected || p.Passing && !o.ledger.Shows(o.key) {
			return err
		}
	}
	observed, told := fields.Generation(statusOf(o.copy)["observedGeneration"])
	if !told || observed >= marks.GenerationOfSpec(o.copy, o.cluster.HasStatus) {
		return nil
	}
	if o.memo.unobservedCopy != o.copy.GetUID() {
		o.memo.unobservedCopy, o.memo.unobservedSince = o.copy.GetUID(), time.Now()
	}
	if time.Since(o.memo.unobservedSince) > operatorPatience {
		return nil
	}
	return waiting("its controller to observe its last state before it is deleted")
}

// followRetentionPolicy writes the policy alone, as the rest of the last state could start pods.
func (o *object) followRetentionPolicy(ctx context.Context) error {
	if !o.traits.ReplicaClaims.MadeBy(o.copy.Object) {
		return nil
	}
	policy, deletes := o.traits.ReplicaClaims.WhenDeleted, o.claimsGoWithCopy()
	unobserved := waiting("its controller to observe whenDeleted: " + policy.Value(deletes) + " before it is deleted")
	if policy.Deletes(o.copy.Object) != deletes {
		if _, err := o.Cluster.Client.Replace(ctx, o.cluster.Resource, o.copy, "/"+strings.Join(policy, "/"), policy.Value(deletes)); err != nil {
			return o.inCluster(err)
		}
		o.wroteCopy("update")
		return unobserved
	}
	if fields.Int(statusOf(o.copy), "observedGeneration") < o.copy.GetGeneration() {
		return unobserved
	}
	if deletes {
		return nil
	}
	return o.inCluster(o.disownClaims(ctx))
}

// claimsGoWithCopy is true only if the last state is known to say so.
func (o *object) claimsGoWithCopy() bool {
	last, policy := o.atLastState(), o.traits.ReplicaClaims.WhenDeleted
	released := decide.Release(marks.Annotation(o.copy, marks.Release)) == decide.ReleaseDelete
	if last == nil || o.paired() && !going(o.original) && !released && !o.claimsGo() {
		return false
	}
	desired, err := last.render()
	if err != nil {
		return policy.Deletes(last.original.Object) && policy.Deletes(o.copy.Object)
	}
	return policy.Deletes(desired.Copy.Object) // a plugin has the last word
}

// disownClaims finishes the controller's work, which covers only the claims of ready pods.
func (o *object) disownClaims(ctx context.Context) error {
	claims, err := o.listClaims(ctx)
	if !o.duty().moved && o.Cluster.Client.LacksRight(ctx, err, "list", o.claimsRef()) {
		return nil // an agent that is kept from PVCs leaves them to the controller
	}
	for _, claim := range claims {
		owners := slices.DeleteFunc(claim.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == o.copy.GetUID() })
		if len(owners) == len(claim.GetOwnerReferences()) {
			continue
		}
		_, err := o.Cluster.Client.PatchMetadata(ctx, o.claimsRef().Resource, claim, fields.Map{"ownerReferences": owners})
		if err != nil && !kube.IsGone(err, claim.GetName()) {
			return err
		}
		o.wrote(o.key, "update")
	}
	return err
}
