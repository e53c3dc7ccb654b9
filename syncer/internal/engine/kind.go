package engine

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// kind syncs one resource. It has its own caches and queue, so that it can stop,
// fail or stall without the others.
type kind struct {
	*Engine
	pairing
	resource schema.GroupResource
	traits   kinds.Kind

	// originals and copies stay empty on a side that does not serve the resource.
	originals, copies *informer.Informer
	queue             *queue.Queue[report.Key]
	gone              witnesses
	memos             memos
	policySpans       sync.Map // the original's UID to a policySpan
	selectorRefusal   selectorRefusal
	usesAccounts      atomic.Bool
	queued            atomic.Bool // every key has been queued since all caches were filled
	importFailure     atomic.Pointer[error]
	hearing           hearing
	// discoveryFailedAt is in Unix nanoseconds.
	discoveryFailedAt atomic.Int64

	// sources stays empty unless mirrored is set. Mirrors are cached with the originals.
	mirrored       bool
	sources        *informer.Informer
	mirrorQueue    *queue.Queue[report.Key]
	dismissals     sync.Map // the source's UID to a dismissal
	tenantsSources sync.Map // the UIDs of sources that a copy gave rise to

	tasks  scope
	cancel context.CancelFunc
}

func (e *Engine) newKind(resource schema.GroupResource, p pairing) *kind {
	k := &kind{Engine: e, pairing: p, resource: resource, traits: e.Renderer.Kind(resource)}
	k.queue, k.mirrorQueue = queue.New(workers, k.syncObject), queue.New(mirrorWorkers, k.syncMirror)
	source := informer.Source{Ref: kube.Ref{Resource: p.workspace.Resource}, Witness: k.witness, Custom: !kinds.BuiltIn(resource), Pack: true}
	if k.traits.NeedsOwners {
		source.Trim = func(*unstructured.Unstructured) {}
	}
	k.originals, k.copies = e.watchWorkspace(source), informer.New(informer.Source{})
	if p.unusable == nil {
		k.copies = k.tasks.use(e.Cluster.Made(p.cluster.Resource))
	}
	if k.sources, k.mirrored = informer.New(informer.Source{}), p.cluster.Namespaced && render.Mirrors(e.binding, resource); k.mirrored {
		k.sources = k.tasks.use(e.Cluster.Unmarked(p.cluster.Resource))
	}
	return k
}

func (k *kind) start(ctx context.Context) {
	ctx, k.cancel = context.WithCancel(ctx)
	if k.workspace.Resource.Empty() {
		return
	}
	k.followOrder()
	// A cache's watch opens only once its list is queued, so workers must not slow that.
	k.tasks.subscribe(k.originals, informer.Handler{Object: k.originalChanged, Health: k.healthChanged, Listing: k.pauseBacklog})
	k.tasks.subscribe(k.copies, informer.Handler{Object: k.copyChanged, Health: k.healthChanged, Listing: k.pauseBacklog, Binding: k.binding.Name})
	k.tasks.subscribe(k.sources, informer.Handler{Object: k.sourceChanged, Health: k.requeueAll, Listing: k.pauseBacklog, Binding: k.binding.Name})
	k.tasks.Go(func() { k.originals.Run(ctx) })
	k.tasks.Go(func() { k.queue.Run(ctx) })
	k.tasks.Go(func() { k.mirrorQueue.Run(ctx) })
}

func (k *kind) stop() {
	k.cancel()
	k.tasks.close()
}

func (k *kind) setImportFailure(err error) {
	k.importFailure.Store(&err)
	k.Changed()
}

// trouble returns what is wrong with the resource as a whole, or nil.
func (k *kind) trouble() error {
	for _, err := range []error{ptr.Deref(k.importFailure.Load(), nil), k.unusable, k.originals.Health().Err, k.copies.Health().Err} {
		if err != nil {
			return err
		}
	}
	return nil
}

// listed reports whether both caches have been filled.
func (k *kind) listed() bool { return k.originals.Health().Listed() && k.copies.Health().Listed() }

// mayYetBeDiscovered reports whether it is too early to go on without an undiscovered
// resource: the engine is starting, or it has not been tried since the others' last list.
func (k *kind) mayYetBeDiscovered(lastList time.Time) bool {
	return k.undiscovered && (time.Since(k.createdAt) < startupPatience || time.Unix(0, k.discoveryFailedAt.Load()).Before(lastList))
}

func (k *kind) healthChanged() {
	if k.trouble() != nil {
		k.resurvey.Raise()
	}
	k.requeueAll()
	k.Changed()
}

func (k *kind) pauseBacklog() (resume func()) {
	objects, mirrors := k.queue.PauseBacklog(), k.mirrorQueue.PauseBacklog()
	return func() {
		objects()
		mirrors()
	}
}

func (k *kind) enqueue(key report.Key, backlog bool) {
	if backlog {
		k.queue.AddBacklog(key)
	} else {
		k.queue.Add(key)
	}
}

