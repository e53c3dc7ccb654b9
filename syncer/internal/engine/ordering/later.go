package ordering

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// defaultDeletionTimeout is in seconds. The most that a binding may set is well within
// the time for which a deletion stays witnessed.
const defaultDeletionTimeout = 300

func (o *Order) deletionTimeout() time.Duration {
	return time.Duration(ptr.Deref(o.env.Binding.Spec.Order.DeletionTimeoutSeconds, defaultDeletionTimeout)) * time.Second
}

// AwaitLater returns nil once the copies that come after one, and are being deleted too, have
// gone. It never waits for one that stays. due returns the time since it was first called for this deletion.
func (o *Order) AwaitLater(p *reconcile.Pass, pair view.Pair, due func() time.Duration) error {
	res, timeout := pair.Resource, o.deletionTimeout()
	shownByList := !pair.Paired() && !res.Deletions.SeenLive(pair.CopiedUID())
	// This deletion may be from before the start, and so may those of copies that are not listed yet.
	if (pair.Paired() || shownByList) && o.view.Age() < timeout && p.Complete(view.ToOrderDeletions) != nil {
		return reconcile.ErrUnlisted
	}
	id := idOf(res, pair.Key.Namespace, pair.Key.Name)
	// A finished run that depends on others is the link between them and what follows it.
	spent := res.Finished(pair.Copy) && len(o.copies.Place(id).DependsOn) == 0
	if !o.copies.Involves(id) || timeout == 0 || spent || p.Stray(pair.Key) {
		return confirmGraph(p)
	}
	waited := due()
	if shownByList && waited < timeout && p.Fresh().Complete(view.ToOrderUnwitnessed) != nil {
		return reconcile.ErrUnlisted
	}
	return cmp.Or(o.awaitEach(p, pair, o.copies.After(id), waited), confirmGraph(p))
}

func (o *Order) awaitEach(p *reconcile.Pass, pair view.Pair, after []order.ID, due time.Duration) error {
	place, _ := p.PlacementOf(pair)
	moving := pair.Paired() && place.Moved
	var linger error
	for _, later := range after {
		var fate decide.Fate
		p.Await(func() bool {
			fate = o.fateOf(p.Reader, later, moving)
			return fate != decide.Goes
		})
		switch what := fmt.Sprintf("%s, which comes after it, to be deleted first", later); {
		case fate == decide.Goes && due > o.deletionTimeout():
			p.Log.Warn("deleting a copy out of order", append(p.LogKey(), "cause", "gave up waiting for "+what)...)
			return nil
		case fate == decide.Goes:
			return reconcile.Waiting(what)
		case fate == decide.Stays && due < togetherWithin:
			p.After(togetherWithin - due)
			linger = reconcile.Waiting("any deletions that are made together with its own")
		}
	}
	return linger
}

// fateOf says what becomes of a copy. To one that is moving to another target, those
// in a namespace that is about to move are going too.
func (o *Order) fateOf(r *view.Reader, id order.ID, moving bool) decide.Fate {
	res, err := r.ResourceOf(id.Kind)
	var pair view.Pair
	if res != nil {
		pair, err = r.Pair(res, r.KeyOf(res.Name, id.Namespace, id.Name))
	}
	switch {
	case err != nil && !view.IsStandIn(err):
		return decide.Goes // wait for it while that is unknown
	case pair.Copy == nil:
		return decide.Settled
	}
	place, err := r.PlacementOf(pair)
	kept := err != nil || place.Selected && (!moving || place.Role != placement.Leaving)
	namespaceStays := id.Namespace == "" || !kube.GoneOrTerminating(r.OriginalNamespace(pair.Key))
	return decide.Later{
		Wanted:  pair.Paired() && !kube.Terminating(pair.Original) && kept && namespaceStays,
		Held:    decide.Reason(marks.Label(pair.Copy, marks.Held)),
		Release: decide.Release(marks.Annotation(pair.Copy, marks.Release)),
		Stuck:   kube.Terminating(pair.Copy) && time.Since(pair.Copy.GetDeletionTimestamp().Time) > o.deletionTimeout(),
	}.Fate()
}

// DeletionPolicy returns the policy with which to delete a copy, given the tenant's. One
// that has a place in the order stays until its pods are gone, as only then may what it needs go too.
func (o *Order) DeletionPolicy(pair view.Pair, tenants *metav1.DeletionPropagation) *metav1.DeletionPropagation {
	if tenants != nil || pair.Resource.Kind.Pod == nil || pair.Resource.Finished(pair.Copy) || o.deletionTimeout() == 0 || o.place(pair.Copy, pair.Key.Namespace).Empty() {
		return tenants
	}
	return new(metav1.DeletePropagationForeground)
}
