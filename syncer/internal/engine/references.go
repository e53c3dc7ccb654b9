package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/events"
	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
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

// listedKind returns the kind that a reference is to, or nil if nothing of it will reach the cluster.
func (w referenceWait) listedKind(ref kinds.Ref, what string) (*kind, error) {
	switch k := w.Engine.kind(ref.Resource); {
	case !slices.Contains(w.Renderer.Resources, ref.Resource), k != nil && k.unusable != nil && !k.undiscovered && w.traits.Run == nil:
		return nil, nil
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
	for _, original := range live {
		if _, fits := templates.Ordinal(obj.Object, original.GetName()); fits && !marks.IsMirror(original) {
			refs = append(refs, kinds.Ref{Resource: kinds.Claims, Name: original.GetName()})
		}
	}
	return refs, w.inWorkspace(err)
}

func (w referenceWait) awaitOne(ctx context.Context, ref kinds.Ref) error {
	traits, key := w.Renderer.Kind(ref.Resource), w.Engine.key(ref.Resource, w.key.Namespace, ref.Name)
	if traits.Local != nil && traits.Local(key.Namespace, key.Name) || traits.Reserved != nil && traits.Reserved(key.Name) {
		return nil // made in the cluster
	}
	what := fmt.Sprintf("%s %q to reach the cluster", ref.Resource, ref.Name)
	k, err := w.listedKind(ref, what)
	if k == nil {
		return err
	}
	var used *object
	if err := w.await(key, what, func() bool {
		used = k.cached(key)
		return going(used.original) || used.inStep() || w.goesOnWithout(ref, used)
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
	problem, shown := w.ledger.Shown(used.key)
	if w.traits.Run != nil || !shown || problem.Reason == events.Failed || problem.Reason == events.Unavailable {
		return false
	}
	return ref.Resource != kinds.Claims || used.paired() && !going(used.copy) || !w.traits.Uses(w.body.Object, ref) || w.copy != nil && w.traits.Uses(w.copy.Object, ref)
}
