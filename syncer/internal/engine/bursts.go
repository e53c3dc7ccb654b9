package engine

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file feeds the bursts for which reconcilers defer their lesser work.

// noteRollout takes a change of a copy, or a tenant's change of an original.
func (r *resource) noteRollout(event informer.Event) {
	if r.Kind.Pod != nil && !event.Backlog {
		behind := r.copies.Behind()
		r.engine.env.Rollouts.NoteChange(behind)
		r.engine.env.RolloutsAndMirrors.NoteChange(behind)
	}
}

// noteInWorkspace leaves out statuses. They are the agent's own writes, and those that it had deferred would begin another burst.
func (r *resource) noteInWorkspace(event informer.Event) {
	switch {
	case r.Kind.Pod == nil || event.Backlog:
	case marks.IsMirror(event.Object()):
		r.engine.env.RolloutsAndMirrors.NoteChange(r.mirrors.Behind())
	case !sameSpec(event):
		r.noteRollout(event)
	}
}

// staysDeferred reports whether a change in the cluster needs no pass, as that would only defer its key again.
func (r *resource) staysDeferred(key report.Key, event informer.Event, canWait func(kind kinds.Kind, earlier, now *unstructured.Unstructured) bool) bool {
	return r.engine.env.Rollouts.IsDeferred(key) && sameSpec(event) &&
		maps.Equal(event.Old.GetLabels(), event.New.GetLabels()) && canWait(r.Kind, event.Old, event.New)
}

func sameSpec(event informer.Event) bool {
	return event.Old != nil && event.New != nil && event.Old.GetUID() == event.New.GetUID() && event.Old.GetGeneration() == event.New.GetGeneration()
}

// resume queues a key that was deferred.
func (e *Engine) resume(key report.Key) {
	switch r := e.resource(key.Resource); {
	case r == nil:
	case key.Mirror:
		key.Mirror = false
		r.mirrors.AddBacklog(key)
	default:
		r.copies.Add(key)
	}
}
