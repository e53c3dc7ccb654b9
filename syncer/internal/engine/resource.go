package engine

import (
	"context"
	"iter"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/copies"
	"github.com/wsync-dev/wsync/syncer/internal/engine/mirrors"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// resource is one resource's caches and reconcilers. It routes the changes of the former to the latter.
type resource struct {
	*view.Resource
	engine  *Engine
	copies  *copies.Reconciler
	mirrors *mirrors.Reconciler
	// queued is set once every key has been, with both sides known.
	queued atomic.Bool
	stop   func()
}

func (e *Engine) resource(name schema.GroupResource) *resource {
	stored, _ := e.resources.Load(name)
	r, _ := stored.(*resource)
	return r
}

// running returns the resources that have started, in the binding's order.
func (e *Engine) running() (all []*resource) {
	for _, name := range e.env.Renderer.Resources {
		if r := e.resource(name); r != nil {
			all = append(all, r)
		}
	}
	return all
}

// replace starts a resource with new APIs, after it has stopped with the old.
func (e *Engine) replace(ctx context.Context, name schema.GroupResource, served view.APIs) *resource {
	res := e.view.Replace(name, served)
	if old := e.resource(name); old != nil {
		old.stop()
		e.env.Ledger.ForgetResource(name)
		e.env.Rights.DropResource(name)
		e.order.DropResource(old.Resource)
		e.tokens.DropResource(old.Resource)
		e.mirrors.Sources.DropResource(old.Resource)
	}
	r := &resource{Resource: res, engine: e, copies: copies.New(&e.copies, res), mirrors: mirrors.New(e.mirrors, res)}
	ctx, cancel := context.WithCancel(ctx)
	e.resources.Store(name, r)
	waitForCopies, waitForMirrors, waitForCaches := r.copies.Start(ctx), r.mirrors.Start(ctx), e.view.Follow(ctx, res, r)
	r.stop = func() {
		cancel()
		waitForCaches()
		waitForMirrors()
		waitForCopies()
	}
	if served.Unusable != nil {
		e.env.Log.Warn("cannot sync a resource", "resource", name.String(), "cause", served.Unusable)
	}
	e.env.Changed()
	return r
}

func (e *Engine) promote(key report.Key) {
	if r := e.resource(key.Resource); r != nil {
		r.copies.Promote(key)
	}
}

func (r *resource) IndexOriginal(change view.Change) {
	r.engine.order.IndexOriginal(r.Resource, change)
	r.engine.tokens.IndexOriginal(r.Resource, change)
	r.engine.copies.Planner.IndexOriginal(r.Resource, change.Event, func() bool {
		reader, err := r.engine.view.Peek()
		if err != nil {
			return true
		}
		pair, err := reader.Pair(r.Resource, reader.KeyOf(r.Name, change.Old.GetNamespace(), change.Old.GetName()))
		return err != nil || pair.Copy != nil
	})
}

func (r *resource) IndexCopy(change view.Change) {
	r.engine.order.IndexCopy(r.Resource, change)
	r.engine.tokens.IndexCopy(r.Resource, change)
}

func (r *resource) WorkspaceObjectChanged(event informer.Event) {
	reader, err := r.engine.view.Peek()
	if err != nil {
		return // every key is queued when the view is ready
	}
	key := reader.KeyOf(r.Name, event.Object().GetNamespace(), event.Object().GetName())
	r.noteInWorkspace(event)
	r.copies.Enqueue(key, event.Backlog)
	if offered.Covers(r.Name, key.Namespace, key.Name) {
		return
	}
	r.queueMirror(reader, event.Old, event.Backlog)
	r.queueMirror(reader, event.New, event.Backlog)
	if r.Mirrored && event.Old != nil && (event.New == nil || marks.IsMirror(event.Old) != marks.IsMirror(event.New)) {
		r.mirrors.Enqueue(key, event.Backlog) // a source may have been waiting for the name
	}
}

// queueMirror takes any object in the workspace, or nil.
func (r *resource) queueMirror(reader *view.Reader, obj *unstructured.Unstructured, backlog bool) {
	if marks.MirrorTarget(obj) == r.engine.env.Target() && !offered.Covers(r.Name, obj.GetNamespace(), obj.GetName()) {
		r.mirrors.Enqueue(reader.KeyOf(r.Name, obj.GetNamespace(), render.SourceName(obj)), backlog)
	}
}

func (r *resource) ClusterObjectChanged(event informer.Event) {
	r.engine.offers.UserChanged(r.Name, event)
	if r.Mirrored {
		r.engine.mirrors.Sources.ObjectChanged(r.Resource, event)
	}
	reader, err := r.engine.view.Peek()
	if err != nil {
		return // every key is queued when the view is ready
	}
	obj := event.Object()
	key, mapped := reader.KeyInCluster(r.Name, obj)
	wasCopy, isCopy := reader.IsCopy(r.Name, event.Old), reader.IsCopy(r.Name, event.New)
	if !mapped && event.New == nil {
		key.Namespace, mapped = marks.Annotation(obj, marks.Namespace), wasCopy // its namespace went with it
	}
	if !mapped {
		return
	}
	if r.Mirrored && (event.Old != nil && !wasCopy || event.New != nil && !isCopy) && !r.staysDeferred(mirrors.ReportKey(key), event, health.MirrorCanWait) {
		r.mirrors.Enqueue(key, event.Backlog)
	}
	if wasCopy || isCopy {
		r.noteRollout(event)
		if !r.staysDeferred(key, event, health.StatusCanWait) {
			r.copies.Enqueue(key, event.Backlog)
		}
		if marks.Annotation(event.Old, marks.Tokens) != marks.Annotation(event.New, marks.Tokens) || marks.Annotation(event.Old, marks.Hashes) != marks.Annotation(event.New, marks.Hashes) {
			r.engine.tokens.AddNamedBy(key, event.Old)
		}
	}
}

func (r *resource) HealthChanged() {
	if r.Err() != nil {
		r.engine.resurvey.Raise()
	}
	if reader, err := r.engine.view.Peek(); err == nil {
		r.queueAll(reader)
	}
	r.engine.env.Changed()
}

func (r *resource) PauseBacklog() (resume func()) {
	resumeCopies, resumeMirrors := r.copies.PauseBacklog(), r.mirrors.PauseBacklog()
	return func() {
		resumeCopies()
		resumeMirrors()
	}
}

// fewNewcomers is how many originals without a copy go ahead of the others in a
// list, which mostly need no write. More are a backlog themselves.
const fewNewcomers = 200

func (r *resource) queueAll(reader *view.Reader) {
	uncopied := r.queue(reader,
		func(cache view.Objects) iter.Seq[*unstructured.Unstructured] { return cache.ScanMetadata("") },
		func(cache view.Objects) iter.Seq[*unstructured.Unstructured] {
			return cache.ScanMetadata(r.engine.env.Binding.Name)
		})
	if len(uncopied) <= fewNewcomers {
		for _, key := range uncopied {
			r.copies.Promote(key)
		}
	}
	if reader.Synced(r.Resource) == nil {
		r.queued.Store(true)
	}
}

func (r *resource) queueIn(reader *view.Reader, namespace report.Key) {
	r.queue(reader,
		func(cache view.Objects) iter.Seq[*unstructured.Unstructured] {
			return cache.MetadataIn(namespace.Namespace)
		},
		func(cache view.Objects) iter.Seq[*unstructured.Unstructured] {
			return cache.MetadataIn(namespace.ClusterNamespace)
		})
}

// queue adds a part of each synced cache to the backlog. Any other is queued when it is
// synced. It returns the originals known to have no copy, up to one more than fewNewcomers.
func (r *resource) queue(reader *view.Reader, inWorkspace, inCluster func(view.Objects) iter.Seq[*unstructured.Unstructured]) (uncopied []report.Key) {
	defer r.PauseBacklog()()
	copied, copiesErr := reader.Copies(r.Resource)
	if cache, err := reader.InWorkspace(r.Resource); err == nil {
		for obj := range inWorkspace(cache) {
			if marks.IsMirror(obj) {
				r.queueMirror(reader, obj, true)
				continue
			}
			key := reader.KeyOf(r.Name, obj.GetNamespace(), obj.GetName())
			r.copies.AddBacklog(key)
			if copiesErr == nil && len(uncopied) <= fewNewcomers && !copied.Has(key.ClusterNamespace, key.Name) {
				uncopied = append(uncopied, key)
			}
		}
	}
	for _, read := range []func(*view.Resource) (view.Objects, error){reader.Copies, reader.Sources} {
		cache, err := read(r.Resource)
		if err != nil {
			continue
		}
		for obj := range inCluster(cache) {
			switch key, mapped := reader.KeyInCluster(r.Name, obj); {
			case mapped && reader.IsCopy(r.Name, obj):
				r.copies.AddBacklog(key)
			case mapped && r.Mirrored:
				r.mirrors.AddBacklog(key)
			}
		}
	}
	return uncopied
}
