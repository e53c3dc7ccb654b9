// Package etcd runs a one-member etcd on loopback, tuned for speed over durability.
package etcd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/internal/ports"
	"github.com/wsync-dev/wsync/test/testbed/internal/process"
)

// Server is a running etcd. It is not safe for concurrent use.
type Server struct {
	data         string
	client, peer *ports.Port
	spec         process.Spec
	process      *process.Process
}

// Start starts an etcd that keeps its data and log in dir.
func Start(ctx context.Context, dir string) (_ *Server, err error) {
	binary, err := binaries.Etcd(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{data: filepath.Join(dir, "etcd")}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	if s.client, err = ports.Reserve(); err != nil {
		return nil, err
	}
	if s.peer, err = ports.Reserve(); err != nil {
		return nil, err
	}
	peerURL := "http://" + s.peer.Address()
	s.spec = process.Spec{Path: binary, Log: filepath.Join(dir, "etcd.log"), Args: []string{
		"--data-dir=" + s.data,
		"--listen-client-urls=" + s.URL(),
		"--advertise-client-urls=" + s.URL(),
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		"--unsafe-no-fsync",
		"--max-txn-ops=100000", // for Purge
		// A lone member still sits out one election timeout at start, and each heartbeat wakes it.
		"--heartbeat-interval=100",
		"--election-timeout=500",
		"--log-level=error",
	}}
	return s, s.start(ctx)
}

// URL is the client address.
func (s *Server) URL() string { return "http://" + s.client.Address() }

func (s *Server) start(ctx context.Context) (err error) {
	s.process, err = s.spec.StartReady(ctx, func(ctx context.Context) error {
		_, err := s.call(ctx, "range", map[string]any{"key": []byte(scratchKey)})
		return err
	})
	return err
}

// Stop ends the server for good.
func (s *Server) Stop() {
	s.process.Kill()
	s.client.Release()
	s.peer.Release()
}

// Snapshot copies the store to dir while the server stands still for a moment.
func (s *Server) Snapshot(dir string) error {
	return s.process.WhileFrozen(func() error { return os.CopyFS(dir, os.DirFS(s.data)) })
}

// Restore restarts the server on a snapshot. Revisions go back too, as in a real restore.
func (s *Server) Restore(ctx context.Context, snapshot string) error {
	return s.restartOn(ctx, func() error { return os.CopyFS(s.data, os.DirFS(snapshot)) })
}

// Wipe restarts the server on an empty store.
func (s *Server) Wipe(ctx context.Context) error {
	return s.restartOn(ctx, func() error { return nil })
}

func (s *Server) restartOn(ctx context.Context, fill func() error) error {
	s.process.Kill()
	if err := os.RemoveAll(s.data); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return s.start(ctx)
}

// scratchKey lies outside the API server's prefix.
const scratchKey = "/testbed/scratch"

// Compact discards all history, so that no revision that a client has seen can be watched from.
func (s *Server) Compact(ctx context.Context) (err error) {
	// A watch resumes at the revision after its last, so it takes two more to leave that behind.
	var last reply
	for range 2 {
		if last, err = s.call(ctx, "put", map[string]any{"key": []byte(scratchKey)}); err != nil {
			return err
		}
	}
	_, err = s.call(ctx, "compaction", map[string]any{"revision": last.Header.Revision, "physical": true})
	return err
}

// Purge deletes the API server's keys that contain a text.
func (s *Server) Purge(ctx context.Context, text string) error {
	all, err := s.call(ctx, "range", map[string]any{"key": []byte("/registry/"), "range_end": []byte("/registry0"), "keys_only": true})
	var deletions []map[string]any
	for _, entry := range all.KVs {
		if bytes.Contains(entry.Key, []byte(text)) {
			deletions = append(deletions, map[string]any{"request_delete_range": map[string]any{"key": entry.Key}})
		}
	}
	if len(deletions) > 0 {
		// All at once, so that no controller makes anything again.
		_, err = s.call(ctx, "txn", map[string]any{"success": deletions})
	}
	return err
}

type reply struct {
	Header struct{ Revision string }
	KVs    []struct{ Key []byte }
}

// call uses etcd's JSON gateway, which spares the testbed a gRPC client.
func (s *Server) call(ctx context.Context, method string, request map[string]any) (reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL()+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return reply{}, err
	}
	if resp.StatusCode != http.StatusOK {
		return reply{}, fmt.Errorf("etcd %s: %s: %s", method, resp.Status, body)
	}
	var decoded reply
	err = json.Unmarshal(body, &decoded)
	return decoded, err
}
