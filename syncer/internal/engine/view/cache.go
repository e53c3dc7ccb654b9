package view

import (
	"context"
	"maps"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// cache is one binding's use of an informer.
type cache struct {
	// informer is nil if the resource is not watched, and the cache is then never synced.
	informer *informer.Informer
	// start has the informer fed. For one that is borrowed, stop gives that back.
	start func(context.Context) (stop func())
	feed  Feed
}

func (v *View) watchWorkspace(source informer.Source) *cache {
	if source.Trim == nil {
		source.DropManagedFields = true
	}
	source.Budget = v.budget
	watched, start := v.config.Workspace.Watch(source)
	return &cache{informer: watched, start: start}
}

// borrow takes a share of one of the cluster's informers.
func borrow(shared *informer.Informer, release func()) *cache {
	return &cache{informer: shared, start: func(context.Context) func() { return release }}
}

func (c *cache) health() informer.Health {
	if c.informer == nil {
		return informer.Health{}
	}
	return c.informer.Health()
}

// Change is an event of one cache.
type Change struct {
	informer.Event
	cache *cache
}

// Latest returns what the cache has under the object's name now, or nil. A shared
// informer may tell of an earlier state after a later one.
func (c Change) Latest() *unstructured.Unstructured {
	return c.cache.informer.Get(c.Object().GetNamespace(), c.Object().GetName())
}

// handlers hear of a cache's changes. Each is optional.
type handlers struct {
	// index is called before the subscribers are woken, and route after.
	index, route func(Change)
	health       func()
	listing      func() (done func())
	// own limits index and route to what is, or just was, the binding's.
	own bool
}

// follow keeps a cache current until stop is called, which must be once ctx has ended.
func (v *View) follow(ctx context.Context, c *cache, h handlers) (stop func()) {
	if c.informer == nil {
		return func() {}
	}
	var primed atomic.Bool
	healthChanged := func() {
		v.update(func(s *state) {
			if primed.Load() && !c.feed.isClosed() && !s.synced[c] {
				s.synced = maps.Clone(s.synced)
				s.synced[c] = true
			}
		})
		if h.health != nil {
			h.health()
		}
	}
	handler := informer.Handler{Health: healthChanged, Listing: h.listing, Primed: func() { primed.Store(true) }}
	handler.Object = func(event informer.Event) {
		if h.index != nil {
			h.index(Change{event, c})
		}
		c.feed.Publish(event.Object().GetNamespace(), event.Object().GetName())
		if h.route != nil {
			h.route(Change{event, c})
		}
	}
	if h.own {
		handler.Binding = v.binding.Name
	}
	unsubscribe := c.informer.Subscribe(handler)
	if primed.Load() || c.health().Err != nil {
		healthChanged() // the informer has been running for another binding
	}
	stopFeed := c.start(ctx)
	return func() {
		stopFeed()
		unsubscribe()
	}
}
