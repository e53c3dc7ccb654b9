// Package queue is a work queue that costs nothing while idle: it has no
// goroutines until there is work. The agent has one for each resource of each
// binding, so that none waits for another, and client-go's queues would keep
// thousands of goroutines parked for that.
package queue

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/small"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 30 * time.Second
	// liveRetries is for how many failures a live key stays ahead of the backlog. They
	// take three seconds, enough for a new namespace or token.
	liveRetries = 6
)

// Result says when a key is wanted again. The zero value means on its next Add.
type Result struct {
	// Retry asks for a delay that doubles with each Retry in a row.
	Retry bool
	// After asks for a fixed delay. With Retry, the shorter one counts.
	After time.Duration
	// Live has the key go ahead of the backlog once After is over. It does not count with Retry, or keys that keep failing would starve the backlog.
	Live bool
}

// Or returns the result that asks for the key as soon as either does.
func (r Result) Or(other Result) Result {
	if other.After > 0 && (r.After <= 0 || other.After < r.After) {
		r.After = other.After
	}
	r.Retry, r.Live = r.Retry || other.Retry, r.Live || other.Live
	return r
}

// lane is where a key waits. The highest is served first. The slow ones have the keys that [Queue.TryBeginSlow] has put off.
type lane int

const (
	none lane = iota
	slowBacklog
	backlog
	slowLive
	live
)

func (l lane) isLive() bool { return l >= slowLive }
func (l lane) isSlow() bool { return l == slowBacklog || l == slowLive }

func (l lane) slow() lane {
	if l.isLive() {
		return slowLive
	}
	return slowBacklog
}

type entry struct {
	waiting lane
	running bool
	// While it is running, slow is set if it counts among the slowWorkers, and putOff if there was no room for that.
	slow, putOff bool
	failures     int
	// backoff is nil unless the last try failed.
	backoff *wait.Backoff
	timer   *time.Timer
	// retry is the least lane for it, while it is being tried again.
	retry lane
	// addedAt is when the oldest change that is not dealt with came, and nextAt when
	// the first came while it was running.
	addedAt, nextAt time.Time
}

// Queue runs work for each added key. No key is worked on twice at once, and a
// key that is added while it is being worked on is worked on again.
type Queue[K comparable] struct {
	work  func(context.Context, K) Result
	limit int
	// traffic is what the requests of the work are counted by.
	traffic traffic.Queue

	mu          sync.Mutex      // guards all below
	ctx         context.Context // nil unless running
	entries     small.Map[K, *entry]
	lanes       [live + 1][]K // may hold keys that have since moved or been served
	waiting     int
	workers     int
	slowWorkers int
	pauses      int
	done        sync.WaitGroup
}

// New makes a queue that works on up to limit keys at once.
func New[K comparable](limit int, work func(context.Context, K) Result) *Queue[K] {
	return &Queue[K]{work: work, limit: limit}
}

// Add queues a key, ahead of any backlog.
func (q *Queue[K]) Add(key K) { q.add(key, live) }

// AddBacklog queues a key behind all live ones, unless it is one whose work has
// just failed.
func (q *Queue[K]) AddBacklog(key K) { q.add(key, backlog) }

// Promote makes a key live if it waits in the backlog. One that is being worked on,
// or is backing off, stays as it is.
func (q *Queue[K]) Promote(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.entries.Get(key); e != nil && e.waiting == backlog && !e.running {
		q.addLocked(key, live)
	}
}

// TryBeginSlow asks for a slow step of the work on a key, which alone may call it. At most half of the workers
// take such steps at once, so that the others stay free. If it reports false, the work should end: the key is then
// worked on again in its turn, whatever the result.
func (q *Queue[K]) TryBeginSlow(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries.Get(key)
	if !e.slow && q.roomForSlow() {
		q.beginSlow(e)
	}
	e.putOff = !e.slow
	return e.slow
}

func (q *Queue[K]) roomForSlow() bool { return 2*q.slowWorkers < q.limit }

func (q *Queue[K]) beginSlow(e *entry) {
	e.slow = true
	q.slowWorkers++
}

func (q *Queue[K]) add(key K, to lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addLocked(key, to)
}

func (q *Queue[K]) addLocked(key K, to lane) {
	e := q.entries.Get(key)
	if e == nil {
		e = &entry{}
		q.entries.Set(key, e)
	}
	switch {
	case e.running && e.nextAt.IsZero():
		e.nextAt = time.Now()
	case e.addedAt.IsZero():
		e.addedAt = time.Now()
	}
	if to = max(to, e.retry); e.waiting >= to {
		return
	}
	if e.waiting == none {
		q.waiting++
	}
	if e.waiting = to; !e.running {
		if q.lanes[to] = append(q.lanes[to], key); q.open(to) {
			q.hire()
		}
	}
}

// PauseBacklog keeps the backlog waiting until resume is called, once. It is for
// whoever adds many keys, and would otherwise be slowed by the work on them.
func (q *Queue[K]) PauseBacklog() (resume func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pauses++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.pauses--; q.pauses == 0 {
			q.hireForAll()
		}
	}
}