func (k *kind) originalKey(original *unstructured.Unstructured) report.Key {
	return k.key(k.resource, original.GetNamespace(), original.GetName())
}

// copyKey returns the key of an object in the cluster, if it is marked as a copy
// of this binding's.
func (k *kind) copyKey(obj *unstructured.Unstructured) (report.Key, bool) {
	if !marks.IsCopy(obj, k.resource, k.binding.Name) {
		return report.Key{}, false
	}
	key := report.Key{Resource: k.resource, ClusterNamespace: obj.GetNamespace(), Name: obj.GetName()}
	if key.ClusterNamespace != "" {
		// The namespace's word counts, not the object's: only the agent writes it.
		mapped := k.ours(k.mapped.Get("", key.ClusterNamespace))
		if mapped == nil {
			return report.Key{}, false
		}
		key.Namespace = marks.Annotation(mapped, marks.Namespace)
	}
	return key, true
}

func (k *kind) originalChanged(event informer.Event) {
	if event.New != nil && cascade(event.New) != nil {
		// The garbage collector may finish this deletion before a worker looks.
		k.gone.saw(event.New)
	}
	k.followScalePolicy(event)
	key := k.originalKey(event.Object())
	k.enqueue(key, event.Backlog)
	k.waits.wake(key)
	k.mirrorChanged(event)
	if k.relay != nil && marks.IsMirror(event.Old) && (event.New == nil || event.New.GetUID() != event.Old.GetUID()) {
		if source := k.inClusterCache(key.ClusterNamespace, render.SourceName(event.Old)); !going(source) {
			k.relay.mirrorLost(source)
		}
	}
}

func (k *kind) copyChanged(event informer.Event) {
	if k.mirrored && !marks.IsCopy(event.Object(), k.resource, k.binding.Name) {
		k.sourceChanged(event)
	}
	obj := event.New
	if !marks.IsCopy(obj, k.resource, k.binding.Name) {
		obj = event.Old
	}
	key, ok := k.copyKey(obj)
	if !ok && event.New == nil && marks.IsCopy(obj, k.resource, k.binding.Name) {
		// Its namespace went with it.
		key, ok = report.Key{Resource: k.resource, Namespace: marks.Annotation(obj, marks.Namespace), ClusterNamespace: obj.GetNamespace(), Name: obj.GetName()}, true
	}
	if !ok {
		return
	}
	k.enqueue(key, event.Backlog)
	k.waits.wake(key)
	if marks.Annotation(event.Old, marks.Tokens) != marks.Annotation(event.New, marks.Tokens) {
		k.requeueTokens(key, event.Old)
	}
	if event.New == nil && key.Namespace != "" {
		if selected, _ := k.selects(key.Namespace); !selected || k.stray(key) {
			k.namespaceQueue.Add(namespaceKey(key.Namespace, key.ClusterNamespace))
		}
	}
}

// fewNewcomers is how many originals without a copy go ahead of the others in a
// list, which mostly need no write. More are a backlog themselves.
const fewNewcomers = 200

// requeue queues objects of which it has only the metadata. It returns the originals
// without a copy, up to one more than fewNewcomers.
func (k *kind) requeue(inWorkspace iter.Seq[*unstructured.Unstructured], inCluster ...iter.Seq[*unstructured.Unstructured]) (uncopied []report.Key) {
	defer k.pauseBacklog()()
	k.ordering.verdicts.voidAll()
	for obj := range inWorkspace {
		if marks.IsMirror(obj) {
			k.mirrorChanged(informer.Event{New: obj, Backlog: true})
			continue
		}
		key := k.originalKey(obj)
		k.queue.AddBacklog(key)
		if len(uncopied) <= fewNewcomers && !k.copies.Has(key.ClusterNamespace, key.Name) {
			uncopied = append(uncopied, key)
		}
	}
	for _, objects := range inCluster {
		for obj := range objects {
			if key, ok := k.copyKey(obj); ok {
				k.queue.AddBacklog(key)
			} else if k.mirrored {
				k.sourceChanged(informer.Event{New: obj, Backlog: true})
			}
		}
	}
	return uncopied
}

func (k *kind) requeueAll() {
	if k.wasFounded.Load() && k.listed() {
		defer k.queued.Store(true)
	}
	uncopied := k.requeue(k.originals.MetadataOf(""), k.copies.MetadataOf(k.binding.Name), k.sources.MetadataOf(k.binding.Name))
	if len(uncopied) <= fewNewcomers && k.listed() {
		for _, key := range uncopied {
			k.queue.Promote(key)
		}
	}
}

func (k *kind) requeueIn(namespace, clusterNamespace string) {
	k.requeue(k.originals.MetadataIn(namespace), k.copies.MetadataIn(clusterNamespace), k.sources.MetadataIn(clusterNamespace))
}
