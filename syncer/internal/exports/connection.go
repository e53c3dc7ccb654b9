package exports

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/program/version"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/credentials"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
)

const (
	// tokenPoll is how often the leader looks whether its token is due, and each replica for a renewed one.
	tokenPoll  = time.Minute
	tokenRetry = 2 * time.Second
)

// Connection is an ExportBinding with one kubeconfig.
type Connection struct {
	*Export
	// Provider is the provider's workspace.
	Provider *kube.Client

	rest   *rest.Config
	token  *credentials.Token
	loaded chan struct{}
	slice  *informer.Informer
}

func newConnection(export *Export, config *rest.Config) (*Connection, error) {
	if _, path := connect.SplitURL(config.Host); path.Empty() {
		return nil, fmt.Errorf("the provider's kubeconfig must name a kcp workspace, and %s does not", config.Host)
	}
	config.UserAgent = version.AgentUserAgent()
	traffic.Limit(config, export.config.QPS, export.config.Burst)
	c := &Connection{Export: export, rest: config, loaded: make(chan struct{})}
	c.token = credentials.AdoptForExport(config, export.config.Cluster.Client, export.Binding())
	var err error
	if c.Provider, err = c.clientFor(config.Host); err != nil {
		return nil, err
	}
	c.slice = informer.New(informer.Source{Client: c.Provider, Side: "provider's workspace", Ref: kube.Ref{Resource: kcp.APIExportEndpointSlices, Name: export.Name}})
	return c, nil
}

func (c *Connection) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { c.followToken(ctx) })
	tasks.Go(func() {
		if c.AwaitToken(ctx) {
			defer c.slice.Subscribe(informer.Handler{Health: c.changes.Raise, Object: func(informer.Event) { c.changes.Raise() }})()
			c.slice.Run(ctx)
		}
	})
	return func() { cancel(); tasks.Wait() }
}

// followToken takes up the tokens that the leader renews.
func (c *Connection) followToken(ctx context.Context) {
	schedule.From(ctx).Yield("start", "provider's token")
	for c.token.Load(ctx) != nil {
		if !schedule.Sleep(ctx, "provider's token", tokenRetry) {
			return
		}
	}
	close(c.loaded)
	for schedule.Sleep(ctx, "provider's token", tokenPoll) {
		if claims, renewable := c.token.Claims(); renewable && time.Now().After(claims.RenewAt()) {
			_ = c.token.Load(ctx) // the present one lasts at least as long again
		}
	}
}

// AwaitToken returns once the connection has the newest token, as the kubeconfig's may have
// expired. It reports false if ctx has ended.
func (c *Connection) AwaitToken(ctx context.Context) bool {
	select {
	case <-c.loaded:
	case <-ctx.Done():
	}
	return schedule.Woke(ctx, "provider's token")
}

func keepToken(ctx context.Context, c *Connection) {
	for live := true; live; live = schedule.Sleep(ctx, "renewal of the provider's token", tokenPoll) {
		c.SetObstacle("TokenNotRenewed", c.token.RenewIfDue(ctx, c.Provider))
	}
}

func (c *Connection) clientFor(url string) (*kube.Client, error) {
	config := rest.CopyConfig(c.rest)
	config.Host = url
	c.config.Cluster.Client.Scheduler.Route(config)
	return c.newClient(config)
}

func (c *Connection) newClient(config *rest.Config) (*kube.Client, error) {
	client, err := kube.NewFenced(config, c.config.Fence)
	if err != nil {
		return nil, err
	}
	client.ScheduleBy(c.config.Cluster.Client.Scheduler)
	return client, nil
}

// Endpoints returns the URLs of the APIExport's virtual workspace, one for each shard. That one
// is missing says nothing of its workspaces: kcp may list a shard only while it has a binding.
func (c *Connection) Endpoints() ([]string, error) {
	health, slice := c.slice.Health(), c.slice.Get("", c.Name)
	switch {
	case !health.Listed() && health.Err != nil:
		return nil, health.Err
	case !health.Listed():
		return nil, ErrStarting
	case slice == nil:
		return nil, fmt.Errorf("the provider's workspace has no APIExportEndpointSlice %q; `wsync publish` makes it", c.Name)
	}
	var urls []string
	for _, endpoint := range fields.Objects(slice.Object, "status", "endpoints") {
		urls = append(urls, fields.String(endpoint, "url"))
	}
	slices.Sort(urls)
	return slices.Compact(urls), nil
}

// Virtual returns a client for one workspace, or for logicalcluster.Wildcard, as an endpoint serves it.
func (c *Connection) Virtual(endpoint string, workspace logicalcluster.Path) (*kube.Client, error) {
	if err := connect.CheckSecure(&rest.Config{Host: endpoint}); err != nil {
		return nil, fmt.Errorf("the APIExport's endpoint %s: %w", endpoint, err)
	}
	return c.clientFor(endpoint + workspace.RequestPath())
}

// Direct returns how a workspace itself is reached, which is by the way to the provider's.
func (c *Connection) Direct(logicalCluster string) *clientcmdapi.Cluster {
	base, _ := connect.SplitURL(c.rest.Host)
	return &clientcmdapi.Cluster{
		Server: base + logicalcluster.NewPath(logicalCluster).RequestPath(), CertificateAuthorityData: c.rest.CAData, TLSServerName: c.rest.ServerName,
	}
}

// WithToken returns a client for the workspace at a path or logical cluster name. It goes the
// way that Direct does, and has none of the provider's credentials.
func (c *Connection) WithToken(workspace, token string) (*kube.Client, error) {
	server := c.Direct(workspace)
	config := &rest.Config{
		Host: server.Server, BearerToken: token, UserAgent: c.rest.UserAgent,
		TLSClientConfig: rest.TLSClientConfig{CAData: server.CertificateAuthorityData, ServerName: server.TLSServerName},
	}
	c.config.Cluster.Client.Scheduler.Route(config)
	return c.newClient(config)
}
