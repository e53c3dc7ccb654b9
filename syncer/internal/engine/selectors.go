package engine

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file gives originals on kcp the selectors that Kubernetes would generate, by which
// `kubectl logs job/NAME` finds a pod.

// selectorRetry is how often a selector is tried again that the binding may not write.
const selectorRetry = 15 * time.Second

// selectorRefusal notes that the binding may not write a kind's selectors. That holds for
// all originals, so only one is tried again.
type selectorRefusal struct {
	mu      sync.Mutex
	key     *report.Key
	retryAt time.Time
}

// writeSelector says when to try again. No object is kept from syncing for want of its selector.
func (o *object) writeSelector(ctx context.Context) queue.Result {
	if o.traits.Selector == nil || !o.onKCP() {
		return queue.Result{}
	}
	selector := o.dueSelector()
	if selector == nil {
		o.endSelectorRefusal()
		return queue.Result{}
	}
	if may, wait := o.selectorRefusal.mayTry(o.key); !may {
		return queue.Result{After: wait}
	}
	stored, err := o.Workspace.Replace(ctx, o.workspace.Resource, o.original, "/spec/selector", selector)
	switch {
	case err == nil:
		o.wroteOriginal("selector")
		o.original = stored
		o.endSelectorRefusal()
		return queue.Result{}
	case guards.RefusedByFence(err), o.Workspace.LacksRight(ctx, err, "patch", kube.RefTo(o.workspace.Resource, o.original)):
		o.selectorRefusal.note(o.key)
		o.Changed()
		return queue.Result{After: selectorRetry}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		// This concerns only the one object, such as by a policy of the tenant's.
		o.Log.Warn("cannot write a selector", append(keyAttrs(o.key), "cause", err)...)
		o.endSelectorRefusal()
	}
	return queue.Result{Retry: true}
}

// dueSelector returns the selector that this target should give the original, or nil.
func (o *object) dueSelector() fields.Map {
	if going(o.original) || fields.Object(o.original.Object, "spec") == nil {
		return nil
	}
	selector := o.traits.Selector(o.original)
	if len(selector) == 0 || reflect.DeepEqual(selector, fields.Object(o.original.Object, "spec", "selector")) {
		return nil
	}
	if duty := o.duty(); !duty.known || !duty.selected {
		return nil
	}
	return selector
}

// endSelectorRefusal lets all originals be tried again, if this is the one that they wait for.
func (o *object) endSelectorRefusal() {
	if o.selectorRefusal.end(o.key) {
		o.requeueAll()
		o.Changed()
	}
}

// mayTry returns, with false, how long the key waits. Zero means until the refusal ends.
func (r *selectorRefusal) mayTry(key report.Key) (bool, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.key == nil || *r.key != key {
		return r.key == nil, 0
	}
	wait := time.Until(r.retryAt)
	return wait <= 0, wait
}

func (r *selectorRefusal) note(key report.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.key, r.retryAt = &key, time.Now().Add(selectorRetry)
}

func (r *selectorRefusal) end(key report.Key) (ended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ended = r.key != nil && *r.key == key
	if ended {
		r.key = nil
	}
	return ended
}

func (r *selectorRefusal) stands() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.key != nil
}

// selectorProblem names the resources whose selectors the binding may not write, or is nil.
func (e *Engine) selectorProblem() *report.Problem {
	var refused []string
	for _, resource := range e.Renderer.Resources {
		if k := e.kind(resource); k != nil && k.selectorRefusal.stands() {
			refused = append(refused, resource.String())
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return &report.Problem{Reason: "BindNeeded", Message: fmt.Sprintf(
		"the agent may not write the selectors of %s, by which `kubectl logs` and `exec` find their pods: run `wsync bind` again, and renew any provider's copy of the admission policy %s",
		strings.Join(refused, ", "), guards.WriteFence)}
}
