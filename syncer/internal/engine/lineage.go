package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/internal/render"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file follows owners in the cluster, and finds their counterparts in the workspace.

// maxGenerations bounds a chain of owners, which may be a circle.
const maxGenerations = 8

// kindOf returns the running kind of an owner, or nil if the binding has none.
func (e *Engine) kindOf(owner metav1.OwnerReference) *kind {
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	for _, k := range e.kinds() {
		if k.unusable == nil && k.resource.Group == group && k.cluster.Kind == owner.Kind {
			return k
		}
	}
	return nil
}

// scoped returns namespace, or "" for a cluster-scoped kind.
func (k *kind) scoped(namespace string) string {
	if k.cluster.Namespaced {
		return namespace
	}
	return ""
}

// descent reports whether a copy gave rise to obj, which has key, and returns that
// copy's original if there is one. Others' objects in a mapped namespace stay hidden.
func (e *Engine) descent(ctx context.Context, key report.Key, obj *unstructured.Unstructured, generations int) (tenants bool, root *unstructured.Unstructured, err error) {
	k, owners := e.kind(key.Resource), obj.GetOwnerReferences()
	switch {
	case marks.IsCopy(obj, key.Resource, e.binding.Name):
		if k != nil {
			root = k.cached(key).original
		}
		return true, root, nil
	case key.Resource == kinds.Claims && marks.Label(obj, marks.ClaimOf) == e.binding.Name:
		return true, nil, nil
	case len(owners) == 0:
		// An orphan has the marks that it inherited, or was shown before it became one.
		traced, root := e.traced(key, obj)
		return traced || marks.Annotation(obj, marks.Original) != "" || k != nil && shows(k.mirrorAt(key), obj), root, nil
	case generations == 0:
		return false, nil, nil
	}
	for _, ref := range owners {
		ownerKey, owner, err := e.findOwner(ctx, key, ref)
		switch {
		case errors.Is(err, errNoSight):
			tenants, root = e.traced(key, obj)
		case err != nil:
			return false, nil, e.inCluster(err)
		case owner != nil && owner.GetUID() == ref.UID:
			if tenants, root, err = e.descent(ctx, ownerKey, owner, generations-1); err != nil {
				return false, nil, err
			}
		}
		if tenants {
			return true, root, nil
		}
	}
	return false, nil, nil
}

// traced goes by the labels that name the copy whose template a pod was made from.
func (e *Engine) traced(key report.Key, obj *unstructured.Unstructured) (bool, *unstructured.Unstructured) {
	for _, k := range e.kinds() {
		if marks.Label(obj, marks.Workspace) == e.binding.Name && marks.Label(obj, marks.OwnerKind) == k.cluster.Kind {
			if o := k.cached(e.key(k.resource, key.Namespace, marks.Label(obj, marks.OwnerName))); o.copy != nil {
				return true, o.original
			}
		}
	}
	return false, nil
}

var errNoSight = errors.New("the agent has no right to see the owner")

// findOwner reads an owner from the cluster, unless a cache has it.
func (e *Engine) findOwner(ctx context.Context, owned report.Key, ref metav1.OwnerReference) (report.Key, *unstructured.Unstructured, error) {
	if k := e.kindOf(ref); k != nil {
		key := e.key(k.resource, k.scoped(owned.Namespace), ref.Name)
		if owner := k.inClusterCache(key.ClusterNamespace, key.Name); owner != nil && owner.GetUID() == ref.UID {
			return key, owner, nil
		}
	}
	api, served, err := e.Cluster.Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if !served {
		return report.Key{}, nil, err
	}
	key := e.key(api.Resource.GroupResource(), "", ref.Name)
	if api.Namespaced {
		key = e.key(key.Resource, owned.Namespace, ref.Name)
	}
	at := kube.Ref{Resource: api.Resource, Namespace: key.ClusterNamespace, Name: key.Name}
	owner, err := e.Cluster.Client.Metadata.Find(ctx, at)
	if e.Cluster.Client.LacksRight(ctx, err, "list", at) {
		err = fmt.Errorf("%w: %w", errNoSight, err)
	}
	return key, owner, err
}

// counterpart returns the original or the mirror of a cached object in the cluster.
func (k *kind) counterpart(key report.Key, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if o := k.cached(key); o.copy != nil && o.copy.GetUID() == obj.GetUID() {
		if o.paired() {
			return o.original
		}
	} else if mirror := k.mirrorAt(key); shows(mirror, obj) {
		return mirror
	}
	return nil
}

