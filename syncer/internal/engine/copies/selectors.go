package copies

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file gives originals on kcp the selectors that Kubernetes would generate, by which
// `kubectl logs job/NAME` finds a pod.

// selectorRetry is how often a selector is tried again that the binding may not write.
const selectorRetry = 15 * time.Second

// writeSelector never fails: no object is kept from syncing for want of its selector.
func (o *object) writeSelector(ctx context.Context, refusal *selectorRefusal) {
	p := o.pass
	if o.Resource.Kind.Selector == nil || !p.OnKCP() {
		return
	}
	selector := o.dueSelector()
	if selector == nil {
		refusal.end(p)
		return
	}
	if !p.Await(func() bool { return refusal.mayTry(p) }) {
		return
	}
	ref := o.Resource.WorkspaceRef(o.Key)
	stored, err := p.Workspace.Replace(ctx, ref.Resource, o.Original, "/spec/selector", selector)
	switch {
	case err == nil:
		o.replaceOriginal(reconcile.WriteSelector, stored)
		refusal.end(p)
	case guards.RefusedByFence(err), p.Workspace.LacksRight(ctx, err, "patch", ref):
		refusal.note(p)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		// This concerns only the one object, such as by a policy of the tenant's.
		p.Log.Warn("cannot write a selector", append(p.LogKey(), "cause", err)...)
		refusal.end(p)
		p.Retry()
	default:
		p.Retry()
	}
}

// dueSelector returns the selector that this target should give the original, or nil.
func (o *object) dueSelector() fields.Map {
	if !o.placement.Selected || kube.GoneOrTerminating(o.Original) || fields.Object(o.Original.Object, "spec") == nil {
		return nil
	}
	selector := o.Resource.Kind.Selector(o.Original)
	if len(selector) == 0 || reflect.DeepEqual(selector, fields.Object(o.Original.Object, "spec", "selector")) {
		return nil
	}
	return selector
}

// SelectorsRefused reports whether the binding may not write the resource's selectors.
func (r *Reconciler) SelectorsRefused() bool { return r.selectors.probe.Load() != nil }

// selectorRefusal notes that the binding may not write a resource's selectors. That holds
// for all originals, so only one is tried again.
type selectorRefusal struct {
	// probe is nil unless there is such a refusal.
	probe atomic.Pointer[selectorProbe]
	ended view.Feed
}

type selectorProbe struct {
	key     report.Key
	retryAt time.Time
}

func (s *selectorRefusal) mayTry(p *reconcile.Pass) bool {
	p.Subscribe(&s.ended, "", "")
	probe := s.probe.Load()
	if probe == nil || probe.key != p.Key {
		return probe == nil
	}
	left := time.Until(probe.retryAt)
	p.After(left)
	return left <= 0
}

func (s *selectorRefusal) note(p *reconcile.Pass) {
	s.probe.Store(&selectorProbe{p.Key, time.Now().Add(selectorRetry)})
	p.After(selectorRetry)
	p.Changed()
}

// end lets all originals be tried again, if the pass's is the one that they wait for.
func (s *selectorRefusal) end(p *reconcile.Pass) {
	if probe := s.probe.Load(); probe != nil && probe.key == p.Key && s.probe.CompareAndSwap(probe, nil) {
		s.ended.Publish("", "")
		p.Changed()
	}
}
