package ordering

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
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
func runDigest(r *view.Reader, id order.ID) string {
	if id.Namespace == "" {
		return id.Digest("")
	}
	if namespace := r.Namespace(id.Namespace); namespace != nil {
		return id.Digest(namespace.GetUID())
	}
	return ""
}

// completed reports whether the last run of a name is known to have ended well.
func (o *Order) completed(r *view.Reader, id order.ID) bool {
	digest := runDigest(r, id)
	o.outcomes.mu.Lock()
	defer o.outcomes.mu.Unlock()
	for _, outcome := range slices.Backward(o.outcomes.unsaved) {
		if outcome.Digest == digest {
			return outcome.Completed
		}
	}
	return slices.Contains(o.env.Monitor.Keeper.Record().CompletedRuns, digest)
}

// NoteEnd notes the outcome of a run whose original or copy is being removed.
func (o *Order) NoteEnd(r *view.Reader, res *view.Resource, key report.Key, run *unstructured.Unstructured) {
	o.noteOutcome(r, idOf(res, key.Namespace, key.Name), o.env.Renderer.Health.Completed(res.Name, res.Kind, run))
}

func (o *Order) noteOutcome(r *view.Reader, id order.ID, completed bool) {
	if digest := runDigest(r, id); digest != "" && (completed || o.completed(r, id)) {
		o.outcomes.mu.Lock()
		defer o.outcomes.mu.Unlock()
		o.outcomes.unsaved = append(o.outcomes.unsaved, record.Outcome{Digest: digest, Completed: completed})
	}
}

// SaveOutcomes is the [heartbeat.Rider] that adds them to each save of the record.
func (o *Order) SaveOutcomes(next *record.Record) (saved func()) {
	o.outcomes.mu.Lock()
	taken := o.outcomes.unsaved
	o.outcomes.mu.Unlock()
	r, err := o.view.Peek()
	if len(taken) == 0 || err != nil {
		return func() {}
	}
	// Ask this before reading the graph, which a list may fill in between.
	mayLackDependants := r.Complete(view.ToStartWave) != nil
	needed := map[string]bool{}
	for _, id := range o.originals.Dependencies() {
		needed[runDigest(r, id)] = true
	}
	next.NoteOutcomes(taken, func(digest string) bool { return mayLackDependants || needed[digest] })
	return func() {
		o.outcomes.mu.Lock()
		defer o.outcomes.mu.Unlock()
		o.outcomes.unsaved = slices.Clone(o.outcomes.unsaved[len(taken):])
	}
}
