package engine

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
)

// This file follows the other targets' heartbeats.

// peersMaxAge lets a burst of claims share one look at the heartbeats.
const peersMaxAge = time.Second

// peers is what the engine knows of the other targets' heartbeats.
type peers struct {
	// wanted is closed once the engine has something in common with another target.
	wanted chan struct{}
	want   func()
	lapses atomic.Pointer[heartbeat.Lapses]

	mu     sync.Mutex // lets one caller at a time read them, and guards readAt
	readAt time.Time
}

// staleSince returns when another target's heartbeat lapsed, or zero.
func (e *Engine) staleSince(target string) time.Time {
	if lapses := e.peers.lapses.Load(); lapses != nil && target != e.me() {
		return (*lapses)[target]
	}
	return time.Time{}
}

// readPeers returns the heartbeats, and has all looked at again if one has lapsed
// or returned.
func (e *Engine) readPeers(ctx context.Context) (heartbeat.Lapses, error) {
	e.Workspace.Scheduler.Lock(&e.peers.mu)
	defer e.peers.mu.Unlock()
	if time.Since(e.peers.readAt) > peersMaxAge {
		lapses, err := e.Monitor.Peers(ctx)
		if err != nil {
			return nil, e.inWorkspace(err)
		}
		e.peers.readAt = time.Now()
		if before := e.peers.lapses.Swap(&lapses); before == nil || !maps.EqualFunc(*before, lapses, time.Time.Equal) {
			e.requeueAll()
		}
	}
	return *e.peers.lapses.Load(), nil
}

// followPeers costs nothing until the engine has something in common with another
// target. Then it follows their heartbeats and their copies' statuses.
func (e *Engine) followPeers(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-e.peers.wanted:
	}
	if !schedule.Woke(ctx, "peers") {
		return
	}
	e.tasks.Go(func() { e.copyStatuses.Run(ctx) })
	for {
		_, _ = e.readPeers(ctx) // the heartbeat reports an outage
		if !schedule.Sleep(ctx, "peers", e.Monitor.Interval) {
			return
		}
	}
}
