// Package engine syncs one workspace with the cluster. For each object it gathers
// the facts, has package decide choose a step, and takes that step.
package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// workers is how many objects of one resource of one binding are in flight. A server
// takes a backlog in larger batches the more there are, and client-go keeps 25 idle connections.
const workers = 24

// Config is a binding that is connected to its workspace.
type Config struct {
	Renderer  *render.Renderer
	Mapper    naming.Mapper
	Workspace *kube.Client
	Cluster   *cluster.Cluster
	Monitor   *heartbeat.Monitor
	// PodURL and PodCA are how pods reach the workspace.
	PodURL string
	PodCA  []byte
	// Webhook is set if the agent has one.
	Webhook bool

	Log     *slog.Logger
	Metrics metrics.Binding
	// Changed is called when Progress may have changed.
	Changed func()
}

// Engine runs once.
type Engine struct {
	Config
	binding   *v1alpha1.WorkspaceBinding
	ledger    *report.Ledger
	waits     waits
	createdAt time.Time
	tasks     scope

	// The caches that all resources depend on: three of the workspace, then the cluster's.
	target, namespaces, accounts *informer.Informer
	mapped, secrets, configMaps  *informer.Informer
	autoscalers                  *informer.Informer

	variableSources map[kube.Ref]*informer.Informer
	// operatorsPods stays empty without a webhook.
	operatorsPods *informer.Informer
	templates     atomic.Pointer[templateSet]
	// mapping lets one namespace at a time be counted and made.
	mapping sync.Mutex

	namespaceQueue *queue.Queue[report.Key]
	tokenQueue     *queue.Queue[tokenKey]
	namespaceGone  witnesses
	census         census
	ordering       ordering

	// fleet is nil until the targets are listed.
	fleet      atomic.Pointer[fleetView]
	targetLost atomic.Bool
	peers      peers
	claiming   claiming
	// copyStatuses stays empty until another target is involved.
	copyStatuses *informer.Informer

	proofs proofs
	// relay is nil if Events are not relayed.
	relay *relay

	resurvey   wake.Signal
	primed     atomic.Int32 // the shared caches whose handlers have heard of their first list
	wasFounded atomic.Bool  // all of them have
	allQueued  atomic.Bool  // and every key has been queued since
	started    atomic.Bool  // the first pass over all objects is done
	kindsMu    sync.RWMutex
	kindByKey  map[schema.GroupResource]*kind
}

// New makes an engine, which must be run: that releases its share of the
// cluster's informers.
func New(config Config) *Engine {
	e := &Engine{
		Config:    config,
		binding:   config.Renderer.Binding,
		ledger:    report.NewLedger(config.Changed),
		createdAt: time.Now(),
		resurvey:  wake.New(),
		kindByKey: map[schema.GroupResource]*kind{},
	}
	e.waits.scheduler, e.ordering.verdicts.scheduler = e.Workspace.Scheduler, e.Workspace.Scheduler
	e.proofs.due = wake.New()
	e.namespaceQueue = queue.New(4, e.syncNamespace)
	e.claiming.queue = queue.New(1, e.syncClaim)
	e.peers.wanted = make(chan struct{})
	e.peers.want = sync.OnceFunc(func() { close(e.peers.wanted) })
	e.tokenQueue = queue.New(4, e.syncToken)
	e.target = e.watchWorkspace(informer.Source{Ref: kube.Ref{Resource: v1alpha1.SyncTargets}})
	e.copyStatuses = e.watchWorkspace(informer.Source{Ref: kube.Ref{Resource: v1alpha1.CopyStatuses}})
	e.namespaces = e.watchWorkspace(informer.Source{Ref: kube.Ref{Resource: kube.Namespaces}, Witness: e.namespaceGone.saw})
	e.accounts = e.watchWorkspace(informer.Source{Ref: kube.Ref{Resource: kube.ServiceAccounts}})
	e.mapped = e.tasks.use(e.Cluster.Made(kube.Namespaces))
	e.secrets = e.tasks.use(e.Cluster.Made(kube.Secrets))
	e.configMaps = e.tasks.use(e.Cluster.Made(kube.ConfigMaps))
	e.autoscalers = e.tasks.use(e.Cluster.Autoscalers())
	e.variableSources, e.operatorsPods = map[kube.Ref]*informer.Informer{}, informer.New(informer.Source{})
	if e.Webhook {
		e.followOperatorsPods()
	}
	e.followVariables()
	e.Monitor.Keeper.Carry(e.saveOutcomes)
	return e
}

