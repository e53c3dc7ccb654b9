// Package syncer runs the wsync agent. A program can use it to build an agent
// with plugins of its own.
package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/endpoints"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/program/version"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/agent"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
	"github.com/wsync-dev/wsync/syncer/internal/sharing"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
	"github.com/wsync-dev/wsync/syncer/internal/webhook"
	"github.com/wsync-dev/wsync/transformations"
)

// clusterInFlight bounds the requests to the cluster, for all bindings together.
const clusterInFlight = 64

// Options configures an agent. All but Cluster may be left zero.
type Options struct {
	// Cluster is the cluster that the agent serves.
	Cluster *rest.Config
	// Plugins are offered to bindings besides the built-in ones.
	Plugins []transformations.Plugin
	// BindingSelector is a label selector for the bindings to serve. Empty means all.
	BindingSelector string
	// QPS and Burst limit the rate of requests to each server. Zero means no limit
	// but the one on requests in flight.
	QPS   float32
	Burst int
	// HeartbeatInterval is 30 seconds if zero.
	HeartbeatInterval time.Duration
	// LeaderElectionNamespace holds the Leases by which replicas share the bindings.
	// Empty turns that off, and this replica serves them all.
	LeaderElectionNamespace string
	// MetricsAddress serves /metrics, and HealthAddress /healthz and /readyz. Empty
	// or "0" turns each off.
	MetricsAddress, HealthAddress string
	// PprofAddress serves Go's profiles under /debug/pprof/, to anybody who can reach
	// it. Empty or "0" turns it off.
	PprofAddress string
	// WebhookAddress serves the webhook for the pods that operators make. Empty or
	// "0" turns it off. WebhookEndpoint is how the cluster's API server reaches that:
	// an https URL, or NAMESPACE/NAME of a Service with port 443.
	WebhookAddress, WebhookEndpoint string
	// WebhookOnly makes this a replica that serves the webhook and no binding, so that no
	// workspace can slow it or exhaust its memory. The other replicas, with the same options
	// but for this one, register it. WSYNC_WEBHOOK_ONLY=true in the environment sets it too.
	WebhookOnly bool
	// DNSNamespace is the namespace in which ServeDNS runs. If it is empty, pods keep
	// the cluster's DNS. ClusterDomain is cluster.local if empty.
	DNSNamespace, ClusterDomain string
	// Log is slog's default logger if nil.
	Log *slog.Logger
}

// Run serves the cluster's bindings until ctx ends, and then returns nil once
// all work has stopped. It fails at once if it cannot reach the cluster.
func Run(ctx context.Context, options Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	endpoint, err := webhook.ParseEndpoint(options.WebhookEndpoint)
	if err != nil && endpoints.IsOn(options.WebhookAddress) {
		return err
	}
	share, fence, err := options.sharing()
	if err != nil {
		return fmt.Errorf("the cluster's kubeconfig: %w", err)
	}
	registry := metrics.New(options.component())
	config := rest.CopyConfig(options.Cluster)
	config.UserAgent = version.AgentUserAgent()
	traffic.Limit(config, options.QPS, options.Burst)
	config.DisableCompression = true   // the cluster is near, and gzip costs both ends CPU
	streams := rest.CopyConfig(config) // they have a limit of their own, and take no slot from syncing
	traffic.Limit(streams, options.QPS, options.Burst)
	config.Wrap(traffic.ClusterGate(clusterInFlight, registry.Throttled("cluster")).Wrap)
	cluster, err := kube.NewFenced(config, fence)
	if err != nil {
		return fmt.Errorf("the cluster's kubeconfig: %w", err)
	}
	cluster.ScheduleBy(schedule.From(ctx))
	clusterID, err := cluster.ClusterID(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	a := agent.New(agent.Config{
		Cluster: cluster, Fence: fence, ClusterID: clusterID, BindingSelector: options.BindingSelector, Plugins: options.Plugins, WebhookName: options.instanceName("wsync"),
		QPS: options.QPS, Burst: options.Burst, HeartbeatInterval: options.HeartbeatInterval, Log: options.Log, Metrics: registry,
		ClusterREST: streams, DNSNamespace: options.DNSNamespace, ClusterDomain: options.ClusterDomain,
	})
	options.Log.Info("starting the "+options.component(), "version", version.String(), "cluster", cluster.Host)

	group, ctx := errgroup.WithContext(ctx)
	if endpoints.IsOn(options.WebhookAddress) {
		hook := a.EnableWebhook(endpoint)
		group.Go(func() error {
			return endpoints.Serve(ctx, "the webhook", options.WebhookAddress, hook, hook.TLSConfig())
		})
	}
	group.Go(func() error { return endpoints.ServeMetrics(ctx, options.MetricsAddress, registry.Gatherer()) })
	group.Go(func() error { return endpoints.ServeHealth(ctx, options.HealthAddress, a.Ready) })
	group.Go(func() error { return endpoints.ServeProfiles(ctx, options.PprofAddress) })
	group.Go(func() error { a.Watch(ctx); return nil })
	if !options.WebhookOnly {
		group.Go(func() error { a.WatchExports(ctx); return nil })
	}
	group.Go(func() error { a.Serve(ctx, share); return nil })
	return group.Wait()
}

func (o *Options) complete() error {
	if _, err := labels.Parse(o.BindingSelector); err != nil {
		return fmt.Errorf("the binding selector: %w", err)
	}
	switch {
	case o.Cluster == nil:
		return errors.New("no cluster is given")
	case o.QPS < 0 || o.Burst < 0:
		return errors.New("qps and burst cannot be negative")
	case o.HeartbeatInterval < 0:
		return errors.New("the heartbeat interval cannot be negative")
	}
	if err := o.completeWebhook(); err != nil {
		return err
	}
	o.HeartbeatInterval = cmp.Or(o.HeartbeatInterval, 30*time.Second)
	o.Burst = cmp.Or(o.Burst, max(1, int(2*o.QPS)))
	o.Log = cmp.Or(o.Log, slog.Default())
	return completeDNS(o.DNSNamespace, &o.ClusterDomain)
}

// sharing returns how this replica gets its share of the work, and the fence that
// its writes must pass, if any.
func (o *Options) sharing() (func(context.Context, sharing.Work), *kube.Fence, error) {
	if o.WebhookOnly {
		return noShare, nil, nil
	}
	if o.LeaderElectionNamespace == "" {
		return sharing.Alone, nil, nil
	}
	// A client of its own, so that renewals never queue behind the work.
	config := rest.CopyConfig(o.Cluster)
	config.UserAgent, config.QPS, config.RateLimiter = version.AgentUserAgent(), 0, nil
	client, err := kube.New(config)
	if err != nil {
		return nil, nil, err
	}
	replica := sharing.New(sharing.Config{Cluster: client, Namespace: o.LeaderElectionNamespace, Agent: o.instanceName("wsync-agent"), Log: o.Log})
	return replica.Run, kube.NewFence(replica.MayWrite), nil
}

// instanceName keeps apart the objects of agents that serve different bindings.
func (o *Options) instanceName(base string) string {
	if o.BindingSelector == "" {
		return base
	}
	return base + "-" + naming.Hash(o.BindingSelector)
}
