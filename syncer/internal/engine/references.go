package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file keeps a workload from overtaking the originals that it would use or make.
// Each resource has a watch and a queue of its own, so their changes arrive in any order.

// startsPods reports whether applying body can lead to new pods in its namespace.
func (o *object) startsPods(body *unstructured.Unstructured) bool {
	changed := marks.Annotation(body, marks.Hashes) != marks.Annotation(o.copy, marks.Hashes)
	switch {
	case o.key.Namespace == "":
		return false
	case o.traits.Run != nil:
		return o.copy == nil
	case o.traits.Autoscaler, o.hasOperator():
		return changed
	case o.traits.Pod == nil:
		return false
	case o.copy == nil:
		return true
	}
	before, after := kinds.OrdinalsOf(o.copy.Object), kinds.OrdinalsOf(body.Object)
	return changed && after.Count > 0 && (!before.Covers(after) || !equality.Semantic.DeepDerivative(o.traits.Pod(body.Object), o.traits.Pod(o.copy.Object)))
}

// hasOperator reports whether a kind is custom, and nothing is known of what its objects lead to.
func (k *kind) hasOperator() bool {
	return !kinds.BuiltIn(k.resource) && k.traits.Refs == nil && k.traits.Run == nil && !k.traits.Passive
}

// referenceWait is one look at all that a body refers to, directly or not.
type referenceWait struct {
	*object
	body *unstructured.Unstructured
	seen map[kinds.Ref]bool
}

// awaitReferences returns nil once the originals that body refers to have their copies.
func (o *object) awaitReferences(ctx context.Context, body *unstructured.Unstructured) error {
	return referenceWait{o, body, map[kinds.Ref]bool{}}.awaitAll(ctx, o.kind, body)
}