func (e *Engine) watchWorkspace(source informer.Source) *informer.Informer {
	source.Client, source.Side, source.Vouch = e.Workspace, "workspace", e.Monitor.Check
	if source.Trim == nil {
		source.Trim = func(obj *unstructured.Unstructured) { obj.SetManagedFields(nil) }
	}
	return informer.New(source)
}

// Run syncs until ctx ends, and returns when all of its goroutines have.
func (e *Engine) Run(ctx context.Context) {
	tasks := &e.tasks
	defer tasks.close()
	defer e.Metrics.Follow(e.sample)()
	e.followChanges(ctx, tasks)
	for _, cache := range []*informer.Informer{e.target, e.namespaces, e.accounts} {
		tasks.Go(func() { cache.Run(ctx) })
	}
	tasks.Go(func() { e.namespaceQueue.Run(ctx) })
	tasks.Go(func() { e.tokenQueue.Run(ctx) })
	tasks.Go(func() { e.claiming.queue.Run(ctx) })
	tasks.Go(func() { e.followPeers(ctx) })
	tasks.Go(func() { e.proveGuards(ctx) })
	if ptr.Deref(e.binding.Spec.Mirrors.Events, true) {
		e.relayEvents(ctx)
	}
	e.followAPIs(ctx)
}

// scope is the goroutines, informers and subscriptions that end together.
type scope struct {
	sync.WaitGroup
	cleanups []func()
}

func (s *scope) use(cache *informer.Informer, release func()) *informer.Informer {
	s.cleanups = append(s.cleanups, release)
	return cache
}

func (s *scope) subscribe(cache *informer.Informer, handler informer.Handler) {
	s.cleanups = append(s.cleanups, cache.Subscribe(handler))
}

func (s *scope) close() {
	s.Wait()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (e *Engine) kind(resource schema.GroupResource) *kind {
	e.Workspace.Scheduler.Yield("read", "resources")
	e.kindsMu.RLock()
	defer e.kindsMu.RUnlock()
	return e.kindByKey[resource]
}

func (e *Engine) kinds() []*kind {
	e.Workspace.Scheduler.Yield("read", "resources")
	e.kindsMu.RLock()
	defer e.kindsMu.RUnlock()
	all := make([]*kind, 0, len(e.kindByKey))
	for _, resource := range e.Renderer.Resources {
		if k := e.kindByKey[resource]; k != nil {
			all = append(all, k)
		}
	}
	return all
}

// key returns the key of an object in the workspace.
func (e *Engine) key(resource schema.GroupResource, namespace, name string) report.Key {
	return report.Key{Resource: resource, Namespace: namespace, ClusterNamespace: e.Mapper.Namespace(namespace), Name: name}
}

// stray reports whether a key is of a namespace that was mapped for another
// logical cluster. Nothing in this workspace is its original.
func (e *Engine) stray(key report.Key) bool {
	return key.ClusterNamespace != e.Mapper.Namespace(key.Namespace)
}

// ours returns obj if this binding made it, or else nil.
func (e *Engine) ours(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if marks.Label(obj, marks.Binding) != e.binding.Name {
		return nil
	}
	return obj
}

// mappedNamespace returns the key's namespace in the cluster, or nil unless this
// binding made it for that namespace of the workspace.
func (e *Engine) mappedNamespace(key report.Key) *unstructured.Unstructured {
	namespace := e.ours(e.mapped.Get("", key.ClusterNamespace))
	if marks.Annotation(namespace, marks.Namespace) != key.Namespace {
		return nil
	}
	return namespace
}

// Target returns the binding's target as last seen, or nil.
func (e *Engine) Target() *unstructured.Unstructured {
	return e.target.Get("", e.binding.Spec.SyncTarget)
}
