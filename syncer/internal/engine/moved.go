package engine

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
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
// run's claims and a pod's own are scratch space, and a StatefulSet lets go of its own first.
func (o *object) readHoldsData(ctx context.Context) (bool, error) {
	if kinds.BuiltIn(o.resource) || o.traits.Single() || o.key.Namespace == "" {
		return o.resource == kinds.Claims, nil
	}
	claims, err := o.listClaims(ctx)
	if o.Cluster.Client.LacksRight(ctx, err, "list", o.claimsRef()) {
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
			var found descent
			if err == nil && owner != nil {
				found, err = o.descentOf(ctx, key, owner, maxGenerations)
			}
			if errors.Is(err, errNoSight) || found.copy == o.copy.GetUID() {
				return true, nil
			}
			if err != nil {
				return false, o.inCluster(err)
			}
		}
	}
	return false, nil
}

func (o *object) claimsRef() kube.Ref {
	return kube.Ref{Resource: kinds.Claims.WithVersion("v1"), Namespace: o.key.ClusterNamespace}
}

func (o *object) listClaims(ctx context.Context) ([]*unstructured.Unstructured, error) {
	return listAll(ctx, o.Cluster.Client.Metadata, o.claimsRef())
}
