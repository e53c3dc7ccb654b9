package copies

import (
	"cmp"
	"context"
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
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file brings a copy up to its original's last state before it is deleted. What
// goes with an object can depend on that, and an edit can arrive together with the deletion.

// controllerPatience is how long a controller is given to observe a last state.
const controllerPatience = 10 * time.Second

// lastState returns the copy's original as it is or as it was deleted, or nil if that is unknown.
func (o *object) lastState() *unstructured.Unstructured {
	if o.Paired() {
		return o.Original
	}
	return cmp.Or(o.Resource.Deletions.LastState(o.CopiedUID()), o.sawTerminating())
}

// atLastState returns the input for a plan from the last state. Its Original is nil if that is unknown.
func (o *object) atLastState() planInput {
	last := o.planInput()
	last.Original, last.deleted = o.lastState(), true
	return last
}

// originalStays reports whether the copy is deleted for another reason than its original's deletion.
func (o *object) originalStays() bool { return o.Paired() && !kube.Terminating(o.Original) }

func (o *object) releasedForDeletion() bool {
	return marks.Annotation(o.Copy, marks.Release) == marks.ReleaseDelete
}

// followLastState returns nil once the copy may be deleted.
func (o *object) followLastState(ctx context.Context) error {
	if o.Resource.Kind.ReplicaClaims != nil {
		return o.followRetentionPolicy(ctx)
	}
	last := o.atLastState()
	if last.Original == nil || !o.Resource.LastStateCounts() || o.originalStays() || o.releasedForDeletion() {
		return nil
	}
	if err := o.applyLastState(ctx, last); err != nil {
		return err
	}
	if err := o.awaitVolume(ctx); err != nil {
		return err
	}
	if _, told := kube.StatusOf(o.Copy)["observedGeneration"]; !told {
		return nil
	}
	return o.awaitObserved()
}

func (o *object) applyLastState(ctx context.Context, last planInput) error {
	p := o.pass
	if !o.live.read {
		// The cache may show an earlier state that equals the last.
		if live, err := p.Cluster.Metadata.Find(ctx, o.copyRef()); err != nil || !sameInput(live, o.Copy) {
			return cmp.Or(p.ClusterErr(err), reconcile.ErrCachesBehind)
		}
	}
	body, _, err := o.plan(last)
	if body != nil && !sameInput(body, o.Copy) {
		stored, applyErr := p.Cluster.ApplyOver(ctx, o.Resource.Cluster.Resource, body, o.Copy, marks.FieldManager)
		if err = p.ClusterErr(applyErr); err == nil {
			o.wroteCopy(reconcile.Update)
			o.Copy = stored
		}
	}
	if problem := reconcile.AsProblem(err); problem != nil && (!problem.Passing || problem.Reason == events.Rejected && p.Reported(o.Key)) {
		return o.holdIfAtStake(ctx, problem)
	}
	return err
}

// holdIfAtStake answers a last state that is refused, and that may have had an edit
// which a cluster would have taken. A PVC's data goes whatever its state.
func (o *object) holdIfAtStake(ctx context.Context, refusal error) error {
	if o.Resource.Name == kinds.Claims {
		return nil
	}
	holdsData, err := o.readHoldsData(ctx)
	if err != nil || !holdsData && !o.Resource.Kind.Precious {
		return err
	}
	o.pass.Log.Warn("cannot give a copy its original's last state", append(o.pass.LogKey(), "cause", refusal)...)
	return o.hold(ctx, decide.LastStateRefused)
}

// awaitObserved gives the copy's controller some time to act on its present spec.
func (o *object) awaitObserved() error {
	if observed, _ := fields.Generation(kube.StatusOf(o.Copy)["observedGeneration"]); observed >= marks.GenerationOfSpec(o.Copy, o.Resource.Cluster.HasStatus) {
		return nil
	}
	left := controllerPatience - o.memo.unobserved.elapsed(string(o.Copy.GetUID()))
	if left <= 0 {
		return nil
	}
	o.pass.After(left)
	return reconcile.Waiting("its controller to observe its last state before it is deleted")
}

// followRetentionPolicy writes the policy alone, as the rest of the last state could start pods.
func (o *object) followRetentionPolicy(ctx context.Context) error {
	templates := o.Resource.Kind.ReplicaClaims
	if !templates.MadeBy(o.Copy.Object) {
		return nil
	}
	// Before the write too: only an observed status tells which pods there are.
	if err := o.awaitObserved(); err != nil {
		return err
	}
	policy, deletes := templates.WhenDeleted, o.pvcsGoWithCopy()
	if policy.Deletes(o.Copy.Object) != deletes {
		if _, err := o.pass.Cluster.Replace(ctx, o.Resource.Cluster.Resource, o.Copy, "/"+strings.Join(policy, "/"), policy.Value(deletes)); err != nil {
			return o.pass.ClusterErr(err)
		}
		o.wroteCopy(reconcile.Update)
		o.memo.unobserved = stopwatch{}
		return reconcile.Waiting("its copy to have whenDeleted: " + policy.Value(deletes) + " before it is deleted")
	}
	if deletes {
		return nil
	}
	return o.pass.ClusterErr(o.disownPVCs(ctx))
}

// pvcsGoWithCopy is true only if the last state is known to say so.
func (o *object) pvcsGoWithCopy() bool {
	planner, last := o.config.Planner, o.atLastState()
	if last.Original == nil || o.originalStays() && !o.releasedForDeletion() && !o.pass.DrainDeletesPVCs() {
		return false
	}
	// A plugin has the last word on the policy, and may have had it on the copy's.
	desired, err := planner.render(last)
	if err != nil {
		return o.Resource.Kind.ReplicaClaims.WhenDeleted.Deletes(o.Copy.Object) && update.DeletesClaims(planner.scaleInput(last, last.Original))
	}
	return update.DeletesClaims(planner.scaleInput(last, desired.Copy))
}

// disownPVCs finishes the controller's work, which covers only the PVCs of ready pods.
func (o *object) disownPVCs(ctx context.Context) error {
	p := o.pass
	pvcs, err := reconcile.ListAll(ctx, p.Cluster.Metadata, o.pvcsRef())
	if !o.placement.Moved && p.Cluster.LacksRight(ctx, err, "list", o.pvcsRef()) {
		return nil // an agent that is kept from PVCs leaves them to the controller
	}
	for _, pvc := range pvcs {
		others := slices.DeleteFunc(pvc.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == o.Copy.GetUID() })
		if len(others) == len(pvc.GetOwnerReferences()) {
			continue
		}
		_, err := p.Cluster.PatchMetadata(ctx, o.pvcsRef().Resource, pvc, fields.Map{"ownerReferences": others})
		if err != nil && !kube.IsGone(err, pvc.GetName()) {
			return err
		}
		p.Wrote(reconcile.Update)
	}
	return err
}
