package budget

import (
	"context"

	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// Work on an object takes several times its size, for its copy, the request and the reply.
const (
	// bytesInFlight bounds the large objects that one binding's workers have in hand.
	bytesInFlight = 4 << 20
	largeObject   = 32 << 10
)

// Work waits until a worker may take up objects of a size, or ctx ends. It calls done afterwards.
func (b *Budget) Work(ctx context.Context, size int64) (done func()) {
	if size < largeObject {
		return func() {}
	}
	size = min(size, bytesInFlight)
	err := b.work.Acquire(ctx, size)
	schedule.From(ctx).Yield("wake", "budget")
	if err != nil {
		return func() {}
	}
	return func() { b.work.Release(size) }
}
