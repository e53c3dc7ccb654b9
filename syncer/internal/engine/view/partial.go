package view

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/partial"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file keeps of an object only what is needed. What this target does not sync, or
// the budget has no room for, is cached as a stand-in. So a cache is always complete,
// and no object that is left out can be taken for a deleted one.

func (res *Resource) trim(obj *unstructured.Unstructured) {
	// It repeats the payload. Other kinds' annotations may be written back as a whole.
	if res.Kind.Payload != nil {
		fields.Remove(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
}

// needOf is for an object in the workspace.
func (v *View) needOf(res *Resource, obj *unstructured.Unstructured) informer.Need {
	switch mirrorOf := marks.MirrorTarget(obj); {
	case obj.GetNamespace() == "" || offered.Covers(res.Name, obj.GetNamespace(), obj.GetName()):
		return informer.Whole
	case mirrorOf == v.binding.Spec.SyncTarget:
		return informer.WholeIfRoom
	case res.AsOriginal(obj) == nil:
		return informer.StandIn
	}
	if r, err := v.Peek(); err == nil && r.isUnsynced(r.KeyOf(res.Name, obj.GetNamespace(), obj.GetName()), obj) {
		return informer.StandIn
	}
	if kube.Terminating(obj) {
		return informer.Whole // its deletion may need the agent, and makes room
	}
	return informer.WholeIfRoom
}

// isUnsynced reports whether an original is in a namespace which this target is known not to serve, and has nothing of.
func (r *Reader) isUnsynced(key report.Key, original *unstructured.Unstructured) bool {
	if key.Namespace == "" || marks.Runner(original) == r.view.binding.Spec.SyncTarget || offered.Covers(key.Resource, key.Namespace, key.Name) {
		return false
	}
	role, err := r.RoleIn(key.Namespace)
	return err == nil && (role.Role == placement.Outside || role.Role == placement.Elsewhere) && r.MappedNamespace(key) == nil
}

// ShrinkIfUnsynced reports whether a pair has only such an original. The cache then keeps just its stand-in.
func (r *Reader) ShrinkIfUnsynced(pair Pair) bool {
	if pair.Original == nil || pair.Copy != nil || !r.isUnsynced(pair.Key, pair.Original) {
		return false
	}
	pair.Resource.originals.informer.Shrink(pair.Key.Namespace, pair.Key.Name)
	return true
}

// whole returns an object, or nil. For a stand-in it returns that, and an UnknownError that can load the whole.
func (o Objects) whole(namespace, name string) (*unstructured.Unstructured, error) {
	obj := o.Get(namespace, name)
	return obj, o.requireWhole(obj, budget.NewObject)
}

func (o Objects) requireWhole(obj *unstructured.Unstructured, purpose budget.Purpose) error {
	if !partial.Is(obj) {
		return nil
	}
	return &UnknownError{Load: func(ctx context.Context) error {
		loaded, err := o.cache.informer.Load(ctx, obj.GetNamespace(), obj.GetName(), purpose)
		if loaded {
			o.cache.feed.Publish(obj.GetNamespace(), obj.GetName())
		}
		return err
	}}
}

// Size returns the bytes of a key's objects on both sides.
func (res *Resource) Size(key report.Key) (size int64) {
	add := func(c *cache, namespace string) {
		if c.informer != nil {
			size += c.informer.Size(namespace, key.Name)
		}
	}
	add(res.originals, key.Namespace)
	add(res.copies, key.ClusterNamespace)
	add(res.sources, key.ClusterNamespace)
	return size
}