func (w referenceWait) awaitAll(ctx context.Context, k *kind, obj *unstructured.Unstructured) error {
	claims, err := w.claimsNamedBy(ctx, k, obj)
	if err != nil {
		return err
	}
	for _, ref := range slices.Concat(claims, k.references(obj)) {
		if w.seen[ref] {
			continue
		}
		w.seen[ref] = true
		if err := w.awaitOne(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func (k *kind) references(obj *unstructured.Unstructured) []kinds.Ref {
	refs := k.traits.References(obj.Object)
	for _, path := range k.Renderer.PodTemplatePaths(k.resource, k.schemaPaths) {
		for _, pod := range fields.All(obj.Object, strings.Split(path, ".")...) {
			refs = append(refs, kinds.For(kinds.Pods).References(pod)...)
		}
	}
	return refs
}

// listedKind returns the kind that a reference is to, or nil if it is not waited for.
func (w referenceWait) listedKind(ref kinds.Ref, what string) (*kind, error) {
	switch k := w.Engine.kind(ref.Resource); {
	case !slices.Contains(w.Renderer.Resources, ref.Resource), k != nil && k.unusable != nil && !k.undiscovered && w.traits.Run == nil:
		return nil, nil
	case k != nil && k.trouble() != nil && w.ledger.Shows(w.key) && w.traits.Run == nil && !k.traits.Precious:
		return nil, nil // it fails alone
	case k == nil || !k.listed():
		return nil, waiting(what)
	default:
		return k, nil
	}
}

// claimsNamedBy returns the originals of PVCs that obj's controller would make if it
// found none: those that fit its templates, or for a new object of an operator's, any.
func (w referenceWait) claimsNamedBy(ctx context.Context, k *kind, obj *unstructured.Unstructured) (refs []kinds.Ref, err error) {
	templates, claims := k.traits.ReplicaClaims, w.Engine.kind(kinds.Claims)
	unknownNames := k.hasOperator() && w.copy == nil && (claims == nil || claims.trouble() == nil)
	if !templates.MadeBy(obj.Object) && !unknownNames {
		return nil, nil
	}
	if claims, err = w.listedKind(kinds.Ref{Resource: kinds.Claims}, "the list of "+kinds.Claims.String()); claims == nil {
		return nil, err
	}
	if unknownNames {
		for original := range claims.originals.MetadataIn(w.key.Namespace) {
			if !marks.IsMirror(original) && !claims.copies.Has(w.key.ClusterNamespace, original.GetName()) {
				refs = append(refs, kinds.Ref{Resource: kinds.Claims, Name: original.GetName()})
			}
		}
		return refs, nil
	}
	live, err := listAll(ctx, w.Workspace.Metadata, kube.Ref{Resource: claims.workspace.Resource, Namespace: w.key.Namespace})
	if err != nil {
		return nil, w.inWorkspace(err)
	}
	fits := func(claim *unstructured.Unstructured) bool {
		_, ok := templates.Ordinal(obj.Object, claim.GetName())
		return ok
	}
	live = slices.DeleteFunc(live, func(claim *unstructured.Unstructured) bool { return !fits(claim) })
	if w.copy == nil {
		if name := claims.deletionUnderWay(w.key, live, fits); name != "" {
			return nil, waiting(fmt.Sprintf("the deletion of %s %q to reach the cluster", kinds.Claims, name))
		}
	}
	for _, original := range live {
		if !marks.IsMirror(original) {
			refs = append(refs, kinds.Ref{Resource: kinds.Claims, Name: original.GetName()})
		}
	}
	return refs, nil
}

// deletionUnderWay names an object in the key's namespace that fits, and that the tenant
// has deleted while the cluster still has it. live is those that the workspace has now.
func (k *kind) deletionUnderWay(key report.Key, live []*unstructured.Unstructured, fits func(*unstructured.Unstructured) bool) string {
	stays := map[string]bool{}
	for _, obj := range live {
		stays[obj.GetName()] = !going(obj)
	}
	for _, cache := range []*informer.Informer{k.copies, k.sources} {
		for obj := range cache.MetadataIn(key.ClusterNamespace) {
			if going(obj) || !fits(obj) || stays[obj.GetName()] || marks.Label(obj, marks.Held) != "" {
				continue
			}
			// The cache first: what has left it has been witnessed.
			cached := k.originals.Has(key.Namespace, obj.GetName())
			if _, dismissed := k.dismissals.Load(obj.GetUID()); cached || dismissed || marks.IsCopy(obj, k.resource, k.binding.Name) {
				return obj.GetName()
			}
		}
	}
	return ""
}

// awaitVolume keeps the deletion of a claim behind an edit to its volume's reclaim policy.
func (o *object) awaitVolume(ctx context.Context) error {
	name := fields.String(o.copy.Object, "spec", "volumeName")
	if o.resource != kinds.Claims || name == "" {
		return nil
	}
	return referenceWait{o, o.copy, map[kinds.Ref]bool{}}.awaitOne(ctx, kinds.Ref{Resource: kinds.Volumes, Name: name})
}

func (w referenceWait) awaitOne(ctx context.Context, ref kinds.Ref) error {
	traits := w.Renderer.Kind(ref.Resource)
	if traits.Local != nil && traits.Local(w.key.Namespace, ref.Name) || traits.Reserved != nil && traits.Reserved(ref.Name) {
		return nil // made in the cluster
	}
	what := fmt.Sprintf("%s %q to reach the cluster", ref.Resource, ref.Name)
	k, err := w.listedKind(ref, what)
	if k == nil {
		return err
	}
	key := w.Engine.key(ref.Resource, k.scoped(w.key.Namespace), ref.Name)
	var used *object
	if err := w.await(key, what, func() bool {
		used = k.cached(key)
		if going(used.original) {
			// A new workload must not start on a volume that is about to be deleted.
			return ref.Resource != kinds.Claims || w.copy != nil || going(used.copy) || used.original != nil || w.ledger.Shows(key)
		}
		return used.inStep() || w.goesOnWithout(ref, used)
	}); err != nil {
		k.queue.Promote(key)
		return err
	}
	// Its watch may be behind this object's.
	live, err := w.Workspace.Metadata.Find(ctx, kube.Ref{Resource: k.workspace.Resource, Namespace: key.Namespace, Name: key.Name})
	if err != nil {
		return w.inWorkspace(err)
	}
	if edition(k.asOriginal(key, live)) != edition(used.original) {
		return waiting(what)
	}
	if going(used.original) {
		return nil // optional, or made in the cluster
	}
	return w.awaitAll(ctx, k, used.original)
}

// goesOnWithout reports whether an original that is stuck, and says why, holds this
// object up no longer. A run always waits: some controllers would fail it at once, and
// it would never be tried again. So does a write that would bring in the wrong volume.
func (w referenceWait) goesOnWithout(ref kinds.Ref, used *object) bool {
	if w.traits.Run != nil || !w.ledger.Shows(used.key) {
		return false
	}
	if ref.Resource != kinds.Claims || used.paired() && !going(used.copy) {
		return true
	}
	if w.copy == nil {
		return !w.hasOperator() && !w.uses(w.body, ref)
	}
	return !w.uses(w.body, ref) || w.uses(w.copy, ref)
}

// uses reports whether obj refers to a claim, or has a replica that takes it for its own.
func (k *kind) uses(obj *unstructured.Unstructured, claim kinds.Ref) bool {
	return k.traits.ReplicaClaims.Takes(obj.Object, claim.Name) || slices.Contains(k.references(obj), claim)
}
