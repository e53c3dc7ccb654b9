package reconcile

import (
	"fmt"
	"sync"
	"time"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// A burst begins once the changes are 40 ahead of one in each changeInterval. It ends burstTail after they have
// slowed, which outlasts the pauses of a busy server and its controllers.
const (
	changeInterval = 50 * time.Millisecond
	burstThreshold = 40 * changeInterval
	burstTail      = 750 * time.Millisecond
)

// A burst defers work for usualDeferral from its start, or from when workloads last waited for a worker, and never for
// more than longestDeferral. After that, all work goes on side by side, so a tenant that is always busy sees its pods.
const (
	usualDeferral   = 30 * time.Second
	longestDeferral = 5 * time.Minute
)

// Burst defers lesser work while changes that users wait for come fast. The servers then have more
// time for those, and a deferred key is written once, in its latest state.
type Burst struct {
	scheduler *schedule.Scheduler
	resume    func(report.Key)

	mu sync.Mutex // guards all below
	// caughtUpAt is when the changes so far would be over, had they come one in each changeInterval.
	caughtUpAt time.Time
	begunAt    time.Time
	// endsBy is when the deferral ends even if the changes go on.
	endsBy     time.Time
	deferred   []report.Key
	isDeferred map[report.Key]bool
}

// NewBurst makes a Burst that calls resume for each deferred key when its wait is over.
func NewBurst(scheduler *schedule.Scheduler, resume func(report.Key)) *Burst {
	return &Burst{scheduler: scheduler, resume: resume}
}

// NoteChange counts one change that users wait for. behind is set if more keys wait than there are workers.
func (b *Burst) NoteChange(behind bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	ahead := max(0, b.caughtUpAt.Sub(now))
	switch {
	case ahead <= burstThreshold && len(b.deferred) == 0:
		b.begunAt, b.endsBy = now, now.Add(usualDeferral)
	case behind && now.Before(b.endsBy):
		b.endsBy = now.Add(min(usualDeferral, longestDeferral-now.Sub(b.begunAt)))
	}
	b.caughtUpAt = now.Add(min(ahead+changeInterval, burstThreshold+burstTail))
}

// left returns how long the deferral lasts if no more changes come. It is not positive if there is none.
func (b *Burst) left() time.Duration {
	return min(time.Until(b.caughtUpAt.Add(-burstThreshold)), time.Until(b.endsBy))
}

// UnderWay reports whether work is being deferred.
func (b *Burst) UnderWay() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.left() > 0
}

// Defer reports whether the pass's work must wait for a burst. If so, its key runs again after that.
// A key with a problem does not wait, as a pass that ends well takes the problem back.
func (p *Pass) Defer(b *Burst) bool { return !p.Reported(p.Key) && b.add(p.Key) }

func (b *Burst) add(key report.Key) bool {
	b.scheduler.Yield("read", "burst")
	b.mu.Lock()
	defer b.mu.Unlock()
	left := b.left()
	if left <= 0 {
		return false
	}
	if b.isDeferred == nil {
		b.isDeferred = map[report.Key]bool{}
		b.resumeAfter(left, key)
	}
	if !b.isDeferred[key] {
		b.isDeferred[key], b.deferred = true, append(b.deferred, key)
	}
	return true
}

// IsDeferred reports whether a key is yet to be resumed. A change that could only be deferred then needs no pass.
func (b *Burst) IsDeferred(key report.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isDeferred[key]
}

// resumeAfter names its timer by the first key that is deferred, so the simulator can order bursts that end together.
func (b *Burst) resumeAfter(delay time.Duration, first report.Key) {
	time.AfterFunc(delay, func() {
		b.scheduler.Yield("timer", fmt.Sprint("burst of ", first))
		for _, key := range b.takeIfOver() {
			b.resume(key)
		}
	})
}

func (b *Burst) takeIfOver() (keys []report.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left := b.left(); left > 0 {
		b.resumeAfter(left, b.deferred[0])
		return nil
	}
	if time.Until(b.caughtUpAt) <= burstThreshold {
		b.caughtUpAt = time.Time{} // or the next change would begin another burst, and defer the same keys again
	}
	keys, b.deferred, b.isDeferred = b.deferred, nil, nil
	return keys
}
