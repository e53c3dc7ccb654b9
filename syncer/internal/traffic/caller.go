// Package traffic makes the agent a good client. It bounds the requests in flight
// to a server, shares them fairly, and pauses when the server asks for that.
package traffic

import (
	"context"
	"sync"
)

// caller is whom a request is for. Its context says so.
type caller struct {
	binding string
	// queue is nil for the work that has none, such as lists and heartbeats.
	queue   *Queue
	backlog bool
}

// Queue stands for one work queue. Its address is its identity.
type Queue struct {
	lines sync.Map // a lineKey to a channel with room for those who may go on
}

// lineKey tells a queue's lines apart: by what they are for, and by lane.
type lineKey struct {
	purpose any
	backlog bool
}

// join waits until fewer than width are at the head of a line. leave may be called more than once.
func (q *Queue) join(ctx context.Context, key lineKey, width int) (leave func(), err error) {
	stored, ok := q.lines.Load(key)
	if !ok {
		stored, _ = q.lines.LoadOrStore(key, make(chan struct{}, width))
	}
	head, _ := stored.(chan struct{})
	select {
	case head <- struct{}{}:
		return sync.OnceFunc(func() { <-head }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

// ForBinding counts the requests that are made with the result as a binding's.
func ForBinding(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{binding: name})
}

// Contexts returns the contexts for the queue's live work, and for its backlog,
// whose requests give way to those of live work.
func (q *Queue) Contexts(ctx context.Context) (live, backlog context.Context) {
	binding := callerOf(ctx).binding
	return context.WithValue(ctx, callerKey{}, caller{binding, q, false}), context.WithValue(ctx, callerKey{}, caller{binding, q, true})
}

// Unqueued is for requests on which all of a binding's queues depend, so that one
// queue's pause does not hold them up.
func Unqueued(ctx context.Context) context.Context { return ForBinding(ctx, callerOf(ctx).binding) }
