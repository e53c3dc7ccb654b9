package engine

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// echoTimeout is how long a cache is given to show the engine's own write.
const echoTimeout = time.Second

func versionOf(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	return obj.GetResourceVersion()
}

// syncObject takes one step for one key.
func (k *kind) syncObject(ctx context.Context, key report.Key) (result queue.Result) {
	defer k.contain(ctx, key, &result)
	if !k.wasFounded.Load() || !k.originals.Health().Listed() {
		return queue.Result{} // every key is queued again when that changes
	}
	begun := time.Now()
	k.waits.clear(key)
	o := k.cached(key)
	if o.original == nil && o.copy == nil {
		k.memos.set(key, memo{})
		k.ledger.Forget(key)
		o.endSelectorRefusal()
		return queue.Result{}
	}
	o.memo = k.memos.get(key)
	if wait := o.awaitEcho(); wait > 0 {
		return queue.Result{After: wait}
	}
	selectorResult := o.writeSelector(ctx)
	result, err := o.step(ctx)
	k.memos.set(key, o.memo)
	k.Metrics.Took(time.Since(begun))
	if !o.memo.staleUntil.IsZero() { // it has written
		k.Metrics.Synced(k.queue.Age(key))
	}
	if err != nil {
		result = k.fail(ctx, key, o.original, err)
	}
	return result.Or(selectorResult)
}

// awaitEcho returns how long to wait for a cache that is known to be behind.
// Every write has a precondition, so this only saves requests that would fail.
func (o *object) awaitEcho() time.Duration {
	m := &o.memo
	if !going(o.copy) && m.deletedCopy == o.copy.GetUID() || m.staleOriginal != nil && *m.staleOriginal == versionOf(o.original) || m.staleCopy != nil && *m.staleCopy == versionOf(o.copy) {
		if wait := time.Until(m.staleUntil); wait > 0 {
			return wait
		}
	}
	m.staleOriginal, m.staleCopy, m.deletedCopy, m.staleUntil = nil, nil, "", time.Time{}
	return 0
}

func (o *object) wroteCopy(action string) {
	o.memo.staleCopy, o.memo.staleUntil = new(versionOf(o.copy)), time.Now().Add(echoTimeout)
	o.wrote(o.key, action)
}

func (o *object) wroteOriginal(action string) {
	o.memo.staleOriginal, o.memo.staleUntil = new(versionOf(o.original)), time.Now().Add(echoTimeout)
	o.wrote(o.key, action)
}

// requeueAfter has the object looked at again, whatever this pass comes to.
func (o *object) requeueAfter(delay time.Duration) {
	queue, key := o.queue, o.key
	time.AfterFunc(delay, func() { queue.Add(key) })
}

func (o *object) step(ctx context.Context) (queue.Result, error) {
	duty := o.duty()
	switch {
	case !duty.known && o.original != nil:
		return queue.Result{}, nil // its namespace has yet to reach the cache, or to be claimed
	case !o.copyKnown:
		if err := o.trouble(); err != nil && duty.selected {
			return queue.Result{}, &problem{Problem: report.Problem{Reason: events.Unavailable, Message: o.resource.String() + ": " + err.Error(), Passing: true}}
		}
		return queue.Result{}, nil
	}
	if err := o.dropCopyStatus(ctx); err != nil {
		return queue.Result{}, err
	}
	decision := decide.Next(o.facts(duty))
	if decision.Step == decide.ReadLive {
		if err := o.readLive(ctx); err != nil {
			return queue.Result{}, err
		}
		// Another target may have taken the run since, or the namespace have moved.
		if now := o.duty(); now.selected != duty.selected || now.moved != duty.moved {
			return queue.Result{Retry: true}, nil
		}
		decision = decide.Next(o.facts(duty))
	}
	if decision.Step == decide.AwaitCensus {
		return queue.Result{After: censusMaxAge}, nil
	}
	return queue.Result{}, o.take(ctx, decision)
}

func (o *object) take(ctx context.Context, decision decide.Decision) error {
	switch decision.Step {
	case decide.Ignore:
		o.ledger.Forget(o.key)
		return nil
	case decide.Rest:
		o.ledger.Synced(o.key)
		return nil
	case decide.AwaitRemoval:
		return waiting("an earlier copy to finish terminating in the cluster")
	case decide.Sync:
		return o.sync(ctx)
	case decide.WriteStatus:
		return o.storeStatus(ctx, o.pendingStatus(false))
	case decide.FailRun:
		if o.occupant != nil {
			return o.meetOccupant(ctx, o.occupant) // it may be running still
		}
		return o.failRun(ctx)
	case decide.DeleteCopy:
		return o.deleteCopy(ctx)
	case decide.DeleteOriginal:
		return o.deleteOriginal(ctx)
	case decide.RemoveFinalizer:
		return o.removeFinalizer(ctx)
	case decide.Hold:
		o.gone.forget(o.copiedUID())
		return o.hold(ctx, o.cluster.Resource, o.key, o.copy, decision.Reason, "")
	case decide.ClearHold:
		return o.clearHold(ctx, o.cluster.Resource, o.key, o.copy)
	}
	return fmt.Errorf("cannot take the step %s", decision.Step)
}
