// Package agent serves every binding in a cluster, each with a runner of its own.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/exports"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
	"github.com/wsync-dev/wsync/syncer/internal/shards"
	"github.com/wsync-dev/wsync/syncer/internal/sharing"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
	"github.com/wsync-dev/wsync/syncer/internal/webhook"
	"github.com/wsync-dev/wsync/syncer/internal/wildcard"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Config sets up an Agent.
type Config struct {
	Cluster *kube.Client
	// ClusterREST is what Cluster was made from, for the streams that it cannot carry.
	ClusterREST *rest.Config
	// Fence guards the writes to workspaces, as it does Cluster's. It may be nil.
	Fence *kube.Fence
	// ClusterID tells this cluster from others.
	ClusterID       string
	BindingSelector string
	// WebhookName names the webhook's objects, whether it is on or not.
	WebhookName string
	Plugins     []transformations.Plugin
	// DNSNamespace is where `wsync dns` runs for ClusterDomain, or empty.
	DNSNamespace, ClusterDomain string
	// QPS and Burst limit the requests to each workspace.
	QPS               float32
	Burst             int
	HeartbeatInterval time.Duration
	Log               *slog.Logger
	Metrics           *metrics.Registry
}

// Agent follows the bindings.
type Agent struct {
	config   Config
	cluster  *cluster.Cluster
	bindings *informer.Informer
	exports  *exports.Set
	shards   *shards.Registry
	watches  wildcard.Pool
	shares   exportShares

	starts starts
	// lastRenderer is the last that was made for any binding.
	lastRenderer atomic.Pointer[render.Renderer]

	webhook   *webhook.Webhook // nil if it is off
	renderers sync.Map         // the webhook's *render.Renderer by binding
	reporters sync.Map         // the set of *runner that tell of its state
}

// New makes an agent. It sends nothing yet.
func New(config Config) *Agent {
	a := &Agent{config: config, cluster: cluster.New(config.Cluster, budget.ProcessPool()), bindings: informer.New(informer.Source{
		Client: config.Cluster, Side: "cluster", Ref: kube.Ref{Resource: v1alpha1.WorkspaceBindings}, LabelSelector: config.BindingSelector,
		BindingOf: (*unstructured.Unstructured).GetName, DropManagedFields: true, Pack: true,
	})}
	a.exports = exports.NewSet(exports.Config{
		Cluster: a.cluster, Fence: config.Fence, Selector: config.BindingSelector, QPS: config.QPS, Burst: config.Burst, Log: config.Log,
	})
	a.shards = shards.NewRegistry(a.bindings)
	return a
}

// Watch keeps the bindings cached until ctx ends. Every replica does this, so
// that Ready tells whether it could take any of them over.
func (a *Agent) Watch(ctx context.Context) {
	defer a.bindings.Subscribe(informer.Handler{Health: func() {
		if a.bindings.Health().Err != nil {
			a.config.Log.Warn("not ready", "cause", a.Ready())
		}
	}})()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if a.webhook != nil {
		tasks.Go(func() { a.runWebhook(ctx) })
	}
	a.bindings.Run(ctx)
}

// Ready returns nil while the agent can see the bindings. No workspace has a say
// in this: one tenant's trouble must not stop a rollout of the agent.
func (a *Agent) Ready() error {
	switch health := a.bindings.Health(); {
	case apierrors.IsNotFound(health.Err):
		return errors.New("the cluster has no WorkspaceBinding CRD yet; `wsync install` or `wsync bind` makes it")
	case health.Err != nil:
		return fmt.Errorf("cannot watch the bindings: %w", health.Err)
	case !health.Listed():
		return errors.New("starting")
	case a.webhook != nil && !errors.Is(a.webhook.Err(), webhook.ErrUnregistered): // a rollout must not wait for an old leader
		return a.webhook.Err()
	}
	return nil
}

// wiring is what a runner cannot change while it runs.
type wiring struct {
	uid       types.UID
	secret    v1alpha1.SecretKeyReference
	syncsPods bool
	export    string
}

