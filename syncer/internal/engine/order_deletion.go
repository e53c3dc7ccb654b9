package engine

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
)

const (
	// togetherWithin is how far apart deletions may be and still count as made
	// together. `kubectl delete -f` sends them one by one, often the lowest first.
	togetherWithin = 2500 * time.Millisecond
	// defaultDeletionTimeout is in seconds. The most that a binding may set is well
	// within witnessTTL.
	defaultDeletionTimeout = 300
)

func (e *Engine) deletionTimeout() time.Duration {
	return time.Duration(ptr.Deref(e.binding.Spec.Order.DeletionTimeoutSeconds, defaultDeletionTimeout)) * time.Second
}

// awaitLater keeps a copy from being deleted until those that come after it, and
// are being deleted too, have gone. It never waits for one that stays.
func (o *object) awaitLater() error {
	id := o.orderID(o.key.Namespace, o.key.Name)
	if (o.paired() || o.releasedForDeletion()) && time.Since(o.createdAt) < o.deletionTimeout() && !o.copiesListed() {
		return waiting("the first list of every resource") // it may have what comes later
	}
	// A finished run that depends on others is the link between them and what follows it.
	spent := o.finished(o.copy) && len(o.ordering.copies.Place(id).DependsOn) == 0
	if !o.ordering.copies.Involves(id) || o.deletionTimeout() == 0 || spent || o.stray(o.key) {
		return nil
	}
	moving := o.paired() && o.duty().moved
	if o.memo.dueCopy != o.copy.GetUID() {
		o.memo.dueCopy, o.memo.dueSince = o.copy.GetUID(), time.Now()
		o.requeueAfter(togetherWithin)
	}
	waited := time.Since(o.memo.dueSince)
	var linger error
	for _, later := range o.ordering.copies.After(id) {
		k := o.kindNamed(later.Kind)
		if k == nil {
			continue
		}
		key := o.Engine.key(k.resource, later.Namespace, later.Name)
		var fate decide.Fate
		err := o.await(key, fmt.Sprintf("%s, which comes after it, to be deleted first", later), func() bool {
			fate = k.cached(key).fate(moving)
			return fate != decide.Goes
		})
		switch {
		case err != nil && waited > o.deletionTimeout():
			o.Log.Warn("deleting a copy out of order", append(keyAttrs(o.key), "cause", "gave up "+err.Error())...)
			return nil
		case err != nil:
			return err
		case fate == decide.Stays && waited < togetherWithin:
			linger = waiting("any deletions that are made together with its own")
		}
	}
	return linger
}

// copiesListed reports whether every resource that works has been listed, and has its copies in the graph.
func (e *Engine) copiesListed() bool {
	all := e.kinds()
	return len(all) == len(e.Renderer.Resources) && !slices.ContainsFunc(all, func(k *kind) bool {
		return (!k.listed() || !k.hearing.copies.Load()) && k.trouble() == nil || k.mayYetBeDiscovered(time.Time{})
	})
}

// fate says what becomes of a copy. To one that is moving to another target, those
// in a namespace that is about to move are going too.
func (o *object) fate(moving bool) decide.Fate {
	if o.copy == nil {
		return decide.Settled
	}
	d := o.duty()
	kept := !d.known || d.selected && (!moving || d.Role != placement.Leaving)
	deleted := o.copy.GetDeletionTimestamp()
	return decide.Later{
		Wanted:  o.paired() && !going(o.original) && kept && (o.key.Namespace == "" || !going(o.originalNamespace(o.key))),
		Held:    decide.Reason(marks.Label(o.copy, marks.Held)),
		Release: decide.Release(marks.Annotation(o.copy, marks.Release)),
		Stuck:   deleted != nil && time.Since(deleted.Time) > o.deletionTimeout(),
	}.Fate()
}

// orderlyPolicy keeps a deleted copy that has a place in the order until its pods
// are gone, as only then may what it needs go too.
func (o *object) orderlyPolicy(policy *metav1.DeletionPropagation) *metav1.DeletionPropagation {
	if policy != nil || o.traits.Pod == nil || o.finished(o.copy) || o.deletionTimeout() == 0 || o.place(o.copy, o.key.Namespace).Empty() {
		return policy
	}
	return new(metav1.DeletePropagationForeground)
}