func (q *Queue[K]) open(l lane) bool {
	return (l.isLive() || q.pauses == 0) && (!l.isSlow() || q.roomForSlow())
}

func (q *Queue[K]) hireForAll() {
	for range min(q.waiting, q.limit) {
		q.hire()
	}
}

func (q *Queue[K]) hire() {
	if ctx := q.ctx; ctx != nil && q.workers < q.limit {
		q.workers++
		q.done.Go(func() { q.serve(ctx) })
	}
}

// Depth returns the number of keys that wait for a worker.
func (q *Queue[K]) Depth() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting
}

// Behind reports whether more keys wait than the workers can take at once.
func (q *Queue[K]) Behind() bool { return q.Depth() > q.limit }

// Age returns, for a key that is being worked on, how long ago it was added.
// Failed attempts count.
func (q *Queue[K]) Age(key K) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Since(q.entries.Get(key).addedAt)
}

// Idle reports whether no key waits or is being worked on. Delayed keys do not count.
func (q *Queue[K]) Idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting == 0 && q.workers == 0
}

// Run works until ctx ends, and returns when the work under way has.
func (q *Queue[K]) Run(ctx context.Context) {
	schedule.From(ctx).Yield("start", "queue")
	q.Start(ctx)()
}

// Start is Run without a goroutine of its own. The caller must call wait, which returns when Run would.
func (q *Queue[K]) Start(ctx context.Context) (wait func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ctx = ctx
	q.hireForAll()
	return func() { q.wait(ctx) }
}

func (q *Queue[K]) wait(ctx context.Context) {
	scheduler := schedule.From(ctx)
	<-ctx.Done()
	scheduler.Yield("stop", "queue")
	q.mu.Lock()
	q.ctx = nil
	q.mu.Unlock()
	q.done.Wait()
	scheduler.Yield("wake", "queue")

	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries.All() {
		if e.timer != nil {
			e.timer.Stop()
		}
	}
}

func (q *Queue[K]) serve(ctx context.Context) {
	var contexts [live + 1]context.Context
	contexts[live], contexts[backlog] = q.traffic.Contexts(ctx)
	contexts[slowLive], contexts[slowBacklog] = contexts[live], contexts[backlog]
	scheduler := schedule.From(ctx)
	for {
		scheduler.Yield("take", "queue")
		key, from := q.take(ctx)
		if from == none {
			return
		}
		yield(scheduler, "work", key)
		q.finish(scheduler, key, from, q.work(contexts[from], key))
	}
}

// yield prints the key only in the simulator.
func yield[K comparable](scheduler *schedule.Scheduler, action string, key K) {
	if scheduler != nil {
		scheduler.Yield(action, fmt.Sprint(key))
	}
}

// take returns the next key and its lane, or retires the worker.
func (q *Queue[K]) take(ctx context.Context) (key K, from lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for from = live; from > none && ctx.Err() == nil; from-- {
		if !q.open(from) {
			continue
		}
		for len(q.lanes[from]) > 0 {
			key, q.lanes[from] = q.lanes[from][0], q.lanes[from][1:]
			if e := q.entries.Get(key); e != nil && e.waiting == from && !e.running {
				e.waiting, e.running = none, true
				q.waiting--
				if from.isSlow() {
					q.beginSlow(e)
				}
				return key, from
			}
		}
		q.lanes[from] = nil
	}
	q.workers--
	return key, none
}

func (q *Queue[K]) finish(scheduler *schedule.Scheduler, key K, from lane, result Result) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries.Get(key)
	e.running = false
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
	if e.slow {
		e.slow = false
		q.slowWorkers--
	}
	if e.putOff { // it has neither failed nor succeeded, so its backoff stays
		e.putOff, e.nextAt = false, time.Time{}
		if e.waiting == none {
			q.waiting++
		}
		e.waiting = max(e.waiting, from.slow())
		q.lanes[e.waiting] = append(q.lanes[e.waiting], key)
		return
	}
	delay := result.After
	if result.Retry {
		if e.backoff == nil {
			e.backoff = &wait.Backoff{Duration: firstRetry, Factor: 2, Cap: lastRetry, Steps: math.MaxInt}
		}
		backoff := e.backoff.Step()
		if backoff -= scheduler.Jitter(backoff / 4); delay <= 0 || backoff < delay {
			delay = backoff
		}
		e.failures++
	} else {
		e.failures, e.backoff, e.addedAt = 0, nil, e.nextAt
	}
	if e.retry, e.nextAt = none, (time.Time{}); result.Retry && e.failures <= liveRetries {
		e.retry = from
	}
	switch {
	case e.waiting != none:
		e.waiting = max(e.waiting, e.retry)
		q.lanes[e.waiting] = append(q.lanes[e.waiting], key)
	case delay > 0:
		to := backlog
		if result.Live && !result.Retry {
			to = live
		}
		e.timer = time.AfterFunc(delay, func() {
			yield(scheduler, "timer", key)
			q.add(key, to)
		})
	default:
		q.entries.Delete(key)
	}
}
