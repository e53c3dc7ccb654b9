package engine

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file tells what a copy gave rise to from others' objects in a mapped namespace.
// It goes by the cluster, since a tenant can give anything in the workspace a mirror's marks.

// maxGenerations bounds a chain of owners, which may be a circle.
const maxGenerations = 8

// descent is where an object in the cluster comes from.
type descent struct {
	// tenants is set if one of the binding's copies gave rise to it.
	tenants bool
	// copy and original are that copy's UID and its original, where they still exist.
	copy     types.UID
	original *unstructured.Unstructured
	// workload is the copy's kind, if that is one of Kubernetes' own that adopt what fits a selector.
	workload string
	// ownerGone is set if that cannot be told until the garbage collector has been at work.
	ownerGone bool
}

// descentOf follows the owners of obj, which has key.
func (e *Engine) descentOf(ctx context.Context, key report.Key, obj *unstructured.Unstructured, generations int) (descent, error) {
	k, owners := e.kind(key.Resource), obj.GetOwnerReferences()
	switch {
	case marks.IsCopy(obj, key.Resource, e.binding.Name):
		found := descent{tenants: true, copy: obj.GetUID()}
		if k != nil {
			found.original = k.cached(key).original
		}
		return found, nil
	case key.Resource == kinds.Claims && marks.Label(obj, marks.ClaimOf) == e.binding.Name:
		return descent{tenants: true}, nil
	case len(owners) == 0:
		// An orphan has only the marks that it inherited. Once its copy has gone, it must have a mirror
		// too, as the first release's webhook gave anybody's pod these labels without saying so.
		found := e.traced(key, obj)
		fromTemplate := marks.Label(obj, marks.Workspace) == e.binding.Name && marks.Label(obj, marks.OwnerKind) != obj.GetKind() &&
			marks.Annotation(obj, marks.Admitted) == ""
		found.tenants = found.tenants || marks.Annotation(obj, marks.Original) != "" || fromTemplate && k != nil && shows(k.mirrorAt(key), obj)
		return found, nil
	case generations == 0:
		return descent{}, nil
	}
	ownerGone := false
	for _, ref := range owners {
		var found descent
		switch ownerKey, owner, err := e.findOwner(ctx, key, ref); {
		case errors.Is(err, errNoSight):
			found = e.traced(key, obj)
		case err != nil:
			return descent{}, e.inCluster(err)
		case owner == nil || owner.GetUID() != ref.UID:
			found.ownerGone = true
		default:
			if found, err = e.descentOf(ctx, ownerKey, owner, generations-1); err != nil {
				return descent{}, err
			}
			if traits := kinds.For(ownerKey.Resource); found.copy == owner.GetUID() && traits.Pod != nil && !traits.Schedule && ownerKey.Resource != kinds.Pods {
				found.workload = ref.Kind
			}
		}
		if found.tenants && !found.adopted(key.Resource, obj, ref) {
			return found, nil
		}
		ownerGone = ownerGone || found.ownerGone
	}
	return descent{ownerGone: ownerGone}, nil
}

// adopted reports whether a workload has only taken obj over, because obj fits a selector
// or a name that the tenant chose. What comes from its templates has labels that say so.
func (d descent) adopted(resource schema.GroupResource, obj *unstructured.Unstructured, owner metav1.OwnerReference) bool {
	podOf := kinds.For(resource).Pod
	switch {
	case d.workload == "":
		return false
	case resource == kinds.Claims:
		return owner.UID == d.copy // it would have had marks.ClaimOf
	case podOf == nil || podOf(obj.Object) == nil:
		return false
	}
	return fields.String(podOf(obj.Object), "metadata", "labels", marks.OwnerKind) != d.workload
}

// traced goes by the labels that name the copy whose template a pod was made from. An
// older pod is of an earlier object of that name, which may have been anybody's.
func (e *Engine) traced(key report.Key, obj *unstructured.Unstructured) descent {
	for _, k := range e.kinds() {
		if marks.Label(obj, marks.Workspace) == e.binding.Name && marks.Label(obj, marks.OwnerKind) == k.cluster.Kind && k.resource != key.Resource {
			o := k.cached(e.key(k.resource, key.Namespace, marks.Label(obj, marks.OwnerName)))
			if o.copy != nil && !obj.GetCreationTimestamp().Time.Before(o.copy.GetCreationTimestamp().Time) {
				return descent{tenants: true, copy: o.copy.GetUID(), original: o.original}
			}
		}
	}
	return descent{}
}

// isTenants reports whether a source's descent from a copy has been found. That is done
// once for each source, so one that loses its owners stays the tenant's.
func (k *kind) isTenants(source *unstructured.Unstructured) bool {
	_, found := k.tenantsSources.Load(source.GetUID())
	return found
}

// checkDescent finds out whether the source is the tenant's. It reports false if
// that cannot be told yet, and a mirror must then be left as it is.
func (r *reflection) checkDescent(ctx context.Context) (known bool, err error) {
	if r.source == nil || r.mirror != nil && r.isTenants(r.source) {
		return true, nil
	}
	// Labels may trace it to a copy that is not cached yet.
	untraced := marks.Label(r.source, marks.Workspace) == r.binding.Name && r.anyUnlisted()
	found, err := r.descentOf(ctx, r.key, r.source, maxGenerations)
	r.root = found.original
	switch {
	case err != nil:
		return false, err
	case found.tenants:
		if _, before := r.tenantsSources.Swap(r.source.GetUID(), true); !before {
			r.waits.wake(r.Engine.key(r.resource, r.key.Namespace, r.key.Name)) // for its Events, and what it owns
		}
	case r.isTenants(r.source):
	case untraced, found.ownerGone && r.mirror != nil:
		r.unsure = true
		return false, nil
	default:
		r.foreign = true
		r.dismissals.Delete(r.source.GetUID())
	}
	return true, nil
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
