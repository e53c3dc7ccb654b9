// Package wake lets many goroutines tell one that it has work to do.
package wake

import (
	"context"

	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// Signal merges the wake-ups that its receiver has not yet had.
type Signal chan struct{}

// New makes a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns once the signal has been raised, and lowers it. It reports false if ctx
// has ended. name is the waiter's, for the simulator's trace.
func (s Signal) Wait(ctx context.Context, name string) bool {
	select {
	case <-ctx.Done():
	case <-s:
	}
	live := schedule.Woke(ctx, name)
	select {
	case <-s: // raised again, and the work that follows covers that too
	default:
	}
	return live
}
