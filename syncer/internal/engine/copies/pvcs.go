package copies

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file finds the PVCs that a workload uses without naming them.

// pvcsNamedBy returns the originals of PVCs that obj's controller would make if it found
// none: those that fit its templates, or for a new object of an operator's, any.
func (w referenceWalk) pvcsNamedBy(ctx context.Context, res *view.Resource, obj *unstructured.Unstructured) ([]kinds.Ref, error) {
	pvcs, _ := w.pass.Resource(kinds.Claims) // if that is unknown, synced waits for it
	anyName := hasOperator(res) && w.user.Copy == nil && (pvcs == nil || pvcs.Err() == nil)
	if !anyName && !res.Kind.ReplicaClaims.MadeBy(obj.Object) {
		return nil, nil
	}
	pvcs, err := w.synced(kinds.Claims, "the list of "+kinds.Claims.String())
	switch {
	case pvcs == nil:
		return nil, err
	case anyName:
		return w.uncopiedPVCs(pvcs)
	}
	return w.fittingPVCs(ctx, pvcs, res.Kind.ReplicaClaims.Stems(obj.Object), func(pvc string) bool {
		_, fits := res.Kind.ReplicaClaims.Ordinal(obj.Object, pvc)
		return fits
	})
}

func (w referenceWalk) uncopiedPVCs(pvcs *view.Resource) (refs []kinds.Ref, err error) {
	if w.pass.Fresh().Synced(pvcs) != nil {
		return nil, reconcile.ErrCachesBehind
	}
	for _, name := range pvcs.PVCs.Uncopied(w.user.Key.ClusterNamespace) {
		refs = append(refs, kinds.Ref{Resource: kinds.Claims, Name: name})
	}
	return refs, nil
}

func (w referenceWalk) fittingPVCs(ctx context.Context, pvcs *view.Resource, stems []string, fits func(pvc string) bool) (refs []kinds.Ref, err error) {
	// A list that is newer than the user's spec has all that the tenant made before that.
	asked := w.memo.asked.started(kube.SpecVersionOf(w.user.Original))
	live, err := w.pvcLists.since(ctx, w.pass, kube.Ref{Resource: pvcs.Workspace.Resource, Namespace: w.user.Key.Namespace}, asked)
	if err != nil {
		return nil, err
	}
	stays := map[string]bool{}
	for _, stem := range stems {
		for _, pvc := range live.byStem[stem] {
			stays[pvc.name] = !pvc.terminating
			if fits(pvc.name) && !pvc.mirror {
				refs = append(refs, kinds.Ref{Resource: kinds.Claims, Name: pvc.name})
			}
		}
	}
	if w.user.Copy == nil {
		err = w.awaitDeletions(pvcs, stems, func(pvc *unstructured.Unstructured) bool { return fits(pvc.GetName()) && !stays[pvc.GetName()] })
	}
	return refs, err
}

// awaitDeletions returns nil unless the cluster still has a PVC that the tenant has deleted.
// absent picks those of the user's that the workspace has no more.
func (w referenceWalk) awaitDeletions(pvcs *view.Resource, stems []string, absent func(*unstructured.Unstructured) bool) error {
	p, key := w.pass, w.user.Key
	inWorkspace, copied, err := p.BothSides(pvcs)
	if err != nil {
		return err
	}
	sources, sourcesErr := p.Sources(pvcs)
	for _, name := range pvcs.PVCs.InCluster(key.ClusterNamespace, stems) {
		pvc := copied.Get(key.ClusterNamespace, name)
		if pvc == nil && sourcesErr == nil { // without them, no mirror's deletion reaches its source
			pvc = sources.Get(key.ClusterNamespace, name)
		}
		if kube.GoneOrTerminating(pvc) || !absent(pvc) || marks.Label(pvc, marks.Held) != "" {
			continue
		}
		// Ask the cache first: the deletion of what has left it has been witnessed.
		if inWorkspace.Has(key.Namespace, pvc.GetName()) || pvcs.Deletions.Witnessed(pvc.GetUID()) || p.IsCopy(kinds.Claims, pvc) {
			return reconcile.Waiting(fmt.Sprintf("the deletion of %s %q to reach the cluster", kinds.Claims, pvc.GetName()))
		}
	}
	return nil
}
