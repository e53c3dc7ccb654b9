package enrol

import (
	"context"
	"slices"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/shards"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file watches each shard's workspaces.

const (
	logicalClusterName = "cluster"
	// otherTargets is the one name, and no valid one, under which a workspace's other SyncTargets are cached.
	otherTargets  = "-"
	maxPathLength = 1024
)

// shard is one endpoint, with the caches that enrolment adds to its APIBindings.
type shard struct {
	*shards.Shard
	// ctx ends when the shard is no longer watched.
	ctx                      context.Context
	logicalClusters, targets *informer.Informer

	// The enroller's goroutine owns the rest.
	primed bool
	state  shardState
	// ready are the workspaces whose tasks wait for one of the shard's workers.
	ready   line
	running int
}

type shardState struct {
	// tried is set once each cache has been filled or has failed.
	tried bool
	// healthy is set while tasks can go by the caches.
	healthy bool
	// current is set if the APIExportEndpointSlice has the endpoint.
	current bool
}

// watchShard runs until the shard's ctx ends.
func (e *enroller) watchShard(ctx context.Context, watched *shards.Shard) {
	if !watched.Usable() {
		return
	}
	s := &shard{Shard: watched, ctx: ctx}
	s.logicalClusters = watched.NewCache(kube.Ref{Resource: kube.LogicalClusters}, trimLogicalCluster)
	s.targets = watched.NewCache(kube.Ref{Resource: v1alpha1.SyncTargets}, trimTarget(e.connection.Binding().Spec.SyncTarget))
	e.inbox.post(func() { e.shards = append(e.shards, s) })
	defer e.inbox.post(func() {
		e.shards = slices.DeleteFunc(e.shards, func(other *shard) bool { return other == s })
		e.touchAll()
	})

	changed := informer.Handler{Health: e.inbox.due.Raise, Object: func(event informer.Event) {
		if obj := event.Object(); obj.GetName() != otherTargets {
			e.inbox.post(func() { e.touch(obj.GetNamespace()) })
		}
	}}
	var caches sync.WaitGroup
	for _, cache := range []*informer.Informer{s.logicalClusters, s.targets} {
		defer cache.Subscribe(changed)()
		caches.Go(func() { cache.Run(ctx) })
	}
	changed.Primed = func() { e.inbox.post(func() { s.primed = true }) }
	defer watched.Subscribe(changed)()
	caches.Wait()
	schedule.From(ctx).Yield("wake", watched.Endpoint)
}

func trimLogicalCluster(obj *unstructured.Unstructured) {
	path := marks.Annotation(obj, kcp.PathAnnotation)
	keepOnly(obj, []string{"metadata", "deletionTimestamp"})
	// The workspace's admin can write anything there.
	if len(path) <= maxPathLength && path != logicalcluster.Wildcard.String() && logicalcluster.NewPath(path).IsValid() {
		obj.SetAnnotations(map[string]string{kcp.PathAnnotation: path})
	}
}

// trimTarget keeps only what decide reads, so that neither a tenant's objects nor a target's reports take memory.
func trimTarget(name string) func(*unstructured.Unstructured) {
	return func(obj *unstructured.Unstructured) {
		if obj.GetName() != name {
			keepOnly(obj)
			obj.SetName(otherTargets)
			return
		}
		ready := fields.Find(obj.Object, "type", v1alpha1.ConditionReady, "status", "conditions")
		keepOnly(obj, []string{"spec", "cordoned"}, []string{"spec", "drain"},
			[]string{"metadata", "annotations", marks.TenantCordoned}, []string{"metadata", "annotations", marks.TenantDrain})
		if fields.String(ready, "reason") == v1alpha1.ReasonRefused {
			fields.Set(obj.Object, []any{ready}, "status", "conditions")
		}
	}
}

// keepOnly leaves an object its namespace, its name and the fields at paths.
func keepOnly(obj *unstructured.Unstructured, paths ...[]string) {
	kept := fields.Map{}
	for _, path := range append(paths, []string{"metadata", "namespace"}, []string{"metadata", "name"}) {
		if value := fields.Get(obj.Object, path...); value != nil {
			fields.Set(kept, value, path...)
		}
	}
	obj.Object = kept
}

// followShards takes up the shards' states. It reports whether every shard has been tried.
func (e *enroller) followShards() (tried bool) {
	all, known := e.shardSet.All()
	endpoints, _ := e.connection.Endpoints()
	var denied error
	for _, s := range e.shards {
		apiBindings, logicalClusters, targets := s.Health(), s.logicalClusters.Health(), s.targets.Health()
		// kcp does not serve the targets' watch on a shard that has no bound APIBinding.
		healthy := s.primed && apiBindings.Err == nil && logicalClusters.Listed() && logicalClusters.Err == nil && (targets.Listed() || targets.Err != nil)
		state := shardState{tried: healthy || apiBindings.Err != nil || logicalClusters.Err != nil, healthy: healthy, current: slices.Contains(endpoints, s.Endpoint)}
		if healthy && !s.state.healthy {
			e.endBackoffs(s)
		}
		if state != s.state {
			s.state = state
			e.touchAll()
		}
		if err := logicalClusters.Err; apiBindings.Listed() && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) {
			denied = err
		}
	}
	e.setObstacle("LogicalClustersNotClaimed", denied, "no workspace joins, as the APIExport does not show their LogicalClusters; run `wsync publish` again: ")
	return known && !slices.ContainsFunc(all, func(watched *shards.Shard) bool {
		return watched.Usable() && !slices.ContainsFunc(e.shards, func(s *shard) bool { return s.Shard == watched && s.state.tried })
	})
}
