package engine

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file lets a run count as complete after it has been pruned. The record
// says so, and is saved with the heartbeat that precedes the removal of a run's copy.

// outcomes are those that the record does not have yet, oldest first.
type outcomes struct {
	mu      sync.Mutex
	unsaved []record.Outcome
}

// runDigest returns "" if the run's namespace is gone, and its outcome with it.
func (e *Engine) runDigest(id order.ID) string {
	if id.Namespace == "" {
		return id.Digest("")
	}
	if namespace := e.namespaces.Get("", id.Namespace); namespace != nil {
		return id.Digest(namespace.GetUID())
	}
	return ""
}

// completed reports whether the last run of a name is known to have ended well.
func (e *Engine) completed(id order.ID) bool {
	digest, o := e.runDigest(id), &e.ordering.outcomes
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, outcome := range slices.Backward(o.unsaved) {
		if outcome.Digest == digest {
			return outcome.Completed
		}
	}
	return slices.Contains(e.Monitor.Keeper.Record().CompletedRuns, digest)
}

// noteEnd notes the outcome of a run whose original or copy is being removed.
func (k *kind) noteEnd(key report.Key, run *unstructured.Unstructured) {
	k.noteOutcome(k.orderID(key.Namespace, key.Name), k.Renderer.Health.Completed(k.resource, k.traits, run))
}

func (e *Engine) noteOutcome(id order.ID, completed bool) {
	if digest, o := e.runDigest(id), &e.ordering.outcomes; digest != "" && (completed || e.completed(id)) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.unsaved = append(o.unsaved, record.Outcome{Digest: digest, Completed: completed})
	}
}

// saveOutcomes rides on each save of the record.
func (e *Engine) saveOutcomes(r *record.Record) (saved func()) {
	o := &e.ordering.outcomes
	o.mu.Lock()
	taken := o.unsaved
	o.mu.Unlock()
	if len(taken) == 0 {
		return func() {}
	}
	needed := map[string]bool{}
	for _, id := range e.ordering.originals.Dependencies() {
		needed[e.runDigest(id)] = true
	}
	_, unsure := e.unheard()
	r.NoteOutcomes(taken, func(digest string) bool { return unsure || needed[digest] })
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.unsaved = slices.Clone(o.unsaved[len(taken):])
	}
}
