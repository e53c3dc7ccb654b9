package gateway

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
)

// maxPerWorkspace bounds what one tenant's agents can make the gateway hold.
const maxPerWorkspace = 1024

// agent is the far end of one tunnel.
type agent struct {
	target  string
	session *tunnel.Session
	http.RoundTripper
}

func newAgent(target string, session *tunnel.Session, idle time.Duration) *agent {
	return &agent{target, session, &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return session.Open(idle) },
		DisableKeepAlives: true, DisableCompression: true, ResponseHeaderTimeout: replyTimeout, MaxResponseHeaderBytes: 64 << 10,
	}}
}

// directory has this replica's tunnels, and counts the streams in them. The workspace
// of a plain API server has the empty name.
type directory struct {
	mu      sync.Mutex // guards all below
	agents  map[logicalcluster.Name][]*agent
	streams map[logicalcluster.Name]int
	// added is closed, and replaced, when a tunnel is added.
	added chan struct{}
}

func newDirectory() *directory {
	return &directory{agents: map[logicalcluster.Name][]*agent{}, streams: map[logicalcluster.Name]int{}, added: make(chan struct{})}
}

func (d *directory) hasRoom(workspace logicalcluster.Name) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.agents[workspace]) < maxPerWorkspace
}

// add keeps a target's other tunnels: until one is found dead, either may be the live one.
func (d *directory) add(workspace logicalcluster.Name, a *agent) (remove func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.agents[workspace] = append(d.agents[workspace], a)
	close(d.added)
	d.added = make(chan struct{})
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.agents[workspace] = slices.DeleteFunc(d.agents[workspace], func(other *agent) bool { return other == a })
		if len(d.agents[workspace]) == 0 {
			delete(d.agents, workspace)
		}
	}
}

// await returns the tunnels of a target, or if that is empty of all targets. While there
// are none, it waits until ctx ends.
func (d *directory) await(ctx context.Context, workspace logicalcluster.Name, target string) []*agent {
	for {
		d.mu.Lock()
		found := slices.DeleteFunc(slices.Clone(d.agents[workspace]), func(a *agent) bool { return target != "" && a.target != target })
		added := d.added
		d.mu.Unlock()
		if len(found) > 0 {
			return found
		}
		select {
		case <-added:
		case <-ctx.Done():
			return nil
		}
	}
}

// takeStream returns nil if the workspace has limit streams already.
func (d *directory) takeStream(workspace logicalcluster.Name, limit int) (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.streams[workspace] >= limit {
		return nil
	}
	d.streams[workspace]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.streams[workspace]--; d.streams[workspace] == 0 {
			delete(d.streams, workspace)
		}
	}
}
