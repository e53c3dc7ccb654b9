package agent

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/program/version"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/credentials"
	"github.com/wsync-dev/wsync/syncer/internal/engine"
	"github.com/wsync-dev/wsync/syncer/internal/exports"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

const (
	firstRetry = 200 * time.Millisecond
	lastRetry  = 5 * time.Second
	// workspaceInFlight bounds the requests to one workspace.
	workspaceInFlight = 32
)

func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: firstRetry, Factor: 2, Cap: lastRetry, Steps: math.MaxInt}
}

// connection is one spec of a binding with one kubeconfig. It runs an engine
// whenever the workspace is the one on record.
type connection struct {
	*runner
	kubeconfig []byte
	rest       *rest.Config
	renderer   *render.Renderer
	// export is nil unless the workspace has joined through one.
	export *exports.Connection
	// proxyCA verifies kubernetes.default.svc. It is empty if there is none, or it is not known.
	proxyCA string
	stop    func()
	link    link
	// heartbeatDue runs only while the connection is syncing.
	heartbeatDue wake.Task

	stateMu sync.Mutex
	state   connectionState
}

type connectionState struct {
	workspace *kube.Client
	target    string
	engine    *engine.Engine
	// contact is the outcome of the last check, and renewal that of the last renewal
	// of the agent's token.
	contact, renewal error
	podAddress       report.PodAddress
	tunnel           report.Tunnel
	// tunnelRights says which rights the agent lacks for its tunnels.
	tunnelRights string
	// retiring are the resources, no longer listed, whose finalizers are yet to go.
	retiring []v1alpha1.ResourceStatus
}

func (c *connection) update(change func(*connectionState)) {
	c.stateMu.Lock()
	change(&c.state)
	c.stateMu.Unlock()
	c.changed()
}

func (c *connection) current() connectionState {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	return c.state
}

func (c *connection) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	c.link = c.newLink(ctx)
	c.stop = func() { cancel(); done.Wait(); c.link.close() }
	done.Go(func() {
		schedule.From(ctx).Yield("start", "connection")
		c.startRetiring(ctx, &done)
		for failures := 0; ; failures++ {
			err := c.connectInTurn(ctx, failures)
			if ctx.Err() != nil {
				return
			}
			c.update(func(s *connectionState) { s.engine, s.contact = nil, err })
			if !c.link.awaitRetry(ctx, err) {
				return
			}
		}
	})
}

