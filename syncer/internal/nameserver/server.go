package nameserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

// Server answers the pods of all bindings. It only reads the cluster, and during an
// outage goes on with what it last saw.
type Server struct {
	Cluster *kube.Client
	// Namespace has the bindings' Services.
	Namespace     string
	ClusterDomain string
	Upstream      Upstream
	// Address is the IP address to listen on. Empty means all.
	Address string
	Log     *slog.Logger
	Metrics *metrics.Registry

	directory atomic.Pointer[directory]
	ready     atomic.Bool
}

// Ready returns nil once the server answers. No later trouble changes that: taking
// every replica out of service would only add to it.
func (s *Server) Ready() error {
	if !s.ready.Load() {
		return errors.New("the cluster's namespaces and the bindings' Services have not been read yet")
	}
	return nil
}

// Run serves until ctx ends, and returns when the last query is answered.
func (s *Server) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	due := wake.New()
	watch := func(source informer.Source) *informer.Informer {
		source.Client, source.Side = s.Cluster.Metadata, "cluster"
		source.Trim = keepMarks
		cache := informer.New(source)
		cache.Subscribe(informer.Handler{Object: func(informer.Event) { due.Raise() }, Health: func() {
			if err := cache.Health().Err; err != nil {
				s.Log.Warn("cannot watch the cluster", "resource", source.Ref.Resource.Resource, "cause", err)
			}
			due.Raise()
		}})
		tasks.Go(func() { cache.Run(ctx) })
		return cache
	}
	namespaces, served := watch(informer.Source{Ref: kube.Ref{Resource: kube.Namespaces}}), watch(services(s.Namespace))

	ports := map[int]*port{}
	var err error
	for await(ctx, due, err != nil) {
		// Until then, an answer could deny a name that exists.
		if !namespaces.Health().Listed() || !served.Health().Listed() {
			continue
		}
		s.directory.Store(newDirectory(namespaces.All()))
		wanted := map[int]string{}
		for _, service := range served.All() {
			if number, binding := portOf(service.GetName()), marks.Label(service, marks.Binding); number != 0 && binding != "" {
				wanted[number] = binding
			}
		}
		for number, p := range ports {
			if wanted[number] != p.binding || p.failed() {
				delete(ports, number)
				// Its slowest query must not hold up the other bindings.
				tasks.Go(func() { p.close(); s.Metrics.Binding(p.binding).Forget(); due.Raise() })
			}
		}
		if err = s.openMissing(ports, wanted, due.Raise); err != nil {
			s.Log.Warn("cannot listen", "cause", err)
		}
		s.ready.Store(true)
	}
	for _, p := range ports {
		tasks.Go(p.close)
	}
}

func (s *Server) openMissing(ports map[int]*port, wanted map[int]string, onEnd func()) (all error) {
	for number, binding := range wanted {
		if ports[number] != nil {
			continue
		}
		p, err := s.open(net.JoinHostPort(s.Address, strconv.Itoa(number)), binding, onEnd)
		if err != nil {
			all = errors.Join(all, fmt.Errorf("for binding %s: %w", binding, err))
			continue
		}
		ports[number] = p
		s.Log.Info("answering for a binding", "binding", binding, "port", number)
	}
	return all
}
