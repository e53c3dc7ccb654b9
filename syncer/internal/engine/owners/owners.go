// Package owners tells what a copy gave rise to from others' objects in a mapped namespace.
// It goes by the cluster, since a tenant can give anything in the workspace a mirror's marks.
package owners

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// maxDepth bounds a chain of owners, which may be a circle.
const maxDepth = 8

// ErrHidden means that the agent has no right to read an owner.
var ErrHidden = errors.New("the agent has no right to see the owner")

// Origin is where an object in the cluster comes from.
type Origin struct {
	// Tenant is set if one of the binding's copies gave rise to the object.
	Tenant bool
	// Copy and Original are that copy's UID and its original, where they still exist.
	Copy     types.UID
	Original *unstructured.Unstructured
	// OwnerGone is set if the origin cannot be told until the garbage collector has been at work.
	OwnerGone bool

	// workload is the copy's kind, if that is one of Kubernetes' own that adopt what fits a selector.
	workload string
}

// Trace follows the owners of obj, which has key.
func Trace(ctx context.Context, p *reconcile.Pass, key report.Key, obj *unstructured.Unstructured) (Origin, error) {
	return trace(ctx, p, key, obj, maxDepth)
}

// TraceOwner follows one owner of the object that has key. It fails with ErrHidden if it may not read that one.
func TraceOwner(ctx context.Context, p *reconcile.Pass, key report.Key, ref metav1.OwnerReference) (Origin, error) {
	return traceOwner(ctx, p, key, ref, maxDepth)
}

func trace(ctx context.Context, p *reconcile.Pass, key report.Key, obj *unstructured.Unstructured, depth int) (Origin, error) {
	refs := obj.GetOwnerReferences()
	switch {
	case p.IsCopy(key.Resource, obj):
		return Origin{Tenant: true, Copy: obj.GetUID(), Original: cachedOriginal(p.Reader, key)}, nil
	case key.Resource == kinds.Claims && marks.Label(obj, marks.ClaimOf) == p.Binding.Name:
		return Origin{Tenant: true}, nil
	case len(refs) == 0 && !kinds.For(key.Resource).NamedAfter.Empty():
		return traceNamesake(ctx, p, key, depth)
	case len(refs) == 0:
		return traceOrphan(p, key, obj), nil
	case depth == 0:
		return Origin{}, nil
	}
	ownerGone := false
	for _, ref := range refs {
		origin, err := traceOwner(ctx, p, key, ref, depth-1)
		if errors.Is(err, ErrHidden) {
			origin, err = traceLabels(p, key, obj), nil
		}
		if err != nil || origin.Tenant && !origin.adopted(key.Resource, obj, ref) {
			return origin, err
		}
		ownerGone = ownerGone || origin.OwnerGone
	}
	return Origin{OwnerGone: ownerGone}, nil
}

func traceOwner(ctx context.Context, p *reconcile.Pass, owned report.Key, ref metav1.OwnerReference, depth int) (Origin, error) {
	key, owner, err := find(ctx, p, owned, ref)
	if err != nil {
		return Origin{}, err
	}
	if owner == nil || owner.GetUID() != ref.UID {
		return Origin{OwnerGone: true}, nil
	}
	origin, err := trace(ctx, p, key, owner, depth)
	if kind := kinds.For(key.Resource); origin.Copy == owner.GetUID() && kind.Pod != nil && !kind.Schedule && key.Resource != kinds.Pods {
		origin.workload = ref.Kind
	}
	return origin, err
}

// traceNamesake follows what a controller makes for an object without saying so, but for its name.
func traceNamesake(ctx context.Context, p *reconcile.Pass, key report.Key, depth int) (Origin, error) {
	res, err := p.Resource(kinds.For(key.Resource).NamedAfter)
	if res == nil || res.Unserved() {
		return Origin{}, err
	}
	key.Resource = res.Name
	namesake, err := p.InCluster(res, key)
	switch {
	case namesake == nil:
		return Origin{OwnerGone: true}, err
	case fields.Empty(fields.Get(namesake.Object, "spec", "selector")):
		return Origin{}, nil // no controller keeps it
	}
	return trace(ctx, p, key, namesake, depth)
}

// adopted reports whether a workload has only taken obj over, because obj fits a selector
// or a name that the tenant chose. What comes from its templates has labels that say so.
func (o Origin) adopted(resource schema.GroupResource, obj *unstructured.Unstructured, owner metav1.OwnerReference) bool {
	podOf := kinds.For(resource).Pod
	switch {
	case o.workload == "":
		return false
	case resource == kinds.Claims:
		return owner.UID == o.Copy // it would have had marks.ClaimOf
	case podOf == nil || podOf(obj.Object) == nil:
		return false
	}
	return fields.String(podOf(obj.Object), "metadata", "labels", marks.OwnerKind) != o.workload
}

// GroupKind returns the kind that a reference names.
func GroupKind(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// find reads an owner from the cluster, unless a cache is known to have it.
func find(ctx context.Context, p *reconcile.Pass, owned report.Key, ref metav1.OwnerReference) (report.Key, *unstructured.Unstructured, error) {
	if res, _ := p.ResourceOf(GroupKind(ref)); res != nil {
		key := p.KeyOf(res.Name, res.Scoped(owned.Namespace), ref.Name)
		if owner, _ := p.InCluster(res, key); owner != nil && owner.GetUID() == ref.UID {
			return key, owner, nil
		}
	}
	api, served, err := p.ClusterAPIs.Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if !served {
		return report.Key{}, nil, p.ClusterErr(err)
	}
	key := p.KeyOf(api.Resource.GroupResource(), "", ref.Name)
	if api.Namespaced {
		key = p.KeyOf(key.Resource, owned.Namespace, ref.Name)
	}
	at := kube.Ref{Resource: api.Resource, Namespace: key.ClusterNamespace, Name: key.Name}
	owner, err := p.Cluster.Metadata.Find(ctx, at)
	if p.Cluster.LacksRight(ctx, err, "list", at) {
		return key, nil, ErrHidden
	}
	return key, owner, p.ClusterErr(err)
}
