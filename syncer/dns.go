package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/endpoints"
	"github.com/wsync-dev/wsync/internal/program/version"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
	"github.com/wsync-dev/wsync/syncer/internal/nameserver"
)

// DNSOptions configures the DNS server. All but Cluster may be left zero.
type DNSOptions struct {
	Cluster *rest.Config
	// Namespace and ClusterDomain must be the agent's DNSNamespace and ClusterDomain.
	// They are wsync-system and cluster.local if empty.
	Namespace, ClusterDomain string
	// ResolvConf has the cluster's DNS servers and the node's search domains. It is
	// /etc/resolv.conf if empty. Upstreams, as IP or IP:PORT, replace its servers.
	ResolvConf string
	Upstreams  []string
	// Address is the IP address to listen on. Empty means all.
	Address string
	// MetricsAddress and HealthAddress are as in Options.
	MetricsAddress, HealthAddress string
	// Log is slog's default logger if nil.
	Log *slog.Logger
}

// ServeDNS answers the pods of every binding by their workspace's names for
// namespaces, until ctx ends. Run it apart from the agent, so that pods resolve
// while that restarts.
func ServeDNS(ctx context.Context, options DNSOptions) error {
	server, err := options.server()
	if err != nil {
		return err
	}
	server.Log.Info("starting the DNS server", "version", version.String(), "cluster", server.Cluster.Host)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return endpoints.ServeMetrics(ctx, options.MetricsAddress, server.Metrics.Gatherer()) })
	group.Go(func() error { return endpoints.ServeHealth(ctx, options.HealthAddress, server.Ready) })
	group.Go(func() error { server.Run(ctx); return nil })
	return group.Wait()
}

func (o DNSOptions) server() (*nameserver.Server, error) {
	if _, err := netip.ParseAddr(o.Address); o.Address != "" && err != nil {
		return nil, fmt.Errorf("the address to listen on, %q, is not an IP address; each binding has a port of its own", o.Address)
	}
	if o.Cluster == nil {
		return nil, errors.New("no cluster is given")
	}
	if err := completeDNS(o.Namespace, &o.ClusterDomain); err != nil {
		return nil, err
	}
	upstream, err := nameserver.ReadUpstream(cmp.Or(o.ResolvConf, "/etc/resolv.conf"), o.Upstreams, o.ClusterDomain)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(o.Cluster)
	config.UserAgent = version.CommandUserAgent()
	cluster, err := kube.New(config)
	if err != nil {
		return nil, fmt.Errorf("the cluster's kubeconfig: %w", err)
	}
	return &nameserver.Server{
		Cluster: cluster, Namespace: cmp.Or(o.Namespace, naming.SystemNamespace), ClusterDomain: o.ClusterDomain,
		Upstream: upstream, Address: o.Address, Log: cmp.Or(o.Log, slog.Default()), Metrics: metrics.New("dns"),
	}, nil
}

// completeDNS checks the settings that the agent and the DNS server share.
func completeDNS(namespace string, clusterDomain *string) error {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("the DNS server's namespace, %q, is not the name of one", namespace)
	}
	domain := strings.TrimSuffix(strings.ToLower(cmp.Or(*clusterDomain, "cluster.local")), ".")
	if len(validation.IsDNS1123Subdomain(domain)) > 0 {
		return fmt.Errorf("the cluster domain, %q, is not a domain such as cluster.local", *clusterDomain)
	}
	*clusterDomain = domain
	return nil
}
