package engine

import (
	"sync"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// verdicts remembers the state of each object that another has asked about, until
// it may have changed, and then wakes those that wait for it. So a wave is judged
// once, and not once for each member of the next.
type verdicts struct {
	scheduler *schedule.Scheduler

	mu   sync.Mutex // also guards each verdict's waiters and void
	byID map[order.ID]*verdict
}

// theGraph has a verdict that says nothing, and is void when any place changes.
var theGraph order.ID

type verdict struct {
	judging sync.Mutex // guards judged, and the setting of state and edition
	judged  bool
	state   order.State
	// edition is that of the original that was judged.
	edition string

	waiters map[report.Key]func(report.Key)
	void    bool
}

// of returns the verdict on an object, which has yet to be filled in if it is new.
// It is entered first, so that a change while it is being reached makes it void.
func (vs *verdicts) of(id order.ID) *verdict {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.byID == nil {
		vs.byID = map[order.ID]*verdict{}
	}
	if vs.byID[id] == nil {
		vs.byID[id] = &verdict{}
	}
	return vs.byID[id]
}

// watch has wake called for waiter when v is void, which it may be already.
func (vs *verdicts) watch(v *verdict, waiter report.Key, wake func(report.Key)) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v.void {
		wake(waiter)
		return
	}
	if v.waiters == nil {
		v.waiters = map[report.Key]func(report.Key){}
	}
	v.waiters[waiter] = wake
}

func (vs *verdicts) void(id order.ID) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.drop(id)
}

// voidAll is for a change besides that of an original or a copy, such as of a
// variable or of the namespaces that are served.
func (vs *verdicts) voidAll() {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	for id := range schedule.Range(vs.scheduler, vs.byID) {
		vs.drop(id)
	}
}

func (vs *verdicts) drop(id order.ID) {
	if v := vs.byID[id]; v != nil {
		delete(vs.byID, id)
		v.void = true
		for waiter, wake := range schedule.Range(vs.scheduler, v.waiters) {
			wake(waiter)
		}
	}
}
