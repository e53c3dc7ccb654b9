package copies

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// sync brings the copy in step with the original, or else the original in step with
// the copy. A spec that cannot go down does not keep status from going up.
func (o *object) sync(ctx context.Context) (reconcile.Result, error) {
	body, scaling, downErr := o.plan(o.planInput())
	if body != nil {
		var changed bool
		if changed, downErr = o.apply(ctx, body, scaling); changed {
			return reconcile.Pending, nil
		}
	}
	o.refusal = refusalIn(downErr)
	if !o.Paired() {
		return reconcile.Pending, cmp.Or(downErr, o.showRefusal(ctx))
	}
	specCurrent := downErr == nil
	switch {
	case o.Resource.Finished(o.Copy) && body == nil:
		downErr, o.refusal = nil, nil // it has no more need of its ServiceAccount or its tokens
	case downErr == nil:
		downErr = cmp.Or(o.showShared(ctx, scaling), o.config.Tokens.Await(o.pass, o.Copy))
	default:
		downErr = cmp.Or(o.confineCopy(ctx), downErr)
	}
	if changed, err := o.pass.CarryGates(ctx, o.Resource, o.Original, o.Copy); changed || err != nil {
		return reconcile.Pending, cmp.Or(downErr, err)
	}
	if err := cmp.Or(downErr, o.takeRun(ctx), o.carryUp(ctx, specCurrent), o.replaceFinalizer(ctx)); err != nil {
		return reconcile.Pending, err
	}
	return reconcile.Synced, nil
}

func (o *object) planInput() planInput {
	return planInput{Pair: o.Pair, reader: o.pass.Reader, follows: o.followsAutoscaler()}
}

// plan returns what to apply, or nil if that would change nothing.
func (o *object) plan(in planInput) (*unstructured.Unstructured, update.Scaling, error) {
	body, scaling, err := o.config.Planner.plan(in)
	if body != nil && o.memo.futileApply == applyDigest(body, o.Copy) {
		body = nil
	}
	return body, scaling, err
}

func applyDigest(body, current *unstructured.Unstructured) string {
	return marks.Annotation(body, marks.Hashes) + "@" + kube.VersionOf(current)
}

// apply writes the copy once what it needs is there, and reports whether that changed anything.
func (o *object) apply(ctx context.Context, body *unstructured.Unstructured, scaling update.Scaling) (changed bool, err error) {
	if o.Copy == nil {
		if err := o.pass.RoomForCopy(); err != nil {
			return false, err
		}
	}
	startsRun := o.Copy == nil && o.Resource.Kind.Run != nil
	if startsRun {
		if err := o.mayStart(ctx); err != nil {
			return false, err
		}
	}
	repairs := o.Paired() && sameInput(body, o.Copy) && overridden(o.Pair) == nil
	if repairs {
		if err := o.awaitTurn(ctx, body); err != nil {
			return false, err
		}
	}
	if err := o.awaitNeeds(ctx, body); err != nil {
		return false, err
	}
	o.tellOfScaling(ctx, scaling)
	o.tellOfWarnings(ctx, body)
	if startsRun {
		if err := o.awaitWebhook(ctx); err != nil {
			return false, err
		}
		defer o.config.Placer.BeginStart(ctx)()
		if err := o.mayStart(ctx); err != nil {
			return false, err
		}
		if err := o.takeRun(ctx); err != nil {
			return false, err
		}
	}
	stored, err := o.pass.Cluster.WithoutManagedFields().ApplyOver(ctx, o.Resource.Cluster.Resource, body, o.Copy, marks.FieldManager)
	if err != nil {
		return false, o.answerRefusal(ctx, body, err)
	}
	if kube.VersionOf(stored) == kube.VersionOf(o.Copy) {
		o.memo.futileApply = applyDigest(body, stored)
		return false, nil
	}
	o.memo.futileApply = ""
	if repairs {
		o.memo.repairs.note()
	}
	if o.Copy == nil {
		o.wroteCopy(reconcile.Create)
	} else {
		o.wroteCopy(reconcile.Update)
	}
	return true, nil
}

// awaitNeeds returns nil once the cluster has all that must precede body.
func (o *object) awaitNeeds(ctx context.Context, body *unstructured.Unstructured) error {
	if err := o.config.Namespaces.Await(o.pass); err != nil {
		return err
	}
	exempt := o.exemptFromOrder(body)
	if !exempt {
		if err := o.config.Order.AwaitEarlier(ctx, o.pass, o.Pair); err != nil {
			return err
		}
	}
	if err := o.config.Tokens.Await(o.pass, body); err != nil {
		return err
	}
	var checks reconcile.Checks
	starts := startsPods(o.Pair, body)
	if starts {
		if err := o.awaitReferences(ctx, body, &checks); err != nil {
			return err
		}
	}
	if !exempt && (starts || o.Copy == nil) {
		if err := o.config.Order.AwaitLimits(o.pass, o.Pair, &checks); err != nil {
			return err
		}
	}
	return checks.Run(ctx, o.pass) // last, as it takes requests each time
}

// exemptFromOrder reports whether a write starts nothing new: it adopts the copy, undoes an
// edit to it, suspends it for a drain, or steers a run that is under way, perhaps to cancel it.
func (o *object) exemptFromOrder(body *unstructured.Unstructured) bool {
	return o.Copy != nil && (!o.Paired() || suspended(o.pass.Reader, o.Pair) || o.Resource.Started(o.Copy) || sameInput(body, o.Copy))
}
