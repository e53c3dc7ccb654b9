package engine

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file gives originals on kcp the selectors that Kubernetes would generate, by which
// `kubectl logs job/NAME` finds a pod.

// selectorRetry is how often a selector is tried again that the binding may not write.
const selectorRetry = 15 * time.Second

// selectorWriter writes the selectors of one kind.
type selectorWriter struct {
	kind *kind

	mu sync.Mutex
	// refused is an original whose selector the binding may not write. The same holds for
	// the others, so only this one is tried again, at retryAt.
	refused *report.Key
	retryAt time.Time
}

// writeSelectorsFirst has a kind that is not yet started write each selector before its other steps.
func (e *Engine) writeSelectorsFirst(k *kind) {
	if k.traits.Selector == nil || !e.onKCP() {
		return
	}
	writer := &selectorWriter{kind: k}
	k.queue = queue.New(workers, writer.sync)
	e.selectorWriters.Store(k.resource, writer)
}

// sync never keeps an object from syncing for want of its selector.
func (w *selectorWriter) sync(ctx context.Context, key report.Key) queue.Result {
	retry := w.write(ctx, key)
	result := w.kind.syncObject(ctx, key)
	result.Retry = result.Retry || retry.Retry
	if retry.After > 0 && (result.After == 0 || retry.After < result.After) {
		result.After = retry.After
	}
	return result
}

func (w *selectorWriter) write(ctx context.Context, key report.Key) (result queue.Result) {
	k := w.kind
	defer k.contain(ctx, key, &result)
	if !k.wasFounded.Load() || !k.originals.Health().Listed() {
		return queue.Result{} // every key is queued again when that changes
	}
	o := k.cached(key)
	selector := o.dueSelector()
	if selector == nil {
		w.forget(key)
		return queue.Result{}
	}
	if may, wait := w.mayTry(key); !may {
		return queue.Result{After: wait}
	}
	o.memo = k.memos.get(key)
	if wait := o.awaitEcho(); wait > 0 {
		return queue.Result{After: wait}
	}
	_, err := k.Workspace.Replace(ctx, k.workspace.Resource, o.original, "/spec/selector", selector)
	switch {
	case err == nil:
		o.wroteOriginal("selector")
		k.memos.set(key, o.memo)
		w.forget(key)
		return queue.Result{}
	case guards.RefusedByFence(err), k.Workspace.LacksRight(ctx, err, "patch", kube.RefTo(k.workspace.Resource, o.original)):
		w.refuse(key)
		return queue.Result{After: selectorRetry}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		// This concerns only the one object, such as by a policy of the tenant's.
		k.Log.Warn("cannot write a selector", append(keyAttrs(key), "cause", err)...)
		w.forget(key)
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

// mayTry returns, with false, how long the key waits. Zero means until forget queues it.
func (w *selectorWriter) mayTry(key report.Key) (bool, time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refused == nil || *w.refused != key {
		return w.refused == nil, 0
	}
	wait := time.Until(w.retryAt)
	return wait <= 0, wait
}

func (w *selectorWriter) refuse(key report.Key) {
	w.mu.Lock()
	w.refused, w.retryAt = &key, time.Now().Add(selectorRetry)
	w.mu.Unlock()
	w.kind.Changed()
}

// forget lets all originals be tried again, if key is the one that they wait for.
func (w *selectorWriter) forget(key report.Key) {
	w.mu.Lock()
	awaited := w.refused != nil && *w.refused == key
	if awaited {
		w.refused = nil
	}
	w.mu.Unlock()
	if awaited {
		w.kind.requeueAll()
		w.kind.Changed()
	}
}

func (w *selectorWriter) isRefused() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.refused != nil
}

// selectorProblem names the resources whose selectors the binding may not write, or is nil.
func (e *Engine) selectorProblem() *report.Problem {
	var refused []string
	for _, resource := range e.Renderer.Resources {
		if writer, ok := e.selectorWriters.Load(resource); ok && writer.(*selectorWriter).isRefused() {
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
