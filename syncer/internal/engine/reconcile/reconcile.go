// Package reconcile runs reconcilers. A reconciler takes one step for one key in each
// pass, and says what came of it. The runner then reports that, and runs the key again:
//
//   - when anything changes that the pass has read;
//   - after an error, with a growing delay, but for a [view.UnknownError], which waits in silence;
//   - after it has loaded an object that the pass found cached as a stand-in;
//   - after a write, so that a lost watch event strands nothing;
//   - when the pass has asked for that, by [Pass.After] or [Pass.Retry].
package reconcile

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Result is what a pass has found. With an error, it counts for nothing.
type Result int

const (
	// Pending leaves the key's report as it is: the pass has taken a step, or waits to take one.
	Pending Result = iota
	// Synced counts the key as in step.
	Synced
	// Done takes the key off the report.
	Done
	// Gone is Done for a key that has no objects. The runner keeps nothing of it.
	Gone
)

// lookAgain is how long after a write a key runs again, if the write's event has not come.
const lookAgain = 30 * time.Second

// Config sets up a Runner for keys of type K.
type Config[K comparable] struct {
	// Workers is how many keys are in flight.
	Workers int
	// ReportKey returns the key under which a K is reported.
	ReportKey func(K) report.Key
	Reconcile func(context.Context, *Pass, K) (Result, error)
	// Routed is set if the engine queues a key for each change of its own objects, its
	// namespace and the targets. Otherwise those reads subscribe like any other.
	Routed bool
	// Urgent has keys that a subscription wakes go ahead of the backlog.
	Urgent bool
	// Size is optional. It returns the bytes of a key's objects, of which only so many are worked on at once.
	Size func(K) int64
	// Timed has passes count in the metrics of duration and latency.
	Timed bool
}

// Runner is one reconciler's queue.
type Runner[K comparable] struct {
	*queue.Queue[K]
	env    *Env
	config Config[K]

	// kept has only the keys that have subscriptions, or a write on its way to the caches.
	kept  Memory[K, kept]
	reads sharedReads
}

// kept is what lasts from one pass of a key to the next.
type kept struct {
	subscriber *view.Subscriber
	echo       *echo
}

// NewRunner makes a runner. It works once it is run.
func NewRunner[K comparable](env *Env, config Config[K]) *Runner[K] {
	r := &Runner[K]{env: env, config: config}
	r.Queue = queue.New(config.Workers, r.work)
	return r
}

// Run works until ctx ends, and returns when the passes under way have.
func (r *Runner[K]) Run(ctx context.Context) {
	r.Queue.Run(ctx)
	r.unsubscribe()
}

// Start is Run without a goroutine of its own. The caller must call wait, which returns when Run would.
func (r *Runner[K]) Start(ctx context.Context) (wait func()) {
	waitForQueue := r.Queue.Start(ctx)
	return func() {
		waitForQueue()
		r.unsubscribe()
	}
}

func (r *Runner[K]) unsubscribe() {
	for _, k := range r.kept.Clear().All() {
		if k.subscriber != nil {
			k.subscriber.Cancel()
		}
	}
}

// Enqueue adds a key to the backlog, or ahead of it.
func (r *Runner[K]) Enqueue(key K, backlog bool) {
	if backlog {
		r.AddBacklog(key)
	} else {
		r.Add(key)
	}
}

func (r *Runner[K]) work(ctx context.Context, key K) queue.Result {
	if r.config.Size != nil {
		defer r.env.view.Budget().Work(ctx, r.config.Size(key))()
	}
	last := r.kept.Set(key, kept{})
	if last.subscriber != nil {
		last.subscriber.Cancel()
	}
	subscriber := view.NewSubscriber(func(urgent bool) { r.Enqueue(key, !urgent && !r.config.Urgent) })
	p := &Pass{Env: r.env, Key: r.config.ReportKey(key), subscriber: subscriber, echo: last.echo, reads: &r.reads}
	begun := time.Now()
	result, err := r.pass(ctx, p, key)
	if r.config.Timed && !p.cachesBehind && result != Gone && view.AsUnknown(err) == nil {
		r.env.Metrics.Took(time.Since(begun))
		if p.echo != nil {
			r.env.Metrics.Synced(r.Age(key))
		}
	}
	err = p.load(ctx, err)
	if p.wrote {
		p.After(lookAgain)
	}
	if result != Pending || err != nil {
		p.endUnusedProbes()
	}
	switch {
	case view.AsUnknown(err) != nil:
	case err != nil:
		p.fail(ctx, err)
	case result == Synced:
		r.env.Ledger.Synced(p.Key)
	case result == Done:
		r.env.Ledger.Forget(p.Key)
	case result == Gone:
		r.env.Ledger.Forget(p.Key)
		subscriber.Cancel()
		p.echo = nil
	}
	if subscriber.Len() == 0 {
		subscriber = nil
	}
	r.kept.Set(key, kept{subscriber, p.echo})
	return p.next
}

// pass turns a panic over one key into that key's problem.
func (r *Runner[K]) pass(ctx context.Context, p *Pass, key K) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.Log.Error("panicked", append(p.LogKey(), "cause", cause, "stack", string(debug.Stack()))...)
			p.Subject, err = nil, errors.New("the agent has a bug that this object brings out; its log has more")
		}
	}()
	var routed report.Key
	if r.config.Routed {
		routed = p.Key
		routed.Mirror = false
	}
	if p.Reader, err = r.env.view.Begin(routed, p.subscriber); err != nil {
		return Pending, err
	}
	return r.config.Reconcile(ctx, p, key)
}
