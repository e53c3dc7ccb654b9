package ordering

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file tells a dry run whether admission sees what the tenant has written before.

// AwaitOthers returns nil if the namespace of the pass's key is in step: its Pod Security
// level, its limits, and the other copies of the key's resource.
func (o *Order) AwaitOthers(ctx context.Context, p *reconcile.Pass) error {
	resources := []schema.GroupResource{p.Key.Resource}
	if p.Key.Namespace != "" {
		var checks reconcile.Checks
		checkPodSecurity(p, p.Key, &checks)
		if err := checks.Run(ctx, p); err != nil {
			return err
		}
		resources = append(resources, limits...)
	}
	for _, name := range resources {
		if err := o.awaitInStep(ctx, p, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitInStep reads the workspace itself, since the watch may be behind the write that is being checked.
func (o *Order) awaitInStep(ctx context.Context, p *reconcile.Pass, name schema.GroupResource) error {
	res, err := p.Resource(name)
	if err != nil || res == nil || res.Unserved() {
		return err
	}
	inWorkspace, copies, err := p.BothSides(res)
	if err != nil {
		return reconcile.Waiting("the list of " + name.String())
	}
	inWorkspace.MetadataIn(p.Key.Namespace) // subscribes, so that no change after the list is missed
	all, err := reconcile.ListAll(ctx, p.Workspace.Metadata, kube.Ref{Resource: res.Workspace.Resource, Namespace: p.Key.Namespace})
	if err != nil {
		return p.WorkspaceErr(err)
	}
	// live has the originals that matter by their names, and nil for a copy that has none.
	live := map[string]*unstructured.Unstructured{}
	for copied := range copies.MetadataIn(p.Key.ClusterNamespace) {
		if p.IsCopy(name, copied) && marks.Label(copied, marks.Held) == "" {
			live[copied.GetName()] = nil
		}
	}
	for _, obj := range all {
		// A new object frees nothing, but a new LimitRange may give the defaults that a quota demands.
		if _, hasCopy := live[obj.GetName()]; res.AsOriginal(obj) != nil && (hasCopy || slices.Contains(limits, name)) {
			live[obj.GetName()] = obj
		}
	}
	for _, other := range slices.Sorted(maps.Keys(live)) {
		key := p.KeyOf(name, p.Key.Namespace, other)
		if key == p.Key {
			continue
		}
		if pair, err := p.Fresh().Pair(res, key); err != nil || !o.hasTakenEffect(p, pair, live[other]) {
			return reconcile.Waiting(fmt.Sprintf("a change of %s %q to take effect in the cluster", name, other))
		}
	}
	return nil
}

// hasTakenEffect reports whether the cluster has all that it will get of live, which is an original's metadata, or nil.
func (o *Order) hasTakenEffect(p *reconcile.Pass, pair view.Pair, live *unstructured.Unstructured) bool {
	switch {
	case kube.GoneOrTerminating(live):
		return pair.Copy == nil
	case kube.SpecVersionOf(live) != kube.SpecVersionOf(pair.Original):
		return false
	case isStuck(p, pair), pair.Paired() && pair.Resource.Finished(pair.Copy):
		return true
	}
	return o.planner.InStep(p.Reader, pair) && (pair.Resource.Name != quotas || isEnforced(pair.Copy))
}

// isEnforced reports whether a quota's status, which admission goes by, has the limits of its spec.
func isEnforced(quota *unstructured.Unstructured) bool {
	return maps.EqualFunc(fields.Object(quota.Object, "spec", "hard"), fields.Object(quota.Object, "status", "hard"), reflect.DeepEqual)
}
