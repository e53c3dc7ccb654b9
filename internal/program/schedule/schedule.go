// Package schedule lets a simulator decide when the agent's goroutines run, so that a
// seed fixes the order. Outside the simulator the Scheduler is nil, and does nothing.
//
// Code that the simulator runs keeps three rules:
//
//   - A goroutine that has just started or woken yields before it touches shared state.
//     Requests, cache reads, queues and this package's functions all yield.
//   - A mutex that is held across a yield is taken with Lock or RLock.
//   - Where the order of a map or a random number has an effect, it comes from Range or Jitter.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Simulator runs the goroutines of one process one at a time, and answers its requests.
type Simulator interface {
	http.RoundTripper
	// Yield returns when it is the caller's turn. The words name the step in the trace.
	Yield(action, subject string)
	// Acquire yields until tryLock succeeds. It reports false if the process has been
	// killed, and its goroutines are left to Go.
	Acquire(tryLock func() bool) bool
	// Jitter returns a duration in [0, limit).
	Jitter(limit time.Duration) time.Duration
}

// Scheduler is a Simulator or, if nil, Go's own scheduler.
type Scheduler struct{ simulator Simulator }

type contextKey struct{}

// With returns a context under which the agent is run by a simulator.
func With(ctx context.Context, simulator Simulator) context.Context {
	return context.WithValue(ctx, contextKey{}, &Scheduler{simulator})
}

// From returns the context's scheduler. Code without a context has kube.Client's.
func From(ctx context.Context) *Scheduler {
	s, _ := ctx.Value(contextKey{}).(*Scheduler)
	return s
}

// Yield lets other goroutines run first.
func (s *Scheduler) Yield(action, subject string) {
	if s != nil {
		s.simulator.Yield(action, subject)
	}
}

// Lock locks mu. Virtual time stands still while a goroutine waits in mu.Lock.
func (s *Scheduler) Lock(mu interface {
	sync.Locker
	TryLock() bool
}) {
	if s == nil || !s.simulator.Acquire(mu.TryLock) {
		mu.Lock()
	}
}

// RLock locks mu for reading.
func (s *Scheduler) RLock(mu *sync.RWMutex) {
	if s == nil || !s.simulator.Acquire(mu.TryRLock) {
		mu.RLock()
	}
}

// Jitter returns a random duration in [0, limit).
func (s *Scheduler) Jitter(limit time.Duration) time.Duration {
	if s == nil {
		return rand.N(limit)
	}
	return s.simulator.Jitter(limit)
}

// Transport returns the simulator's network, or else the given one.
func (s *Scheduler) Transport(network http.RoundTripper) http.RoundTripper {
	if s == nil {
		return network
	}
	return s.simulator
}

// Route has config use the simulator's network, if there is one.
func (s *Scheduler) Route(config *rest.Config) {
	if s != nil {
		config.Transport, config.TLSClientConfig = s.simulator, rest.TLSClientConfig{}
	}
}

// Woke follows a select that has ctx.Done among its cases, and reports whether ctx is
// still live. Go chooses at random between cases that are ready; this answer does not vary.
func Woke(ctx context.Context, name string) bool {
	From(ctx).Yield("wake", name)
	return ctx.Err() == nil
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, name string, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return Woke(ctx, name)
}

// Range is maps.All. In the simulator it goes by the keys as they print, and skips those
// that are deleted on the way.
func Range[K comparable, V any](s *Scheduler, m map[K]V) iter.Seq2[K, V] {
	if s == nil || len(m) < 2 {
		return maps.All(m)
	}
	type named struct {
		name string
		key  K
	}
	keys := make([]named, 0, len(m))
	for key := range m {
		name, isString := any(key).(string)
		if !isString {
			name = fmt.Sprint(key)
		}
		keys = append(keys, named{name, key})
	}
	slices.SortFunc(keys, func(a, b named) int { return cmp.Compare(a.name, b.name) })
	return func(yield func(K, V) bool) {
		for _, k := range keys {
			if value, ok := m[k.key]; ok && !yield(k.key, value) {
				return
			}
		}
	}
}
