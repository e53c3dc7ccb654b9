package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

// This file bounds the memory that requests take, and keeps one binding from taking all of it.

const (
	// maxObject is the most that an API server takes. A review has the object twice, and some.
	maxObject, maxReview = 3 << 20, 8 << 20
	// maxHeld bounds the bytes of the reviews that are held at once, of which a binding gets maxReview.
	maxHeld = 8 * maxReview
	// maxDecoded bounds the bytes of the objects that are worked on at once, which take many
	// times as much memory once decoded. Each counts as at least minDecoded, for its owners.
	maxDecoded, minDecoded = maxObject + 1<<20, 128 << 10
	// bindingDecoded is a binding's part of that. A larger object is worked on as the binding's only one.
	bindingDecoded = 4 * minDecoded
)

var errBusy = errors.New("the webhook holds too many requests")

// room counts bytes, of all bindings or of one.
type room struct{ held, decoded *semaphore.Weighted }

type limits struct {
	all      room
	bindings sync.Map // of room, by name
}

func newLimits() *limits {
	return &limits{all: room{semaphore.NewWeighted(maxHeld), semaphore.NewWeighted(maxDecoded)}}
}

// awaitTurn returns once a binding's object may be decoded. A binding waits for its own
// room first, so it has few requests in the queue that all share.
func (l *limits) awaitTurn(ctx context.Context, binding string, bodySize, objectSize int64) (done func(), err error) {
	stored, _ := l.bindings.LoadOrStore(binding, room{semaphore.NewWeighted(maxReview), semaphore.NewWeighted(bindingDecoded)})
	own := stored.(room)
	if !own.held.TryAcquire(bodySize) {
		return nil, fmt.Errorf("%w of the binding %q; try again", errBusy, binding)
	}
	weight := min(max(objectSize, minDecoded), maxObject)
	ownWeight := min(weight, bindingDecoded)
	if err := own.decoded.Acquire(ctx, ownWeight); err != nil {
		own.held.Release(bodySize)
		return nil, err
	}
	releaseOwn := func() {
		own.decoded.Release(ownWeight)
		own.held.Release(bodySize)
	}
	if err := l.all.decoded.Acquire(ctx, weight); err != nil {
		releaseOwn()
		return nil, err
	}
	return func() {
		l.all.decoded.Release(weight)
		releaseOwn()
	}, nil
}

// heldBody counts a body's bytes as they arrive, so a slow sender reserves nothing.
type heldBody struct {
	body io.Reader
	held *semaphore.Weighted
	size int64
}

func (l *limits) hold(body io.Reader) *heldBody { return &heldBody{body: body, held: l.all.held} }

func (b *heldBody) Read(into []byte) (int, error) {
	n, err := b.body.Read(into)
	if !b.held.TryAcquire(int64(n)) {
		return 0, errBusy
	}
	b.size += int64(n)
	return n, err
}

func (b *heldBody) release() { b.held.Release(b.size) }
