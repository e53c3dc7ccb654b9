package view

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wsync-dev/wsync/syncer/internal/small"
)

// Feed wakes the passes that have read something when that changes. Each cache has one,
// and so does any state of a reconciler's that other keys read. The zero value is ready.
type Feed struct {
	// Urgent has those that it wakes go ahead of their queue's backlog.
	Urgent bool

	mu sync.Mutex // guards all below
	// subscribers has each one's number, so that they are woken in the order in which they came.
	subscribers small.Nested[topic, *Subscriber, uint64]
	count       uint64
	closed      bool
}

// topic is one name in a feed. An empty name stands for all in the namespace.
type topic struct{ namespace, name string }

// Publish wakes, once, those that have subscribed to a name or to its whole namespace.
func (f *Feed) Publish(namespace, name string) {
	f.mu.Lock()
	woken := f.take(f.take(nil, topic{namespace, name}), topic{namespace, ""})
	f.mu.Unlock()
	f.wake(woken)
}

// Close wakes all subscribers, and any later one at once.
func (f *Feed) Close() {
	f.mu.Lock()
	var woken []numbered
	for t := range f.subscribers.All() {
		woken = f.take(woken, t)
	}
	f.closed = true
	f.mu.Unlock()
	f.wake(woken)
}

func (f *Feed) isClosed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closed
}

type numbered struct {
	*Subscriber
	number uint64
}

func (f *Feed) take(taken []numbered, t topic) []numbered {
	for s, number := range f.subscribers.Get(t).All() {
		taken = append(taken, numbered{s, number})
	}
	f.subscribers.Delete(t)
	return taken
}

func (f *Feed) wake(woken []numbered) {
	slices.SortFunc(woken, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	for _, s := range woken {
		s.wakeFor(f)
	}
}

// add reports whether the subscription is new, and whether the feed is closed.
func (f *Feed) add(t topic, s *Subscriber) (added, closed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, has := f.subscribers.Get(t).Lookup(s); has || f.closed {
		return false, f.closed
	}
	f.count++
	f.subscribers.Put(t, s, f.count)
	return true, false
}

func (f *Feed) remove(t topic, s *Subscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers.Remove(t, s)
}

// Subscriber is the subscriptions of one pass. They outlast it, until Cancel.
type Subscriber struct {
	wake   func(urgent bool)
	urgent atomic.Bool

	mu            sync.Mutex // guards all below
	subscriptions []subscription
	cancelled     bool
}

type subscription struct {
	feed  *Feed
	topic topic
}

// NewSubscriber makes a subscriber. wake must not block.
func NewSubscriber(wake func(urgent bool)) *Subscriber { return &Subscriber{wake: wake} }

// SetUrgent has every feed wake the subscriber as an urgent one does.
func (s *Subscriber) SetUrgent() { s.urgent.Store(true) }

func (s *Subscriber) wakeFor(f *Feed) { s.wake(f.Urgent || s.urgent.Load()) }

// subscribe reports whether the subscription is new.
func (s *Subscriber) subscribe(f *Feed, t topic) bool {
	var added, closed bool
	s.mu.Lock()
	if !s.cancelled {
		added, closed = f.add(t, s)
	}
	if added {
		s.subscriptions = append(s.subscriptions, subscription{f, t})
	}
	s.mu.Unlock()
	if closed {
		s.wakeFor(f)
	}
	return added
}

// Len returns the number of subscriptions.
func (s *Subscriber) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscriptions)
}

// truncate ends all but the first n subscriptions.
func (s *Subscriber) truncate(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n = min(n, len(s.subscriptions))
	for _, sub := range s.subscriptions[n:] {
		sub.feed.remove(sub.topic, s)
	}
	s.subscriptions = slices.Delete(s.subscriptions, n, len(s.subscriptions))
}

// Cancel ends all subscriptions, and refuses later ones.
func (s *Subscriber) Cancel() {
	s.mu.Lock()
	s.cancelled = true
	s.mu.Unlock()
	s.truncate(0)
}
