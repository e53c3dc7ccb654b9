package placer

import (
	"context"
	"sync"
	"time"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
)

// heartbeatsMaxAge lets a burst of namespaces share one look at the heartbeats.
const heartbeatsMaxAge = time.Second

// Heartbeats follows the other targets' heartbeats.
type Heartbeats struct {
	env   *reconcile.Env
	store func(heartbeat.Lapses)

	mu     sync.Mutex // lets one caller at a time read them, and guards all below
	last   heartbeat.Lapses
	readAt time.Time
}

// NewHeartbeats makes a follower that passes all it reads to store.
func NewHeartbeats(env *reconcile.Env, store func(heartbeat.Lapses)) *Heartbeats {
	return &Heartbeats{env: env, store: store}
}

func (h *Heartbeats) read(ctx context.Context) (heartbeat.Lapses, error) {
	schedule.From(ctx).Lock(&h.mu)
	defer h.mu.Unlock()
	if time.Since(h.readAt) > heartbeatsMaxAge {
		lapses, err := h.env.Monitor.Peers(ctx)
		if err != nil {
			return nil, h.env.WorkspaceErr(err)
		}
		h.last, h.readAt = lapses, time.Now()
		h.store(lapses)
	}
	return h.last, nil
}

// Follow costs nothing until begin is closed. Then it reads them at each interval, until ctx ends.
func (h *Heartbeats) Follow(ctx context.Context, begin <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-begin:
	}
	for live := schedule.Woke(ctx, "heartbeats"); live; live = schedule.Sleep(ctx, "heartbeats", h.env.Monitor.Interval) {
		_, _ = h.read(ctx) // the agent's own heartbeat reports an outage
	}
}
