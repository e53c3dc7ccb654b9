package engine

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file keeps the data of a namespace that has moved to another target.

// hasMoved reports whether a namespace has anything that was kept when it moved.
func (e *Engine) hasMoved(key report.Key) bool {
	moved := func(obj *unstructured.Unstructured) bool { return marks.Label(obj, marks.Held) == string(decide.Moved) }
	for _, k := range e.kinds() {
		for obj := range k.copies.MetadataIn(key.ClusterNamespace) {
			if moved(obj) {
				return true
			}
		}
	}
	return moved(e.mappedNamespace(key))
}

// knowsWhatMoved reports whether hasMoved can be trusted. Claims are what is mostly
// kept, so it does not go on without them, as it does without another resource that fails.
func (e *Engine) knowsWhatMoved() bool {
	k := e.kind(kinds.Claims)
	return e.allListed() && (k == nil || k.copies.Health().Listed() || k.unusable != nil && !k.undiscovered)
}

// claimsGo reports whether the tenant has asked for the claims to go with a drain.
func (e *Engine) claimsGo() bool {
	fleet := e.ownFleet()
	return fleet != nil && fleet.Fleet[e.me()].Drain == v1alpha1.DrainDeleteClaims
}

// confirmMove returns nil if the workspace has a namespace just as the cache does.
func (e *Engine) confirmMove(ctx context.Context, namespace string) error {
	if namespace == "" {
		return nil
	}
	live, err := e.Workspace.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: namespace})
	if err == nil && (live == nil || versionOf(live) != versionOf(e.namespaces.Get("", namespace))) {
		return waiting("the caches to catch up")
	}
	return e.inWorkspace(err)
}

// readHoldsData reports whether deleting the copy would delete a claim. A finished
// run's claims and a pod's own are scratch space.
func (o *object) readHoldsData(ctx context.Context) (bool, error) {
	switch {
	case o.claimsGo() || o.traits.Single() || o.key.Namespace == "":
		return false, nil
	case o.resource == kinds.Claims:
		return true, nil
	case kinds.BuiltIn(o.resource) && o.traits.ClaimTemplates == nil:
		return false, nil
	}
	claims, err := o.listClaims(ctx)
	if apierrors.IsForbidden(err) {
		return true, nil // unknown is not deleted
	}
	if err != nil {
		return false, o.inCluster(err)
	}
	for _, claim := range claims {
		for _, ref := range claim.GetOwnerReferences() {
			if ref.Kind == "Pod" {
				continue
			}
			key, owner, err := o.findOwner(ctx, o.key, ref)
			var root *unstructured.Unstructured
			if err == nil && owner != nil {
				_, root, err = o.descent(ctx, key, owner, maxGenerations)
			}
			if apierrors.IsForbidden(err) || root != nil && root.GetUID() == o.original.GetUID() {
				return true, nil
			}
			if err != nil {
				return false, o.inCluster(err)
			}
		}
	}
	return false, nil
}

// releaseClaims has the copy's controller let go of its claims.
func (o *object) releaseClaims(ctx context.Context) error {
	retain := o.traits.RetainClaims
	if fields.String(o.copy.Object, retain.Path...) != retain.Value {
		if _, err := o.Cluster.Client.Replace(ctx, o.cluster.Resource, o.copy, "/"+strings.Join(retain.Path, "/"), retain.Value); err != nil {
			return o.inCluster(err)
		}
		o.wroteCopy("update")
	} else if fields.Int(statusOf(o.copy), "observedGeneration") >= o.copy.GetGeneration() {
		if err := o.disownClaims(ctx); err != nil {
			return o.inCluster(err)
		}
	}
	return waiting("its claims to be released from it, so that they outlast its move to another target")
}

// disownClaims finishes the controller's work, which covers only the claims of ready pods.
func (o *object) disownClaims(ctx context.Context) error {
	claims, err := o.listClaims(ctx)
	for _, claim := range claims {
		owners := slices.DeleteFunc(claim.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == o.copy.GetUID() })
		if len(owners) == len(claim.GetOwnerReferences()) {
			continue
		}
		if _, err := o.Cluster.Client.PatchMetadata(ctx, kinds.Claims.WithVersion("v1"), claim, fields.Map{"ownerReferences": owners}); err != nil {
			return err
		}
		o.wrote(o.key, "update")
	}
	return err
}

func (o *object) listClaims(ctx context.Context) ([]*unstructured.Unstructured, error) {
	return listAll(ctx, o.Cluster.Client.Metadata, kube.Ref{Resource: kinds.Claims.WithVersion("v1"), Namespace: o.key.ClusterNamespace})
}
