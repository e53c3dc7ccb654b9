package view

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/missed"
)

// This file starts and stops the caches of one resource.

// ResourceRoutes hears of changes to one resource's caches. Its methods must not block.
type ResourceRoutes interface {
	// IndexOriginal and IndexCopy are called before any key is queued, and before the cache counts as synced.
	IndexOriginal(Change)
	IndexCopy(Change)
	// WorkspaceObjectChanged is for originals and mirrors.
	WorkspaceObjectChanged(informer.Event)
	// ClusterObjectChanged is for copies and sources.
	ClusterObjectChanged(informer.Event)
	HealthChanged()
	// PauseBacklog is called before the changes of a list, and resume after them.
	PauseBacklog() (resume func())
}

// Replace gives a resource new APIs. What was known of it is unknown from then on. The
// result must be followed: only that releases its share of the cluster's informers.
func (v *View) Replace(name schema.GroupResource, served APIs) *Resource {
	res := &Resource{description: v.describe(name, served), originals: &cache{}, copies: &cache{}, sources: &cache{}}
	res.lookBack = newLookBack(v.config.Missed, &res.Deletions, missed.Query{
		Resource: served.Workspace.Resource, HasCRD: res.Imported || !kinds.BuiltIn(name), Keep: res.needsLastState,
	})
	if name == kinds.Claims {
		res.PVCs = &PVCIndex{places: map[types.NamespacedName]pvcPlaces{}}
	}
	if !served.Workspace.Resource.Empty() {
		source := informer.Source{
			Ref: kube.Ref{Resource: served.Workspace.Resource}, Custom: !kinds.BuiltIn(name), Pack: true, DropManagedFields: !res.Kind.NeedsOwners,
			Witness: func(obj *unstructured.Unstructured) { v.witness(res, obj) },
		}
		source.Trim = res.trim
		source.Need = func(obj *unstructured.Unstructured) informer.Need { return v.needOf(res, obj) }
		res.originals = v.watchWorkspace(source)
	}
	if served.Unusable == nil {
		res.copies = borrow(v.config.Cluster.Made(served.Cluster.Resource))
	}
	if res.Mirrored {
		res.sources = borrow(v.config.Cluster.Unmarked(served.Cluster.Resource))
	}
	var replaced []*cache
	v.update(func(s *state) {
		if old := s.resources[name]; old != nil {
			replaced = []*cache{old.originals, old.copies, old.sources}
		}
		s.resources = maps.Clone(s.resources)
		s.resources[name] = res
	})
	for _, c := range replaced {
		c.feed.Close() // from then on it cannot become synced again
	}
	v.update(func(s *state) {
		s.synced = maps.Clone(s.synced)
		maps.DeleteFunc(s.synced, func(c *cache, _ bool) bool { return slices.Contains(replaced, c) })
	})
	return res
}

// Follow keeps a resource's caches current until ctx ends. The caller must call wait, which returns once they have stopped.
func (v *View) Follow(ctx context.Context, res *Resource, routes ResourceRoutes) (wait func()) {
	inCluster := handlers{
		own: true, health: routes.HealthChanged, route: func(change Change) { routes.ClusterObjectChanged(change.Event) },
		listing: routes.PauseBacklog, // a watch opens only once its list is queued, so workers must not slow that
	}
	ofCopies, ofSources := inCluster, inCluster
	ofSources.index = func(change Change) { res.PVCs.note(asSource, change.Object().GetNamespace(), change) }
	ofCopies.index = func(change Change) {
		v.noteCopy(res, change.New)
		res.PVCs.note(asCopy, change.Object().GetNamespace(), change)
		routes.IndexCopy(change)
	}
	stopCopies, stopSources := v.follow(ctx, res.copies, ofCopies), v.follow(ctx, res.sources, ofSources)
	waitForLookBack := res.lookBack.start(ctx)
	stopOriginals := v.follow(ctx, res.originals, handlers{
		index: func(change Change) {
			if kube.CascadePolicy(change.New) != nil {
				res.Deletions.note(change.New) // the garbage collector may finish it before a worker looks
			}
			if res.PVCs != nil {
				res.PVCs.note(asOriginal, v.config.Mapper.Namespace(change.Object().GetNamespace()), change)
			}
			routes.IndexOriginal(change)
		},
		route:   func(change Change) { routes.WorkspaceObjectChanged(change.Event) },
		listing: routes.PauseBacklog,
		health: func() {
			if health := res.originals.health(); health.Listed() && health.Err == nil {
				v.update(func(s *state) { s.recoveredAt = time.Now() })
			}
			routes.HealthChanged()
		},
	})
	return func() {
		waitForLookBack()
		stopOriginals()
		stopSources()
		stopCopies()
	}
}

// witness is told of each deletion that the workspace's watch delivers, before the cache is.
func (v *View) witness(res *Resource, obj *unstructured.Unstructured) {
	switch target := marks.MirrorTarget(obj); {
	case target == "" && res.needsLastState(obj) && (res.Deletions.hasSpareRoom() || v.mayHaveCopy(res, obj)):
		res.Deletions.noteWhole(obj.GetUID(), obj)
	case target == "":
		res.Deletions.note(obj)
	case target == v.binding.Spec.SyncTarget:
		for _, c := range []*cache{res.copies, res.sources} {
			if c.informer == nil {
				continue
			}
			if source := c.informer.Get(v.config.Mapper.Namespace(obj.GetNamespace()), render.SourceName(obj)); Shows(obj, source) {
				res.Deletions.noteWhole(source.GetUID(), obj)
			}
		}
	}
}

func (v *View) mayHaveCopy(res *Resource, original *unstructured.Unstructured) bool {
	health := res.copies.health()
	return res.copies.informer != nil &&
		(!health.Listed() || health.Err != nil || res.copies.informer.Has(v.config.Mapper.Namespace(original.GetNamespace()), original.GetName()))
}

// SetImportErr notes the outcome of importing a resource's API into the workspace.
func (v *View) SetImportErr(res *Resource, err error) {
	if before := ptr.Deref(res.importErr.Swap(&err), nil); fmt.Sprint(before) != fmt.Sprint(err) {
		v.update(func(*state) {})
	}
	v.config.Routes.HealthChanged()
}

// NoteDiscoveryFailed notes that a resource has just been looked for in vain.
func (res *Resource) NoteDiscoveryFailed() { res.discoveryFailedAt.Store(new(time.Now())) }
