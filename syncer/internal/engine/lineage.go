package engine

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file finds the counterparts in the workspace of a source's owners.

// kindOf returns the running kind of an owner, or nil if the binding has none.
func (e *Engine) kindOf(owner metav1.OwnerReference) *kind {
	k, _, _ := e.findKind(owner)
	return k
}

// findKind is kindOf, and tells with nil whether the owner may be of a resource that has yet to
// start, or that cannot be synced for now. It looks at each resource once, as one may start meanwhile.
func (e *Engine) findKind(owner metav1.OwnerReference) (k *kind, unstarted, unusable bool) {
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	for _, resource := range e.Renderer.Resources {
		if resource.Group != group {
			continue
		}
		switch k := e.kind(resource); {
		case k == nil:
			unstarted = true
		case k.unusable != nil:
			unusable = true
		case k.cluster.Kind == owner.Kind:
			return k, false, false
		}
	}
	return nil, unstarted, unusable
}

// scoped returns namespace, or "" for a cluster-scoped kind.
func (k *kind) scoped(namespace string) string {
	if k.cluster.Namespaced {
		return namespace
	}
	return ""
}

// counterpart returns the original or the mirror of a cached object in the cluster.
func (k *kind) counterpart(key report.Key, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if o := k.cached(key); o.copy != nil && o.copy.GetUID() == obj.GetUID() {
		if o.paired() {
			return o.original
		}
	} else if mirror := k.mirrorAt(key); shows(mirror, obj) && k.isTenants(obj) {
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
		k, unstarted, unusable := r.findKind(ref)
		if k == nil {
			if unstarted {
				return false, waiting("the first list of every resource")
			}
			if unusable {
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
	found, err := k.descentOf(ctx, key, owner, maxGenerations)
	return found.tenants, err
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