// translateOwners fills in the mirror's owners. It reports false, and has the source
// looked at again, while one of them is yet to be shown or is on its way out. One
// that will never be shown is left out. So is one whose resource is in trouble, until
// that is over, unless the mirror has it already.
func (r *reflection) translateOwners(ctx context.Context, in *render.MirrorInput) (settled bool, err error) {
	for _, ref := range r.source.GetOwnerReferences() {
		k := r.kindOf(ref)
		if k == nil {
			if r.awaitsKind(ref) {
				return false, waiting("the first list of every resource")
			}
			if r.mayBeUnusable(ref) {
				if r.unsure = true; r.hasOwnerLike(ref) {
					return false, nil
				}
			}
			continue
		}
		if !k.listed() {
			if r.unsure = true; k.trouble() == nil || r.hasOwnerLike(ref) {
				return false, nil
			}
			continue
		}
		key := r.Engine.key(k.resource, k.scoped(r.key.Namespace), ref.Name)
		var owner, shown *unstructured.Unstructured
		r.waits.unless(r.key, key, r.mirrorQueue.Add, func() bool {
			if owner, shown = k.inClusterCache(key.ClusterNamespace, key.Name), nil; owner != nil && owner.GetUID() == ref.UID {
				shown = k.counterpart(key, owner)
			}
			return !going(shown)
		})
		isCopy := marks.IsCopy(owner, k.resource, r.binding.Name)
		if going(shown) {
			if due, err := k.dueToBeShown(ctx, key, owner); err != nil || due || isCopy || shown != nil {
				return false, err
			}
			continue
		}
		if isCopy {
			in.OriginalUIDs[ref.UID] = shown.GetUID()
			in.Template = r.tenantsTemplate(k.cached(key))
		}
		// Never blocking: a deletion in the workspace must not wait for a mirror.
		in.Owners = append(in.Owners, metav1.OwnerReference{
			APIVersion: shown.GetAPIVersion(), Kind: shown.GetKind(), Name: shown.GetName(), UID: shown.GetUID(), Controller: ref.Controller,
		})
	}
	return true, nil
}

// awaitsKind reports whether an owner may be of a resource that has yet to start.
func (e *Engine) awaitsKind(owner metav1.OwnerReference) bool {
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	for _, resource := range e.Renderer.Resources {
		if resource.Group == group && e.kind(resource) == nil {
			return true
		}
	}
	return false
}

// mayBeUnusable reports whether an owner may be of a listed resource that cannot be
// synced for now. Only discovery could tell that resource's kind.
func (e *Engine) mayBeUnusable(owner metav1.OwnerReference) bool {
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	return slices.ContainsFunc(e.kinds(), func(k *kind) bool { return k.unusable != nil && k.resource.Group == group })
}

func (e *Engine) anyUnlisted() bool {
	all := e.kinds()
	return len(all) < len(e.Renderer.Resources) || slices.ContainsFunc(all, func(k *kind) bool { return !k.listed() })
}

func (r *reflection) hasOwnerLike(ref metav1.OwnerReference) bool {
	return r.mirror != nil && slices.ContainsFunc(r.mirror.GetOwnerReferences(), func(has metav1.OwnerReference) bool { return has.Kind == ref.Kind })
}

// dueToBeShown reports whether an owner, which is nil if the cache lacks it, can be
// expected to get a counterpart.
func (k *kind) dueToBeShown(ctx context.Context, key report.Key, owner *unstructured.Unstructured) (bool, error) {
	if !k.mirrored || k.ledger.Shows(mirrorKey(key)) {
		return false, nil
	}
	if owner == nil {
		return true, nil
	}
	if named := k.originals.Get(key.Namespace, key.Name); named != nil && !marks.IsMirror(named) {
		return false, nil
	}
	tenants, _, err := k.descent(ctx, key, owner, maxGenerations)
	return tenants, err
}

// tenantsTemplate returns a revision's pod template as the tenant wrote it, which is
// known from when it was the owner's present one.
func (r *reflection) tenantsTemplate(owner *object) fields.Map {
	switch revision := r.traits.Revision; {
	case revision == nil:
	case marks.Annotation(r.mirror, revision.Annotation) != "":
		return fields.Object(r.mirror.Object, "spec", "template")
	case owner.paired() && render.IsPresentRevision(revision, r.source, owner.copy) && owner.inStep():
		return fields.Object(owner.original.Object, "spec", "template")
	}
	return nil
}
