package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file keeps the graphs of objects that have a place in the order. Others
// cost a look at their annotations.

// ordering is what an engine needs to keep objects in order.
type ordering struct {
	// originals decide what is written first, and copies what is deleted first.
	originals, copies order.Graph
	// indexing makes one step of reading a cache and changing a graph.
	indexing sync.Mutex
	verdicts verdicts
	outcomes outcomes
}

// hearing tells how far the graphs can be trusted for one kind.
type hearing struct {
	// Each is set once the first list is in its graph, which is after it is in the cache.
	originals, copies atomic.Bool
	// since is when the originals' health last changed for the better, in Unix nanoseconds.
	since atomic.Int64
}

func (k *kind) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.resource.Group, Kind: k.workspace.Kind}
}

func (k *kind) orderID(namespace, name string) order.ID {
	return order.ID{Kind: k.groupKind(), Namespace: namespace, Name: name}
}

func (e *Engine) place(obj *unstructured.Unstructured, namespace string) order.Place {
	return order.Read(obj, namespace, e.binding.Spec.Order)
}

// kindNamed returns the running kind that a reference means, or nil.
func (e *Engine) kindNamed(name schema.GroupKind) *kind {
	for _, resource := range e.Renderer.Resources {
		if resource.Group == name.Group {
			if k := e.kind(resource); k != nil && k.groupKind() == name {
				return k
			}
		}
	}
	return nil
}

// asOriginal returns obj, which is from the workspace, or nil if it is no original.
func (k *kind) asOriginal(key report.Key, obj *unstructured.Unstructured) *unstructured.Unstructured {
	o := object{kind: k, key: key}
	o.setOriginal(obj)
	return o.original
}

// followOrder must subscribe before the handlers that queue work.
func (k *kind) followOrder() {
	k.tasks.cleanups = append(k.tasks.cleanups, func() {
		k.hearing.originals.Store(false)
		k.hearing.copies.Store(false)
		k.ordering.originals.DropKind(k.groupKind())
		k.ordering.copies.DropKind(k.groupKind())
	})
	k.tasks.subscribe(k.originals, informer.Handler{Object: k.indexOriginal, Health: func() {
		if health := k.originals.Health(); health.Listed() && health.Err == nil {
			k.hearing.since.Store(time.Now().UnixNano())
			k.hearing.originals.Store(true)
		}
	}})
	k.tasks.subscribe(k.copies, informer.Handler{Object: k.indexCopy, Primed: func() { k.hearing.copies.Store(true) }, Binding: k.binding.Name})
}

func (k *kind) indexOriginal(event informer.Event) {
	obj := event.Object()
	id := k.orderID(obj.GetNamespace(), obj.GetName())
	// A list may have missed how the run ended.
	if key := (report.Key{Namespace: id.Namespace, Name: id.Name}); event.New == nil && !event.Backlog && k.traits.Run != nil && k.asOriginal(key, obj) != nil {
		k.noteEnd(key, obj)
	}
	switch before := k.ordering.originals.Place(id); {
	case before.Wave != nil && going(event.New):
		// It holds its wave a little longer. Otherwise replacing it, or deleting the
		// waves from the lowest up, would start those that it has kept back.
		e := k.Engine
		time.AfterFunc(togetherWithin, func() {
			if k := e.kindNamed(id.Kind); k != nil {
				k.enter(id)
			}
		})
	case !before.Empty() || !k.place(event.New, id.Namespace).Empty():
		k.enter(id)
	}
	k.ordering.verdicts.void(id)
}

// enter gives an original the place that it has in the cache.
func (k *kind) enter(id order.ID) {
	k.Workspace.Scheduler.Lock(&k.ordering.indexing)
	defer k.ordering.indexing.Unlock()
	graph, verdicts := &k.ordering.originals, &k.ordering.verdicts
	var place order.Place
	if original := k.cached(k.key(k.resource, id.Namespace, id.Name)).original; !going(original) {
		place = k.place(original, id.Namespace)
	}
	before := graph.Place(id)
	if !graph.Set(id, place) {
		return
	}
	verdicts.void(theGraph)
	verdicts.void(id)
	for _, dependency := range before.DependsOn {
		if !graph.Involves(dependency) {
			verdicts.void(dependency) // it may never have an event of its own
		}
	}
}

func (k *kind) indexCopy(event informer.Event) {
	obj := event.New
	if !marks.IsCopy(obj, k.resource, k.binding.Name) {
		if obj = event.Old; !marks.IsCopy(obj, k.resource, k.binding.Name) {
			return
		}
	}
	// Not by copyKey, as the cache of mapped namespaces may not be filled yet.
	id := k.orderID(marks.Annotation(obj, marks.Namespace), obj.GetName())
	placed := !k.place(event.Old, id.Namespace).Empty() || !k.place(event.New, id.Namespace).Empty()
	if placed && k.Mapper.Namespace(id.Namespace) == obj.GetNamespace() {
		// The cache is shared, and what it had at first may be told after a later change.
		k.Workspace.Scheduler.Lock(&k.ordering.indexing)
		k.ordering.copies.Set(id, k.place(k.copies.Get(obj.GetNamespace(), id.Name), id.Namespace))
		k.ordering.indexing.Unlock()
	}
	k.ordering.verdicts.void(id)
}

// unheard returns a resource whose originals may be missing from the graph. One
// that still fails after the others have come back is broken by itself, and does
// not count: it must not hold up every wave.
func (e *Engine) unheard() (resource schema.GroupResource, found bool) {
	var lastNews time.Time
	for _, k := range e.kinds() {
		for _, at := range []time.Time{k.originals.Health().ListedAt, time.Unix(0, k.hearing.since.Load())} {
			if at.After(lastNews) {
				lastNews = at
			}
		}
	}
	for _, resource := range e.Renderer.Resources {
		k := e.kind(resource)
		if k == nil || k.mayYetBeDiscovered(lastNews) {
			return resource, true
		}
		switch health := k.originals.Health(); {
		case k.workspace.Resource.Empty():
		case health.Err != nil && health.FailedAt.Before(lastNews), health.Err == nil && !k.hearing.originals.Load():
			return resource, true
		}
	}
	return resource, false
}
