package tokens

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file finds out whether anything needs a token. It scans with fresh readers, as a
// subscription to all in a namespace would run the token's key for each of their changes.

// namedByCopy reports whether a copy is known to name the token.
func namedByCopy(r *view.Reader, key Key) bool {
	for _, res := range r.Resources() {
		cached, err := r.Copies(res)
		if err != nil {
			continue // awaitedByOriginal allows for it
		}
		for obj := range cached.MetadataIn(key.clusterNamespace) {
			if r.IsCopy(res.Name, obj) && slices.Contains(render.Tokens(obj), key.token) {
				return true
			}
		}
	}
	return false
}

// neededWithoutCopy reports whether a token that no copy has named is needed all the same.
func (r *Reconciler) neededWithoutCopy(ctx context.Context, p *reconcile.Pass, key Key, exists bool) (bool, error) {
	if r.awaitedByOriginal(p.Renderer, p.Fresh(), key, exists) {
		return true, nil
	}
	// Pods outlive the template that named it: in a rollout, or when orphaned.
	mounted, err := mountedByPod(ctx, p.Cluster, key)
	if err != nil {
		return false, p.ClusterErr(err)
	}
	return mounted || namedByCopy(p.Fresh(), key), nil // a copy may have been made in the meantime
}

// awaitedByOriginal reports whether an original needs the token for a write that has yet to
// succeed. A token that exists is also kept while a resource that may have pods is unknown.
func (r *Reconciler) awaitedByOriginal(renderer *render.Renderer, reader *view.Reader, key Key, exists bool) bool {
	for _, name := range renderer.Resources {
		res, err := reader.Resource(name)
		if !mayHavePods(renderer, name, res) {
			continue
		}
		var inWorkspace view.Objects
		if err == nil {
			inWorkspace, _, err = reader.BothSides(res)
		}
		if err != nil {
			if exists {
				return true
			}
			continue
		}
		for obj := range inWorkspace.MetadataIn(key.namespace) {
			pair, _ := reader.Pair(res, reader.KeyOf(name, key.namespace, obj.GetName()))
			if pair.Original == nil || pair.Copy == nil && res.Started(pair.Original) {
				continue
			}
			if body, _ := r.planner.Plan(reader, pair); slices.Contains(render.Tokens(body), key.token) {
				return true
			}
		}
	}
	return false
}

// mayHavePods takes nil for a resource that discovery has yet to look for.
func mayHavePods(renderer *render.Renderer, name schema.GroupResource, res *view.Resource) bool {
	schemaUnknown := !kinds.BuiltIn(name) && (res == nil || res.Undiscovered || !res.Unwatched.Resource.Empty())
	return schemaUnknown || renderer.Kind(name).Pod != nil || res != nil && len(renderer.PodTemplatePaths(name, res.SchemaPaths)) > 0
}

func mountedByPod(ctx context.Context, client *kube.Client, key Key) (bool, error) {
	pods, err := client.List(ctx, kube.Ref{Resource: kube.Pods, Namespace: key.clusterNamespace},
		metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(pods.Items, func(pod unstructured.Unstructured) bool {
		return slices.Contains(kinds.For(kinds.Pods).References(pod.Object), kinds.Ref{Resource: kinds.Secrets, Name: key.token.SecretName()})
	}), nil
}
