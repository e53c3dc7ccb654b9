package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file brings a copy up to its original's last state before it is deleted. What
// goes with an object can depend on that, and an edit can arrive together with the deletion.

// controllerPatience is how long a controller is given to observe a last state.
const controllerPatience = 10 * time.Second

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
	if o.traits.ReplicaClaims != nil {
		return o.followRetentionPolicy(ctx)
	}
	last := o.atLastState()
	if last == nil || !o.lastStateCounts() || o.paired() && !going(o.original) || o.releasedForDeletion() {
		return nil
	}
	if err := o.applyLastState(ctx, last); err != nil {
		return err
	}
	if err := o.awaitVolume(ctx); err != nil {
		return err
	}
	if _, told := statusOf(o.copy)["observedGeneration"]; !told {
		return nil
	}
	return o.awaitObserved()
}

// atLastState returns the object with its last state as the original, or nil.
func (o *object) atLastState() *object {
	last := *o
	last.original, last.deleted = o.lastState(), true
	if last.original == nil {
		return nil
	}
	return &last
}

func (o *object) releasedForDeletion() bool {
	return marks.Annotation(o.copy, marks.Release) == marks.ReleaseDelete
}

func (o *object) applyLastState(ctx context.Context, last *object) error {
	if !o.live {
		// The cache may show an earlier state that equals the last.
		if live, err := o.Cluster.Client.Metadata.Find(ctx, o.copyRef()); err != nil || marks.Annotation(live, marks.Hashes) != marks.Annotation(o.copy, marks.Hashes) {
			return cmp.Or(o.inCluster(err), waiting("the caches to catch up"))
		}
	}
	body, err := last.plan()
	if body != nil && marks.Annotation(body, marks.Hashes) != marks.Annotation(o.copy, marks.Hashes) {
		var stored *unstructured.Unstructured
		stored, err = o.Cluster.Client.ApplyOver(ctx, o.cluster.Resource, body, o.copy, marks.FieldManager)
		if err = o.inCluster(err); err == nil {
			o.wroteCopy("update")
			o.copy = stored
		}
	}
	p := new(problem)
	if !errors.As(err, &p) || p.Passing && (p.Reason != events.Rejected || !o.ledger.Shows(o.key)) {
		return err
	}
	return o.holdIfAtStake(ctx, p)
}

// holdIfAtStake answers a last state that is refused, and that may have had an edit
// which a cluster would have taken. A claim's data goes whatever its state.
func (o *object) holdIfAtStake(ctx context.Context, refusal error) error {
	if o.resource == kinds.Claims {
		return nil
	}
	holdsData, err := o.readHoldsData(ctx)
	if err != nil || !holdsData && !o.traits.Precious {
		return err
	}
	o.Log.Warn("cannot give a copy its original's last state", append(keyAttrs(o.key), "cause", refusal)...)
	return o.hold(ctx, o.cluster.Resource, o.key, o.copy, decide.LastStateRefused, "")
}

// awaitObserved gives the copy's controller some time to act on its present spec.
func (o *object) awaitObserved() error {
	if observed, _ := fields.Generation(statusOf(o.copy)["observedGeneration"]); observed >= marks.GenerationOfSpec(o.copy, o.cluster.HasStatus) {
		return nil
	}
	if o.memo.unobservedCopy != o.copy.GetUID() {
		o.memo.unobservedCopy, o.memo.unobservedSince = o.copy.GetUID(), time.Now()
		o.requeueAfter(controllerPatience)
	}
	if time.Since(o.memo.unobservedSince) >= controllerPatience {
		return nil
	}
	return waiting("its controller to observe its last state before it is deleted")
}

// followRetentionPolicy writes the policy alone, as the rest of the last state could start pods.
func (o *object) followRetentionPolicy(ctx context.Context) error {
	if !o.traits.ReplicaClaims.MadeBy(o.copy.Object) {
		return nil
	}
	// Before the write too: only an observed status tells which pods there are.
	if err := o.awaitObserved(); err != nil {
		return err
	}
	policy, deletes := o.traits.ReplicaClaims.WhenDeleted, o.claimsGoWithCopy()
	if policy.Deletes(o.copy.Object) != deletes {
		if _, err := o.Cluster.Client.Replace(ctx, o.cluster.Resource, o.copy, "/"+strings.Join(policy, "/"), policy.Value(deletes)); err != nil {
			return o.inCluster(err)
		}
		o.wroteCopy("update")
		o.memo.unobservedCopy = ""
		return waiting("its copy to have whenDeleted: " + policy.Value(deletes) + " before it is deleted")
	}
	if deletes {
		return nil
	}
	return o.inCluster(o.disownClaims(ctx))
}

// claimsGoWithCopy is true only if the last state is known to say so.
func (o *object) claimsGoWithCopy() bool {
	last := o.atLastState()
	if last == nil || o.paired() && !going(o.original) && !o.releasedForDeletion() && !o.claimsGo() {
		return false
	}
	// A plugin has the last word on the policy, and may have had it on the copy's.
	desired, err := last.render()
	if err != nil {
		return o.traits.ReplicaClaims.WhenDeleted.Deletes(o.copy.Object) && update.DeletesClaims(last.scaleInput(last.original))
	}
	return update.DeletesClaims(last.scaleInput(desired.Copy))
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
