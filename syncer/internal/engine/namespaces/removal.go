package namespaces

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/clusters/inventory"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// isLeftOver reports whether a mapped namespace has lost its original. One that is held,
// or has StatefulSets' PVCs, does not pass to a new original of its name unless the admin says so.
func isLeftOver(ctx context.Context, p *reconcile.Pass, mapped, original *unstructured.Unstructured) (bool, error) {
	switch {
	case kube.GoneOrTerminating(mapped):
		return false, nil
	case original == nil:
		return true, nil
	case marks.Annotation(mapped, marks.OriginalUID) == "", madeFor(mapped, original), toBeAdopted(mapped):
		return false, nil
	case marks.Label(mapped, marks.Held) != "":
		return true, nil
	}
	pvcs, err := p.Cluster.Metadata.List(ctx, kube.Ref{Resource: kinds.Claims.WithVersion("v1"), Namespace: mapped.GetName()},
		metav1.ListOptions{LabelSelector: marks.ClaimOf + "=" + p.Binding.Name})
	if err != nil || len(pvcs.Items) == 0 {
		return false, p.ClusterErr(err)
	}
	adopting, err := anyCached(p, func(_ *view.Resource, obj *unstructured.Unstructured) bool { return toBeAdopted(obj) })
	return !adopting && err == nil, err
}

func originalUID(mapped *unstructured.Unstructured) types.UID {
	return types.UID(marks.Annotation(mapped, marks.OriginalUID))
}

func toBeAdopted(obj *unstructured.Unstructured) bool {
	return marks.Annotation(obj, marks.Release) == marks.ReleaseAdopt
}

// anyCached reports whether the namespace has a labelled object that fits, of any resource that works.
func anyCached(p *reconcile.Pass, fits func(*view.Resource, *unstructured.Unstructured) bool) (bool, error) {
	if p.Complete(view.ToJudgeNamespace) != nil {
		return false, reconcile.ErrUnlisted
	}
	for _, res := range p.Resources() {
		cached, err := p.Copies(res)
		if err != nil {
			continue
		}
		for obj := range cached.MetadataIn(p.Key.ClusterNamespace) {
			if fits(res, obj) {
				return true, nil
			}
		}
	}
	return false, nil
}

// remove deletes a mapped namespace whose original is gone or has moved, or holds it for
// that reason. Its copies go first, each by its own rules. It is Pending while it waits for its turn to take the inventory.
func (r *Reconciler) remove(ctx context.Context, p *reconcile.Pass, mapped *unstructured.Unstructured, reason decide.Reason) (reconcile.Result, error) {
	var unsettled error
	if reason != decide.Moved && marks.Label(mapped, marks.Held) == "" {
		// Ask now: by the time that the copies have gone, the workspace may have forgotten the deletion.
		unsettled = p.LookBackForNamespace(originalUID(mapped))
	}
	hasCopies, err := anyCached(p, func(res *view.Resource, obj *unstructured.Unstructured) bool { return p.IsCopy(res.Name, obj) })
	switch {
	case hasCopies && marks.Label(mapped, marks.Held) != "":
		// It was held while these copies could not be listed. `wsync release` goes
		// by the label, so the reports must too.
		return reconcile.Done, p.Hold(ctx, kube.Namespaces, mapped, reason, "")
	case hasCopies, err != nil:
		return reconcile.Done, err
	case unsettled != nil:
		return reconcile.Done, unsettled
	}
	var keep string
	if marks.Annotation(mapped, marks.Release) != marks.ReleaseDelete {
		// The inventory lists every resource, which takes seconds on a busy server. No new namespace should wait for that.
		if !r.TryBeginSlow(p.Key) {
			return reconcile.Pending, nil
		}
		if keep, err = reasonToKeep(ctx, p, mapped, reason); err != nil {
			return reconcile.Done, err
		}
	}
	return reconcile.Done, deleteOrHold(ctx, p, mapped, reason, keep)
}

// deleteOrHold holds a namespace if keep says what would be lost with it.
func deleteOrHold(ctx context.Context, p *reconcile.Pass, mapped *unstructured.Unstructured, reason decide.Reason, keep string) error {
	if confirmed, err := confirm(ctx, p, mapped, reason); !confirmed {
		return err
	}
	if keep != "" {
		return p.Hold(ctx, kube.Namespaces, mapped, reason, ": "+keep)
	}
	if err := p.DeleteOwn(ctx, kube.Namespaces, mapped); err != nil {
		return err
	}
	p.Monitor.NoteDeletion()
	p.Wrote(reconcile.DeleteCopy)
	p.Log.Info("deleted a namespace", "namespace", p.Key.Namespace, "clusterNamespace", p.Key.ClusterNamespace)
	return nil
}

// confirm asks the workspace whether the reason for a removal still holds.
func confirm(ctx context.Context, p *reconcile.Pass, mapped *unstructured.Unstructured, reason decide.Reason) (bool, error) {
	if reason == decide.Moved {
		if err := p.ConfirmMove(ctx); err != nil {
			return false, err
		}
	} else if !p.Stray(p.Key) {
		original, err := p.Workspace.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: p.Key.Namespace})
		if err != nil {
			return false, p.WorkspaceErr(err)
		}
		if leftOver, err := isLeftOver(ctx, p, mapped, original); !leftOver {
			return false, err
		}
	}
	err := p.Monitor.Check(ctx)
	return err == nil, err
}

// reasonToKeep says what would be lost with a namespace, or returns "".
func reasonToKeep(ctx context.Context, p *reconcile.Pass, mapped *unstructured.Unstructured, reason decide.Reason) (string, error) {
	contents, err := inventory.Take(ctx, p.Cluster, p.Binding.Name, mapped.GetName())
	if apierrors.IsForbidden(err) {
		return "the agent may not see all that is in it: " + err.Error(), nil
	}
	if err != nil {
		return "", p.ClusterErr(err)
	}
	kept := slices.Concat(contents.Foreign, contents.Copies)
	if len(contents.Claims) > 0 && (reason != decide.Moved || !p.DrainDeletesPVCs()) {
		// These PVCs are the tenant's, but they need the proof that any PVC does.
		swept, err := p.WorkspaceTerminating(ctx)
		if err != nil {
			return "", p.WorkspaceErr(err)
		}
		// What a workspace deleted while it was away releases none of its PVCs.
		swept = swept || p.Binding.Spec.Enrolment != nil && toBeAdopted(mapped)
		if swept || !p.NamespaceDeletionWitnessed(originalUID(mapped)) {
			kept = append(kept, contents.Claims...)
		}
	}
	if len(kept) == 0 {
		return "", nil
	}
	return fmt.Sprintf("namespace %s has %s", mapped.GetName(), strings.Join(kept, ", ")), nil
}
