package view

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// This file says when a decision that concerns all resources has seen enough of them.

// StartupPatience is how long after its start an engine waits for a resource that fails.
const StartupPatience = 30 * time.Second

// patience is how long a decision waits for a resource that is in trouble. A cache that
// is merely on its way is always waited for.
type patience int

const (
	never patience = iota
	// atStartup waits for StartupPatience.
	atStartup
	// untilRetried waits until the resource has failed again since the last news of any other. After an
	// outage the resources come back one by one, and only one that still fails then is broken by itself.
	untilRetried
	// always waits until the resource has been listed.
	always
)

// Need is what one decision must know.
type Need struct {
	originals, copies bool
	// only narrows the need to one resource.
	only schema.GroupResource

	failing, undiscovered, unserved patience
	// quiet is how long no list of originals must have arrived.
	quiet time.Duration
}

// The decisions. Each goes on without a broken resource as soon as that is safe for it.
var (
	// ToJudgeNamespace is for removing a mapped namespace, or handing it to a new original. A live list follows.
	ToJudgeNamespace = Need{originals: true, copies: true}
	// ToFindMovedPVCs is for taking a namespace back: PVCs are what is mostly kept when one moves.
	ToFindMovedPVCs = Need{copies: true, only: kinds.Claims, failing: always, undiscovered: always}
	// ToOrderDeletions is for finding the copies that must go before another.
	ToOrderDeletions = Need{originals: true, copies: true, undiscovered: atStartup}
	// ToOrderUnwitnessed is for a deletion that a list has shown: the other lists may show more.
	ToOrderUnwitnessed = Need{originals: true, failing: untilRetried, undiscovered: untilRetried, quiet: time.Second}
	// ToStartWave is for finding the members of the lower waves.
	ToStartWave = Need{originals: true, failing: untilRetried, undiscovered: untilRetried}
	// ToCountDeletions is for telling a mass deletion from a few.
	ToCountDeletions = Need{originals: true, copies: true, failing: untilRetried, undiscovered: untilRetried, quiet: time.Second}
	// ToDisownSource is for saying that no copy gave rise to an object in the cluster.
	ToDisownSource = Need{originals: true, copies: true, failing: always, undiscovered: always, unserved: always}
)

// Complete returns nil if enough is known for a decision, or else an UnknownError. Patience
// also ends with time, of which no subscription tells, so the caller must try again. The answer
// is about the pinned resources: after reading an index of theirs, ask ResourcesChanged too.
func (r *Reader) Complete(need Need) error {
	at := moment{starting: r.view.Age() < StartupPatience, lastNews: r.state.recoveredAt}
	for _, res := range r.Resources() {
		if listedAt := res.originals.health().ListedAt; listedAt.After(at.lastNews) {
			at.lastNews = listedAt
		}
	}
	for _, name := range r.view.config.Renderer.Resources {
		if !need.only.Empty() && name != need.only {
			continue
		}
		if res := r.state.resources[name]; res == nil || need.waitsFor(r.conditionOf(res), at) {
			r.subscribeToState()
			return &UnknownError{Resource: name}
		}
	}
	if need.quiet > 0 && time.Since(at.lastNews) <= need.quiet {
		return &UnknownError{}
	}
	return nil
}

// moment is when a decision is made.
type moment struct {
	starting bool
	// lastNews is when any resource's originals were last listed, or came back.
	lastNews time.Time
}

// condition is how one resource is doing.
type condition struct {
	APIs
	discoveryFailedAt time.Time
	originals, copies cacheCondition
}

type cacheCondition struct {
	informer.Health
	synced bool
}

func (r *Reader) conditionOf(res *Resource) condition {
	of := func(c *cache) cacheCondition { return cacheCondition{c.health(), r.state.synced[c]} }
	return condition{res.APIs, ptr.Deref(res.discoveryFailedAt.Load(), time.Time{}), of(res.originals), of(res.copies)}
}

func (n Need) waitsFor(c condition, at moment) bool {
	switch {
	case c.Undiscovered:
		return n.undiscovered == always || n.undiscovered != never && at.starting ||
			n.undiscovered == untilRetried && c.discoveryFailedAt.Before(at.lastNews)
	case c.Unserved() && (n.copies || c.Workspace.Resource.Empty()):
		return n.unserved == always
	}
	return n.originals && n.waitsForCache(c.originals, at) || n.copies && n.waitsForCache(c.copies, at)
}

func (n Need) waitsForCache(c cacheCondition, at moment) bool {
	switch {
	case c.Err == nil, n.failing == always:
		return !c.synced
	case n.failing == untilRetried:
		return c.FailedAt.Before(at.lastNews)
	}
	return false
}
