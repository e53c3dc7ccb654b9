// Package endpoints serves what wsync's servers offer to those who run them: metrics,
// health probes and profiles.
package endpoints

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wsync-dev/wsync/internal/program/version"
)

// NewRegistry returns a registry with the metrics of the build, of Go and of the process.
func NewRegistry(component string) *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "wsync_build_info", Help: "Always 1, labelled with the command and the version.",
		ConstLabels: prometheus.Labels{"component": component, "version": version.String()},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// ServeMetrics serves /metrics.
func ServeMetrics(ctx context.Context, address string, registry prometheus.Gatherer) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return Serve(ctx, "metrics", address, mux, nil)
}

// ServeHealth serves /healthz and /readyz.
func ServeHealth(ctx context.Context, address string, ready func() error) error {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	return Serve(ctx, "health probes", address, mux, nil)
}

// ServeProfiles serves Go's profiles under /debug/pprof/.
func ServeProfiles(ctx context.Context, address string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return Serve(ctx, "profiles", address, mux, nil)
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}

// IsOn reports whether an address is one to listen on.
func IsOn(address string) bool { return address != "" && address != "0" }

// Serve serves until ctx ends, unless the address is off. It speaks TLS if secure is set.
func Serve(ctx context.Context, what, address string, handler http.Handler, secure *tls.Config) error {
	if !IsOn(address) {
		return nil
	}
	server := &http.Server{
		Addr: address, Handler: handler, TLSConfig: secure,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // failed handshakes, and not as JSON
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	listen := server.ListenAndServe
	if secure != nil {
		listen = func() error { return server.ListenAndServeTLS("", "") }
	}
	if err := listen(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", what, err)
	}
	return nil
}
