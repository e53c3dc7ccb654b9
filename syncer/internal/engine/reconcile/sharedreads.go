package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/small"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
)

// longestReadDelay bounds how long a read waits for the previous read with its query, which may be slow or stalled.
const longestReadDelay = 25 * time.Millisecond

// query asks for a collection, or for one object's metadata.
type query struct {
	ref    kube.Ref
	isList bool
	// backlog keeps live work from sharing a request that gives way to others.
	backlog bool
}

// answer may go to several passes: do not edit its objects.
type answer struct {
	object *unstructured.Unstructured
	items  []*unstructured.Unstructured
	err    error
}

func (q query) send(ctx context.Context, workspace *kube.Client) (a answer) {
	if q.isList {
		a.items, a.err = ListAll(ctx, workspace, q.ref)
	} else {
		a.object, a.err = workspace.Metadata.Find(ctx, q.ref)
	}
	return a
}

// sharedReads lets passes with the same query share a request, as the workloads of a namespace mostly check the same
// objects. Nobody joins a request that has been sent: its answer may lack what the tenant has written since.
// It is for one runner, whose passes end together, and pause together after a 429. The zero value is ready.
type sharedReads struct {
	mu sync.Mutex
	// newest has each query's latest read, until that is answered.
	newest small.Map[query, *sharedRead]
}

type sharedRead struct {
	sent     bool // guarded by sharedReads.mu
	answered chan struct{}
	answer   answer
}

// get sends a query at once, unless the same is in flight. All who ask meanwhile share the next request. A nil s shares nothing.
func (s *sharedReads) get(ctx context.Context, workspace *kube.Client, q query) answer {
	if s == nil {
		return q.send(ctx, workspace)
	}
	q.backlog = traffic.IsBacklog(ctx)
	read, inFlight, isNew := s.join(q)
	if !isNew {
		<-read.answered
		schedule.From(ctx).Yield("wake", q.ref.String())
		return read.answer
	}
	if inFlight != nil {
		select {
		case <-inFlight.answered:
		case <-time.After(longestReadDelay):
		}
		schedule.From(ctx).Yield("wake", q.ref.String())
	}
	s.markSent(read)
	read.answer = q.send(ctx, workspace)
	s.finish(q, read)
	return read.answer
}

// join returns a read that has not been sent. If that is new, the caller must send it; inFlight is then the one before it, or nil.
func (s *sharedReads) join(q query) (read, inFlight *sharedRead, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newest := s.newest.Get(q)
	if newest != nil && !newest.sent {
		return newest, nil, false
	}
	read = &sharedRead{answered: make(chan struct{})}
	s.newest.Set(q, read)
	return read, newest, true
}

func (s *sharedReads) markSent(read *sharedRead) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read.sent = true
}

func (s *sharedReads) finish(q query, read *sharedRead) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest.Get(q) == read {
		s.newest.Delete(q)
	}
	close(read.answered)
}
