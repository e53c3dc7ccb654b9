package copies

import (
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// countMaxAge lets a burst of deletions share one count.
const countMaxAge = 500 * time.Millisecond

// MassDeletionCheck counts a binding's unwitnessed deletions, over all its resources.
type MassDeletionCheck struct {
	env *reconcile.Env

	mu        sync.Mutex // lets one pass at a time count, and guards all below
	last      decide.Missing
	countedAt time.Time
}

// NewMassDeletionCheck makes the check for a binding.
func NewMassDeletionCheck(env *reconcile.Env) *MassDeletionCheck { return &MassDeletionCheck{env: env} }

// verdict takes a fresh reader.
func (c *MassDeletionCheck) verdict(r *view.Reader) decide.Missing {
	if r.Complete(view.ToCountDeletions) != nil {
		return decide.Counting
	}
	c.env.Cluster.Scheduler.Lock(&c.mu)
	defer c.mu.Unlock()
	if time.Since(c.countedAt) > countMaxAge {
		limits := c.env.Binding.Spec.MassDeletion // the CRD has defaults for both
		c.last = decide.Counting
		if missing, total, settled := c.count(r); settled {
			c.last = decide.Limits{Count: int(ptr.Deref(limits.Count, 0)), Percent: int(ptr.Deref(limits.Percent, 0))}.Judge(missing, total)
		}
		c.countedAt = time.Now()
	}
	return c.last
}

// count returns how many copies have lost their originals unwitnessed, and how many there are.
// settled is false while some of those deletions may yet be found in the workspace's history.
func (c *MassDeletionCheck) count(r *view.Reader) (missing, total int, settled bool) {
	settled = true
	for _, res := range r.Resources() {
		_, cached, err := r.BothSides(res)
		if err != nil {
			continue // it is broken by itself
		}
		for obj := range cached.ScanMetadata(c.env.Binding.Name) {
			key, isCopy := r.CopyKey(res.Name, obj)
			if !isCopy || kube.Terminating(obj) {
				continue
			}
			pair, _ := r.Pair(res, key)
			if pair.Copy == nil || res.Finished(pair.Copy) {
				continue
			}
			total++
			switch {
			case pair.Paired():
			case marks.Label(pair.Copy, marks.Held) == "" && r.LookBack(res, pair.CopiedUID()) != nil:
				settled = false
			case !res.Deletions.Witnessed(pair.CopiedUID()):
				missing++
			}
		}
	}
	return missing, total, settled
}
