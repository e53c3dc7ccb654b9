package scheduler

import (
	"container/heap"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// Process is goroutines that are killed together. Any goroutine may call its methods but Kill.
type Process struct {
	scheduler *Scheduler
	name      string
	number    int
	killed    atomic.Bool
}

// NewProcess makes a process with no goroutines yet.
func (s *Scheduler) NewProcess(name string) *Process {
	s.processes++
	return &Process{scheduler: s, name: name, number: s.processes}
}

// Yield returns when it is the caller's turn, or the process has been killed.
func (p *Process) Yield(action, subject string) { p.park(action, subject, nil) }

// Acquire yields until tryLock succeeds. It reports false if the process is killed first.
func (p *Process) Acquire(tryLock func() bool) bool { return p.park("lock", "", tryLock) }

func (p *Process) park(action, subject string, tryLock func() bool) (locked bool) {
	if p.Killed() {
		return false
	}
	s := p.scheduler
	s.mu.Lock()
	var next *step
	if last := len(s.spare) - 1; last >= 0 {
		next, s.spare = s.spare[last], s.spare[:last]
	} else {
		next = &step{orders: make(chan command, 1)}
	}
	next.process, next.action, next.subject, next.tryLock, next.locked = p, action, subject, tryLock, false
	s.parked = append(s.parked, next)
	if s.sleeping {
		s.sleeping = false
		s.arrival <- struct{}{}
	}
	s.mu.Unlock()
	for <-next.orders == identify {
		next.goroutine = goroutineNumber()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spare = append(s.spare, next)
	return next.locked
}

// Jitter returns a duration in [0, limit). It has no state, so the caller need not have the turn.
func (p *Process) Jitter(limit time.Duration) time.Duration {
	s := p.scheduler
	return time.Duration(uint64(hash(s.seed).number(uint64(s.now())).number(uint64(limit))) % uint64(limit))
}

// Killed reports whether the process's goroutines must keep away from all that is shared.
func (p *Process) Killed() bool { return p.killed.Load() }

// Kill leaves the process's goroutines to Go, and calls cancel, which must make them end.
func (p *Process) Kill(cancel func()) {
	s := p.scheduler
	s.admit()
	p.killed.Store(true)
	var freed []*step
	own := func(next *step) bool {
		if next.process == p {
			freed = append(freed, next)
		}
		return next.process == p
	}
	s.due, s.locking = slices.DeleteFunc(s.due, own), slices.DeleteFunc(s.locking, own)
	heap.Init(&s.due)
	cancel()
	for _, next := range freed {
		next.orders <- resume
	}
	synctest.Wait()
}