// connect syncs until the workspace proves to be another, or ctx ends. Once it
// is syncing, an outage does not end it.
func (c *connection) connect(parent context.Context) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	binding := c.renderer.Binding
	config := rest.CopyConfig(c.rest)
	schedule.From(ctx).Route(config)
	config.UserAgent = version.AgentUserAgent()
	traffic.Limit(config, c.config.QPS, c.config.Burst)
	config.Wrap(traffic.WorkspaceGate(workspaceInFlight, c.config.Metrics.Throttled("workspace")).Wrap)
	token := credentials.Adopt(config, c.config.Cluster, binding)
	workspace, err := kube.NewFenced(config, c.config.Fence)
	if err != nil {
		return err
	}
	workspace.ScheduleBy(schedule.From(ctx))
	if err := cmp.Or(token.Load(ctx), c.keeper.Reload(ctx)); err != nil {
		return err
	}
	c.update(func(s *connectionState) { s.workspace, s.target = workspace, binding.Spec.SyncTarget })
	monitor := heartbeat.NewMonitor(heartbeat.Config{
		Workspace: workspace, Keeper: c.keeper, Target: binding.Spec.SyncTarget,
		Holder: naming.Holder(c.config.ClusterID, binding.Name), Interval: c.config.HeartbeatInterval, Enrolment: c.link.newEnrolment(),
		Observe: func(err error) {
			c.update(func(s *connectionState) { s.contact = err })
			if stop := new(heartbeat.Stop); errors.As(err, &stop) {
				end(stop)
			}
		},
	})
	if err := monitor.Begin(ctx); err != nil {
		if stop := new(heartbeat.Stop); errors.As(context.Cause(ctx), &stop) && stop.Held {
			// A hold may last longer than the token.
			c.renew(parent, token, workspace)
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	c.served.Store(&servedTarget{binding: binding, host: c.rest.Host, workspace: workspace})
	syncing, waits, err := c.newEngine(ctx, workspace, monitor)
	if err != nil {
		return err
	}
	var tasks sync.WaitGroup
	waitForHeartbeats := c.keepBeating(ctx, monitor, token)
	tasks.Go(func() { c.keepTunnels(ctx, token) })
	tasks.Go(func() { c.watchTunnelRights(ctx) })
	for err == nil && len(waits) > 0 {
		// An engine's resources and its pods' CAs are fixed, so another one takes up the rest.
		untilFound, found := context.WithCancel(ctx)
		for _, await := range waits {
			tasks.Go(func() {
				defer found()
				await(untilFound)
			})
		}
		syncing.Run(untilFound)
		found()
		syncing, waits, err = c.newEngine(ctx, workspace, monitor)
	}
	if err == nil {
		syncing.Run(ctx)
	}
	end(err)
	waitForHeartbeats()
	tasks.Wait()
	return context.Cause(ctx)
}

// newEngine also returns a wait for each thing that the engine goes without: rights to
// default resources, and the gateway's CA.
func (c *connection) newEngine(ctx context.Context, workspace *kube.Client, monitor *heartbeat.Monitor) (_ *engine.Engine, waits []func(context.Context), _ error) {
	renderer, withheld, err := c.permittedTerms(ctx, workspace)
	if err != nil {
		return nil, nil, err
	}
	logicalCluster := c.keeper.Record().LogicalCluster
	address, err := c.findPodAddress(ctx, workspace)
	if err != nil {
		return nil, nil, err
	}
	if len(withheld) > 0 {
		waits = append(waits, func(ctx context.Context) { c.awaitRights(ctx, workspace, withheld) })
	}
	if address.lacksGatewayCA {
		waits = append(waits, c.awaitGatewayCA)
	}
	syncing := engine.New(engine.Config{
		Renderer: renderer, Withheld: withheld, Mapper: renderer.Mapper(logicalCluster), Workspace: workspace, Cluster: c.cluster, Monitor: monitor,
		PodAccess: address.PodAccess, Webhook: c.webhook != nil, Log: c.log, Metrics: c.metrics, Changed: c.changed,
		Informers: c.sharedInformers(workspace, monitor), SharedAPIs: c.link.sharedAPIs(),
	})
	c.update(func(s *connectionState) { s.engine, s.podAddress = syncing, address.report })
	return syncing, waits, nil
}

// keepBeating follows a first contact that has gone well.
func (c *connection) keepBeating(ctx context.Context, monitor *heartbeat.Monitor, token *credentials.Token) (wait func()) {
	begun, failures := false, 0
	defer c.heartbeatDue.Raise()
	return c.heartbeatDue.Start(ctx, "heartbeat", func(ctx context.Context) time.Duration {
		var err error
		if begun {
			err = monitor.Keep(ctx)
		}
		begun = true
		if err != nil {
			failures++
			return c.link.heartbeatRetry(failures)
		}
		failures = 0
		c.metrics.Beat(c.keeper.Record().Heartbeat)
		c.renew(ctx, token, monitor.Workspace)
		return c.config.HeartbeatInterval
	})
}

func (c *connection) renew(ctx context.Context, token *credentials.Token, workspace *kube.Client) {
	if err := token.RenewIfDue(ctx, workspace); err != nil || c.current().renewal != nil {
		c.update(func(s *connectionState) { s.renewal = err })
	}
	if claims, ok := token.Claims(); ok {
		c.metrics.Token(claims.Issued, claims.Expires)
	}
}

// obstacle returns what keeps the connection from being ready, if anything.
func (s connectionState) obstacle() *report.Problem {
	var stop *heartbeat.Stop
	switch {
	case errors.As(s.contact, &stop):
		return &report.Problem{Reason: stop.Reason, Message: stop.Message, Held: stop.Held}
	case s.contact != nil:
		return &report.Problem{Reason: "Disconnected", Message: s.contact.Error()}
	case s.renewal != nil:
		return &report.Problem{Reason: "TokenNotRenewed", Message: s.renewal.Error()}
	}
	return nil
}