// Serve runs the bindings that share gives to this replica, until ctx ends, and
// returns when all have stopped.
func (a *Agent) Serve(ctx context.Context, share func(context.Context, sharing.Work)) {
	changed := wake.New()
	var stale atomic.Bool
	stale.Store(true)
	invalidate := func() {
		stale.Store(true)
		changed.Raise()
	}
	defer a.bindings.Subscribe(informer.Handler{Health: invalidate, Object: func(event informer.Event) {
		if respecified(event) {
			invalidate()
		}
	}})()
	// A revocation outlasts the serving of its binding.
	revoking, cancel := context.WithCancel(ctx)
	var revocations sync.WaitGroup
	defer revocations.Wait()
	defer cancel()
	serve := func(ctx context.Context, name string) {
		a.serveBinding(ctx, name, func(last *servedTarget) {
			if last != nil && revoking.Err() == nil {
				stopped := time.Now()
				revocations.Go(func() { a.revokeIfDeleted(revoking, last, stopped) })
			}
		})
	}
	var names []string
	var known bool
	share(ctx, sharing.Work{Changed: changed, Serve: serve, Lead: a.lead, Bindings: func() ([]string, bool) {
		if stale.Swap(false) { // the replicas also ask at each change of a Lease
			known = a.bindings.Health().Listed()
			names = a.inService()
		}
		return names, known
	}})
}

// respecified reports whether more of a binding has changed than its status.
func respecified(event informer.Event) bool {
	return event.Old == nil || event.New == nil || event.Old.GetUID() != event.New.GetUID() || event.Old.GetGeneration() != event.New.GetGeneration() ||
		isInService(event.Old) != isInService(event.New)
}

// serveBinding keeps a runner going for a binding's present wiring, until ctx ends. It calls left
// for each binding of that name that it has stopped serving, with nil if that never reached its workspace.
func (a *Agent) serveBinding(ctx context.Context, name string, left func(*servedTarget)) {
	ctx = traffic.ForBinding(ctx, name)
	memory, leave := a.cluster.Serve(name)
	defer leave()
	changed := wake.New()
	defer a.bindings.Subscribe(informer.Handler{Binding: name, Object: func(event informer.Event) {
		if respecified(event) {
			changed.Raise()
		}
	}})()
	var current wiring
	stop := func() {}
	var served atomic.Pointer[servedTarget]
	defer func() {
		stop()
		left(served.Load())
	}()
	for changed.Wait(ctx, "binding") {
		obj := a.bindings.Get("", name)
		if obj == nil {
			continue // it is about to be taken from this replica
		}
		binding, err := kube.As[v1alpha1.WorkspaceBinding](obj)
		if err != nil {
			a.config.Log.Error("cannot read a binding", "binding", name, "cause", err)
			continue
		}
		memory.SetLimits(binding.Spec.Budget)
		if next := wiringOf(binding); next != current {
			stop()
			if next.uid != current.uid {
				left(served.Swap(nil))
			}
			runnerCtx, cancel := context.WithCancel(ctx)
			wait := a.newRunner(binding, &served).start(runnerCtx, next)
			// Everything in a runner ends with its context, so this is brief.
			current, stop = next, func() { cancel(); wait() }
		}
	}
}

func wiringOf(binding *v1alpha1.WorkspaceBinding) wiring {
	w := wiring{uid: binding.UID, secret: binding.Spec.KubeconfigSecretRef, syncsPods: slices.Contains(render.ResourceNames(binding), kinds.Pods.String())}
	if enrolment := binding.Spec.Enrolment; enrolment != nil {
		w.export = enrolment.ExportBinding
	}
	return w
}

func isInService(binding *unstructured.Unstructured) bool {
	return marks.InService(binding)
}

// inService returns the names of the bindings to serve, in order.
func (a *Agent) inService() []string {
	var names []string
	for binding := range a.bindings.MetadataOf("") {
		if isInService(binding) {
			names = append(names, binding.GetName())
		}
	}
	slices.Sort(names)
	return names
}
