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
	// NewObject is for the whole of an object that the cache does not have whole.
	NewObject Purpose = 100
	// Growth is for one that it has.
	Growth Purpose = 125
	// NewCopy is for the copy of an original that has been taken.
	NewCopy Purpose = 150
	// Metadata is for what a cache needs to be complete. Past it, the cache stops.
	Metadata Purpose = 175
)

// headroom is how much further all but the largest cache may go. So a flood of one kind stops no other.
const headroom Purpose = 25

// Budget is one binding's. It is safe for concurrent use.
type Budget struct {
	pool *Pool
	work *semaphore.Weighted

	mu          sync.Mutex // guards all below, and the accounts' usage
	limit, used Usage
	accounts    []*Account
}

// SetLimits takes up a binding's.
func (b *Budget) SetLimits(spec v1alpha1.Budget) {
	limit := Usage{DefaultBytes, DefaultObjects}
	if spec.Bytes != nil {
		limit.Bytes = spec.Bytes.Value()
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
func (b *Budget) RoomForCopy() error { return b.fits(nil, Usage{Bytes: 1}, NewCopy) }

// fits takes nil for what is no one cache's.
func (b *Budget) fits(account *Account, more Usage, purpose Purpose) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	passes := func(amount func(Usage) int64, limit int64) (largest *Account, passed bool) {
		percent := 100 * float64(amount(b.used)+amount(more)) / float64(limit)
		if amount(more) <= 0 || percent <= float64(purpose) {
			return nil, false
		}
		largest = b.largest(amount)
		return largest, account == nil || account == largest || percent > float64(purpose+headroom)
	}
	if largest, passed := passes(bytesOf, b.limit.Bytes); passed {
		return refusal(quantity(b.limit.Bytes), largest, "raise spec.budget.bytes")
	}
	if largest, passed := passes(objectsOf, b.limit.Objects); passed {
		return refusal(fmt.Sprint(b.limit.Objects, " objects"), largest, "raise spec.budget.objects")
	}
	if share, short := b.pool.share(more.Bytes); short && purpose != Metadata {
		if largest, passed := passes(bytesOf, share); passed {
			return refusal("its share of the agent's memory", largest, "give the agent more memory or replicas")
		}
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
