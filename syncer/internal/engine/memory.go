package engine

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file has what an engine keeps in memory only. Losing any of it costs a
// request or makes a deletion more careful, and never makes one wrong.

// witnessTTL is how long a deletion that could not be acted on stays witnessed.
const witnessTTL = 15 * time.Minute

// witnesses remembers the deletions that a watch delivered.
type witnesses struct {
	mu      sync.Mutex
	byUID   map[types.UID]witness
	sweepAt time.Time
}

type witness struct {
	at     time.Time
	policy *metav1.DeletionPropagation
	// last is the object as it was deleted, where that counts.
	last packed.Object
}

func (w *witnesses) saw(original *unstructured.Unstructured) { w.note(original, "") }

// sawWhole also keeps the object.
func (w *witnesses) sawWhole(original *unstructured.Unstructured) {
	w.note(original, packed.Pack(original.Object))
}

func (w *witnesses) note(original *unstructured.Unstructured, last packed.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.After(w.sweepAt) {
		fresh := map[types.UID]witness{}
		for uid, seen := range w.byUID {
			if now.Sub(seen.at) < witnessTTL {
				fresh[uid] = seen
			}
		}
		w.byUID, w.sweepAt = fresh, now.Add(time.Minute)
	}
	policy := cascade(original)
	if policy == nil {
		policy = w.byUID[original.GetUID()].policy
	}
	w.byUID[original.GetUID()] = witness{now, policy, last}
}

func (w *witnesses) of(uid types.UID) (policy *metav1.DeletionPropagation, witnessed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, ok := w.byUID[uid]
	return seen.policy, ok && time.Since(seen.at) < witnessTTL
}

// lastState returns what sawWhole kept, or nil.
func (w *witnesses) lastState(uid types.UID) *unstructured.Unstructured {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen := w.byUID[uid]; seen.last != "" && time.Since(seen.at) < witnessTTL {
		return &unstructured.Unstructured{Object: seen.last.Unpack()}
	}
	return nil
}

func (w *witnesses) dropLastState(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen, ok := w.byUID[uid]; ok {
		seen.last = ""
		w.byUID[uid] = seen
	}
}

func (w *witnesses) forget(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byUID, uid)
}

// cascade returns the policy of a foreground or orphan deletion under way, or nil.
func cascade(obj *unstructured.Unstructured) *metav1.DeletionPropagation {
	switch {
	case obj.GetDeletionTimestamp() == nil:
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents):
		return new(metav1.DeletePropagationOrphan)
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents):
		return new(metav1.DeletePropagationForeground)
	}
	return nil
}

// memo is what the last writes for one object taught.
type memo struct {
	// staleOriginal and staleCopy are the versions that a write has replaced. Until
	// the caches move on, or staleUntil, the object is not looked at.
	staleOriginal, staleCopy *string
	// deletedCopy is the UID of a copy that the cache may not show as deleted yet.
	deletedCopy types.UID
	staleUntil  time.Time
	// futileApply, futileStatus and refusedStatus are digests of writes that are
	// not worth repeating, because the server did not store them as they were sent.
	futileApply, futileStatus string
	refusedStatus             string
	// dueCopy is the UID of a copy whose deletion has waited for others since dueSince.
	dueCopy  types.UID
	dueSince time.Time
	// unobservedCopy is the UID of a copy whose deletion has waited for its operator since unobservedSince.
	unobservedCopy  types.UID
	unobservedSince time.Time
	// newCount is the count that an autoscaled original has had since newCountAt, if its copy notes another.
	newCount   string
	newCountAt time.Time
}

type memos struct {
	mu    sync.Mutex
	byKey map[report.Key]memo
}

func (m *memos) get(key report.Key) memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byKey[key]
}

func (m *memos) set(key report.Key, value memo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value == (memo{}) {
		delete(m.byKey, key)
		return
	}
	if m.byKey == nil {
		m.byKey = map[report.Key]memo{}
	}
	m.byKey[key] = value
}

// waits notes which objects wait for which other, and why that one is not there.
type waits struct {
	scheduler *schedule.Scheduler

	mu      sync.Mutex
	waiters map[report.Key]map[report.Key]func(report.Key) // by what they wait for
	awaited map[report.Key]report.Key
	causes  map[report.Key]error
}

// unless has wake called for waiter when dependency next changes, unless ready
// reports that there is no need to wait. It returns what ready did.
func (w *waits) unless(waiter, dependency report.Key, wake func(report.Key), ready func() bool) bool {
	if ready() {
		return true
	}
	w.clear(waiter)
	w.mu.Lock()
	if w.waiters == nil {
		w.waiters, w.awaited = map[report.Key]map[report.Key]func(report.Key){}, map[report.Key]report.Key{}
	}
	if w.waiters[dependency] == nil {
		w.waiters[dependency] = map[report.Key]func(report.Key){}
	}
	w.waiters[dependency][waiter], w.awaited[waiter] = wake, dependency
	w.mu.Unlock()
	// It may have come between the first look and now.
	return ready()
}

func (w *waits) clear(waiter report.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if dependency, ok := w.awaited[waiter]; ok {
		delete(w.awaited, waiter)
		if delete(w.waiters[dependency], waiter); len(w.waiters[dependency]) == 0 {
			delete(w.waiters, dependency)
		}
	}
}

func (w *waits) wake(dependency report.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiter, wake := range schedule.Range(w.scheduler, w.waiters[dependency]) {
		wake(waiter)
	}
}

// setCause notes why a dependency cannot be provided, or with nil that it can.
func (w *waits) setCause(dependency report.Key, cause error) {
	w.mu.Lock()
	first := cause != nil && w.causes[dependency] == nil
	if w.causes == nil {
		w.causes = map[report.Key]error{}
	}
	if w.causes[dependency] = cause; cause == nil {
		delete(w.causes, dependency)
	}
	w.mu.Unlock()
	if first {
		w.wake(dependency)
	}
}

func (w *waits) cause(dependency report.Key) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.causes[dependency]
}
