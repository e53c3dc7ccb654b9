// Package budget counts what the agent caches for each binding, and says when one
// may have no more. So one tenant cannot take the memory that the others need.
package budget

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// The limits of a binding that sets none.
const (
	DefaultBytes   = 128 << 20
	DefaultObjects = 100_000
)

// mostBytes keeps a budget such as 1e30 from overflowing.
const mostBytes = 1 << 50

// ErrExceeded is in every refusal.
var ErrExceeded = errors.New("the binding is over its budget")

// Usage is an amount of cache. Objects are counted on the workspace's side alone.
type Usage struct{ Bytes, Objects int64 }

// Plus returns the sum.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Bytes + other.Bytes, u.Objects + other.Objects}
}

// Minus returns the difference.
func (u Usage) Minus(other Usage) Usage {
	return Usage{u.Bytes - other.Bytes, u.Objects - other.Objects}
}

// Purpose says how far a budget may be filled for something, in percent. What
// is synced already may go further than what is new, so that it stays in step.
type Purpose int64

// The purposes.
const (
	// Optional is for what the binding works without.
	Optional Purpose = 75
	// NewObject is for the whole of an object that the cache does not have whole.
	NewObject Purpose = 100
	// Growth is for one that it has, or that is synced already.
	Growth Purpose = 125
	// NewCopy is for the copy of an original that has been taken.
	NewCopy Purpose = 150
	// Metadata is for what a cache of the workspace needs to be complete. Only that side counts. Past it, the cache stops.
	Metadata Purpose = 175
)

// headroom is how much further all but the largest cache may go. So a flood of one kind stops no other.
const headroom Purpose = 25

// smallCache divides the budget into the bytes that any of the workspace's caches may have, whatever the cluster's take.
const smallCache = 16

// Budget is one binding's. It is safe for concurrent use.
type Budget struct {
	pool *Pool
	work *semaphore.Weighted

	mu          sync.Mutex // guards all below, and the accounts' usage
	limit, used Usage
	// inWorkspace is the part of the bytes in use that is the workspace's side.
	inWorkspace int64
	accounts    []*Account
}

// SetLimits takes up a binding's.
func (b *Budget) SetLimits(spec v1alpha1.Budget) {
	limit := Usage{DefaultBytes, DefaultObjects}
	if spec.Bytes != nil {
		limit.Bytes = int64(min(spec.Bytes.AsApproximateFloat64(), mostBytes))
	}
	if spec.Objects != nil {
		limit.Objects = int64(*spec.Objects)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
}

// Usage returns what is in use, and the limits.
func (b *Budget) Usage() (used, limit Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, b.limit
}

// RoomForCopy returns nil if another copy may be made.
func (b *Budget) RoomForCopy() error { return b.fits(nil, Usage{Bytes: 1}, NewCopy, 0) }

// fits takes nil for what is no one cache's. freed is what the cache will give back once it has all of more.
func (b *Budget) fits(account *Account, more Usage, purpose Purpose, freed int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	after, inWorkspace := b.used.Plus(more), b.inWorkspace+more.Bytes
	// The cluster's side cannot be stopped, so it must not shut out the edit or the deletion that would shrink it.
	protected := false
	if purpose == Metadata {
		after = Usage{Bytes: inWorkspace - min(freed, b.limit.Bytes)}
	} else if account != nil && account.side == Workspace {
		protected = account.used.Bytes+more.Bytes <= b.limit.Bytes/smallCache && inWorkspace <= b.limit.Bytes
	}
	passes := func(amount func(Usage) int64, limit int64) bool {
		percent := 100 * float64(amount(after)) / float64(limit)
		if amount(more) <= 0 || percent <= float64(purpose) {
			return false
		}
		return account == nil || account == b.largest(amount) || percent > float64(purpose+headroom)
	}
	switch share, short := b.pool.share(more.Bytes, purpose); {
	case passes(objectsOf, b.limit.Objects):
		return refusal(fmt.Sprint(b.limit.Objects, " objects"), b.largest(objectsOf), "raise spec.budget.objects")
	case protected && !short:
	case passes(bytesOf, b.limit.Bytes):
		return refusal(quantity(b.limit.Bytes), b.largest(bytesOf), "raise spec.budget.bytes")
	case short && passes(bytesOf, share):
		return refusal("its share of the agent's memory", b.largest(bytesOf), "give the agent more memory or replicas")
	}
	return nil
}

func bytesOf(u Usage) int64   { return u.Bytes }
func objectsOf(u Usage) int64 { return u.Objects }

func (b *Budget) largest(amount func(Usage) int64) (largest *Account) {
	for _, account := range b.accounts {
		if largest == nil || amount(account.used) > amount(largest.used) {
			largest = account
		}
	}
	return largest
}

// refusal has no figure that changes, since each new message is a new Event.
func refusal(limit string, largest *Account, remedy string) error {
	if largest != nil {
		limit += ", mostly taken by " + largest.name
	}
	return fmt.Errorf("%w (%s); delete objects from the workspace, or have the cluster's admin %s", ErrExceeded, limit, remedy)
}

func quantity(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }
