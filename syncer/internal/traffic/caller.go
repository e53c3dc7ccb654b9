// Package traffic makes the agent a good client. It bounds the requests in flight
// to a server, shares them fairly, and pauses when the server asks for that.
package traffic

import (
	"context"
	"sync"

	"github.com/wsync-dev/wsync/syncer/internal/small"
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
	mu sync.Mutex
	// lines has only those in which somebody is.
	lines small.Map[lineKey, *line]
}

type line struct {
	// head has room for those who may go on.
	head   chan struct{}
	length int
}

// lineKey tells a queue's lines apart: by what they are for, and by lane.
type lineKey struct {
	purpose any
	backlog bool
}

// join waits until fewer than width are at the head of a line. leave may be called more than once.
func (q *Queue) join(ctx context.Context, key lineKey, width int) (leave func(), err error) {
	head := q.resize(key, width, 1)
	select {
	case head <- struct{}{}:
		return sync.OnceFunc(func() {
			<-head
			q.resize(key, width, -1)
		}), nil
	case <-ctx.Done():
		q.resize(key, width, -1)
		return nil, ctx.Err()
	}
}

// resize counts one who joins or leaves a line, and returns its head.
func (q *Queue) resize(key lineKey, width, change int) (head chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines.Get(key)
	if l == nil {
		l = &line{head: make(chan struct{}, width)}
		q.lines.Set(key, l)
	}
	if l.length += change; l.length == 0 {
		q.lines.Delete(key)
	}
	return l.head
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

// IsBacklog reports whether the context's requests give way to those of live work.
func IsBacklog(ctx context.Context) bool { return callerOf(ctx).backlog }

// Unqueued is for requests on which all of a binding's queues depend, so that one
// queue's pause does not hold them up.
func Unqueued(ctx context.Context) context.Context { return ForBinding(ctx, callerOf(ctx).binding) }
