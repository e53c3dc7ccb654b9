package testbed

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/wsync-dev/wsync/test/testbed/internal/process"
)

// StartAPIServer starts a stopped API server and its controllers, and waits until it is ready.
func (s *Server) StartAPIServer(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start(ctx)
}

// StopAPIServer stops the API server and its controllers. Requests under way finish, and are audited.
func (s *Server) StopAPIServer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.halt(drain)
}

// KillAPIServer is StopAPIServer by kill -9. A write under way may be stored and yet not be audited.
func (s *Server) KillAPIServer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.halt((*process.Process).Kill)
}

// RestartAPIServer is StopAPIServer and StartAPIServer.
func (s *Server) RestartAPIServer(ctx context.Context) error {
	return s.whileDown(ctx, func() error { return nil })
}

// Wipe restarts the server with an empty store. On kcp, only the root workspace is there afterwards.
func (s *Server) Wipe(ctx context.Context) error {
	return s.whileDown(ctx, func() error { return s.etcd.Wipe(ctx) })
}

// Snapshot is a server's whole store at one moment.
type Snapshot struct{ dir string }

// Snapshot copies the store. Clients notice only a short delay.
func (s *Server) Snapshot() (Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.etcd == nil {
		return Snapshot{}, errStopped
	}
	dir, err := os.MkdirTemp(s.dir, "snapshot")
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{dir}, s.etcd.Snapshot(dir)
}

// Restore restarts the server on a snapshot of itself. UIDs are kept, and resource versions go back.
func (s *Server) Restore(ctx context.Context, snapshot Snapshot) error {
	if snapshot.dir == "" {
		return errors.New("no snapshot to restore")
	}
	return s.whileDown(ctx, func() error { return s.etcd.Restore(ctx, snapshot.dir) })
}

// Compact discards etcd's history, so that a watch from any earlier resource version gets 410 Gone.
// The watch cache has a history of its own, so the API server is restarted too, unless it runs with
// Options.NoWatchCache.
func (s *Server) Compact(ctx context.Context) error {
	if s.watchCache {
		return s.whileDown(ctx, func() error { return s.etcd.Compact(ctx) })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.etcd == nil {
		return errStopped
	}
	return s.etcd.Compact(ctx)
}

// Purge removes every object that has a text in its name, namespace or API group, straight from the
// store. Watchers see deletions, but no finalizer or controller is waited for, so it costs next to nothing.
func (s *Server) Purge(ctx context.Context, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.etcd == nil {
		return errStopped
	}
	return s.etcd.Purge(ctx, text)
}

func (s *Server) whileDown(ctx context.Context, change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.etcd == nil {
		return errStopped
	}
	s.halt(drain)
	if err := change(); err != nil {
		return err
	}
	return s.start(ctx)
}

// drain ignores how the server ended: one that dawdles is killed, and is gone all the same.
func drain(p *process.Process) { _ = p.Stop(5 * time.Second) }
