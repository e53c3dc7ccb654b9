// Package scheduler runs goroutines one at a time in virtual time, in an order that a seed fixes.
//
// A goroutine parks when it yields. Once all are parked or blocked, the scheduler draws a delay
// for each newcomer, and then releases the one that is due first. The test's own goroutine drives
// this, so between two steps it can read and change anything without a lock.
package scheduler

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Scheduler is for the goroutine that has the turn.
type Scheduler struct {
	// Rand is the seed's one source of choices.
	Rand *rand.Rand
	// Steps counts the steps that have been taken.
	Steps int

	seed      uint64
	start     time.Time
	delays    delays
	due       agenda
	scheduled int
	// locking are the goroutines that wait for a mutex.
	locking   []*step
	processes int
	timer     *time.Timer
	digest    hash
	trace     io.Writer

	mu       sync.Mutex // guards what follows, which goroutines reach before they have the turn
	parked   []*step
	spare    []*step
	sleeping bool
	arrival  chan struct{}
}

// Run calls test in a bubble of virtual time. Each step is written to trace, unless that is nil.
func Run(t *testing.T, seed uint64, trace io.Writer, test func(*Scheduler)) {
	// With one processor, goroutines are numbered in the order in which they were started.
	if runtime.GOMAXPROCS(0) != 1 {
		runtime.GOMAXPROCS(1)
	}
	synctest.Test(t, func(*testing.T) {
		s := &Scheduler{
			Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, start: time.Now(), trace: trace,
			timer: time.NewTimer(0), arrival: make(chan struct{}, 1),
		}
		s.Reshuffle()
		test(s)
	})
}

func (s *Scheduler) now() time.Duration { return time.Since(s.start) }

// After calls do as a step of its own, after a delay.
func (s *Scheduler) After(delay time.Duration, action, subject string, do func()) {
	s.schedule(&step{action: action, subject: subject, do: do}, max(delay, tick))
}

func (s *Scheduler) schedule(next *step, delay time.Duration) {
	s.scheduled++
	next.due, next.order, next.instant = s.now()+delay, s.scheduled, delay == 0
	heap.Push(&s.due, next)
}

// Advance takes steps for a time.
func (s *Scheduler) Advance(d time.Duration) { s.Until(d, func() bool { return false }) }

// Until takes steps until done reports true, or the limit has passed. It returns done's last answer.
// It does not ask between cache reads, which change nothing.
func (s *Scheduler) Until(limit time.Duration, done func() bool) bool {
	deadline := s.now() + max(limit, tick)
	for {
		s.admit()
		if len(s.due) > 0 && s.due[0].instant {
			s.take()
			continue
		}
		if done() {
			s.advance()
			return true
		}
		wake := deadline
		if len(s.due) > 0 {
			wake = min(wake, s.due[0].due)
		}
		// No two steps that can write share an instant, so that times put all writes in order.
		if !s.sleep(max(wake-s.now(), tick)) {
			continue
		}
		if s.now() >= deadline {
			return done()
		}
		s.take()
	}
}

// advance gives the caller an instant of its own.
func (s *Scheduler) advance() {
	time.Sleep(tick)
	synctest.Wait()
}

// sleep reports false if a goroutine has parked meanwhile, which one of its timers has woken.
func (s *Scheduler) sleep(d time.Duration) bool {
	s.setSleeping(true)
	s.timer.Reset(d)
	select {
	case <-s.timer.C:
	case <-s.arrival:
	}
	synctest.Wait()
	select {
	case <-s.arrival:
	default:
	}
	return s.setSleeping(false) == 0
}

func (s *Scheduler) setSleeping(sleeping bool) (parked int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sleeping = sleeping
	return len(s.parked)
}

// admit waits until no goroutine runs, and schedules those that have parked or can now lock.
func (s *Scheduler) admit() {
	synctest.Wait()
	s.mu.Lock()
	parked := s.parked
	s.parked = s.parked[:0]
	s.mu.Unlock()
	if len(parked) > 1 {
		putInOrder(parked)
	}
	for _, next := range parked {
		if next.tryLock != nil {
			s.locking = append(s.locking, next)
		} else {
			s.schedule(next, s.delays.draw(s.Rand, next))
		}
	}
	s.locking = slices.DeleteFunc(s.locking, func(next *step) bool {
		if next.locked = next.tryLock(); next.locked {
			s.schedule(next, s.delays.draw(s.Rand, next))
		}
		return next.locked
	})
}

// putInOrder undoes the order in which Go happened to run the goroutines.
func putInOrder(parked []*step) {
	byName := func(a, b *step) int {
		return cmp.Or(cmp.Compare(a.process.number, b.process.number), cmp.Compare(a.action, b.action), cmp.Compare(a.subject, b.subject))
	}
	slices.SortFunc(parked, byName)
	tied := false
	for i, next := range parked {
		if i > 0 && byName(parked[i-1], next) == 0 || i+1 < len(parked) && byName(next, parked[i+1]) == 0 {
			next.orders <- identify
			tied = true
		}
	}
	if tied {
		synctest.Wait()
		slices.SortFunc(parked, func(a, b *step) int { return cmp.Or(byName(a, b), cmp.Compare(a.goroutine, b.goroutine)) })
	}
}

func (s *Scheduler) take() {
	next := heap.Pop(&s.due).(*step)
	s.Steps++
	s.digest = s.digest.number(uint64(next.due)).text(next.action).text(next.subject)
	if s.trace != nil && !next.instant {
		name := ""
		if next.process != nil {
			name = next.process.name
		}
		s.Print(name, next.action+" "+next.subject)
	}
	if next.do != nil {
		next.do()
	} else {
		next.orders <- resume
	}
}

// Note puts a line in the trace and in the digest.
func (s *Scheduler) Note(who, what string) {
	s.digest = s.digest.text(who).text(what)
	s.Print(who, what)
}

// Mix puts data in the digest alone.
func (s *Scheduler) Mix(data []byte) { s.digest = s.digest.data(data) }

// Digest covers every step, note and datum so far.
func (s *Scheduler) Digest() uint64 { return uint64(s.digest) }

// Print puts a line in the trace alone.
func (s *Scheduler) Print(who, what string) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%s %-10s %s\n", time.Now().UTC().Format("15:04:05.000000"), who, what)
	}
}
