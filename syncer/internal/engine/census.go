package engine

import (
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/syncer/internal/decide"
)

const (
	censusMaxAge = 500 * time.Millisecond
	// censusQuiet is how long no list must have arrived. After an outage the
	// resources come back one by one, and each alone may look harmless.
	censusQuiet = time.Second
)

// census caches the verdict on a binding's unwitnessed deletions.
type census struct {
	mu      sync.Mutex
	verdict decide.Census
	takenAt time.Time
}

func (e *Engine) takeCensus() decide.Census {
	kinds := e.kinds()
	if len(kinds) < len(e.Renderer.Resources) || !listsSettled(kinds) {
		return decide.Counting
	}
	e.Workspace.Scheduler.Lock(&e.census.mu)
	defer e.census.mu.Unlock()
	if time.Since(e.census.takenAt) > censusMaxAge {
		missing, copies := 0, 0
		for _, k := range kinds {
			if k.listed() {
				m, c := k.count()
				missing, copies = missing+m, copies+c
			}
		}
		e.census.verdict, e.census.takenAt = e.limits().Judge(missing, copies), time.Now()
	}
	return e.census.verdict
}

func (e *Engine) limits() decide.Limits {
	// The CRD has defaults for both.
	limits := e.binding.Spec.MassDeletion
	return decide.Limits{Count: int(ptr.Deref(limits.Count, 0)), Percent: int(ptr.Deref(limits.Percent, 0))}
}

// listsSettled reports whether each resource is either up to date, or has been
// tried again since the last list of any other and so is broken by itself.
func listsSettled(kinds []*kind) bool {
	var lastList time.Time
	for _, k := range kinds {
		if at := k.originals.Health().ListedAt; at.After(lastList) {
			lastList = at
		}
	}
	for _, k := range kinds {
		originals, copies := k.originals.Health(), k.copies.Health()
		switch {
		case k.mayYetBeDiscovered(lastList):
			return false
		case k.unusable != nil:
		case originals.Err != nil && originals.FailedAt.Before(lastList):
			return false
		case originals.Err == nil && !originals.Listed(), copies.Err == nil && !k.hearing.copies.Load():
			return false
		}
	}
	return time.Since(lastList) > censusQuiet
}

// count returns how many copies there are, and how many of them have lost their
// originals unwitnessed.
func (k *kind) count() (missing, copies int) {
	for obj := range k.copies.MetadataOf(k.binding.Name) {
		key, ok := k.copyKey(obj)
		if !ok || obj.GetDeletionTimestamp() != nil {
			continue
		}
		o := k.cached(key)
		if o.copy == nil || o.finished(o.copy) {
			continue
		}
		copies++
		if _, witnessed := k.gone.of(o.copiedUID()); !o.paired() && !witnessed {
			missing++
		}
	}
	return missing, copies
}
