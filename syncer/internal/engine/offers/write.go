package offers

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// memo tells the tenant's changes from the agent's own.
type memo struct {
	// uid is that of the object which the agent has shown, and has not removed.
	uid types.UID
	// unfinished is set between the first and the last write for one state of the source.
	unfinished bool
}

// writer makes one pass's writes. Each has a precondition, so a stale cache causes no Warning.
type writer struct {
	pass  *reconcile.Pass
	offer *view.Offer
	memo
}

func (w *writer) warn(ctx context.Context, obj *unstructured.Unstructured, what string) {
	w.pass.Warn(ctx, obj, events.ReadOnly, fmt.Sprintf("this name shows what target %q offers, and is read-only: %s", w.pass.Target(), what))
}

func (w *writer) create(ctx context.Context, desired *unstructured.Unstructured) error {
	p, deleted := w.pass, w.uid != ""
	if deleted {
		if inService, err := p.BindingInService(ctx); !inService {
			p.Retry()
			return p.ClusterErr(err)
		}
	}
	body := desired.DeepCopy()
	delete(body.Object, "status")
	stored, err := p.Workspace.ApplyOver(ctx, w.offer.Resource, body, nil, marks.FieldManager)
	if err != nil {
		return p.WorkspaceErr(err)
	}
	p.WroteInWorkspace(writeOffer, nil)
	w.memo = memo{uid: stored.GetUID(), unfinished: true}
	if deleted {
		w.warn(ctx, stored, "it was deleted here, and has been put back")
	}
	// Admission may have added to it, as it does a taint to a new Node.
	if stored, err = w.replace(ctx, stored, desired); err != nil {
		return p.WorkspaceErr(err)
	}
	return w.finish(ctx, stored, desired, nil)
}

func (w *writer) update(ctx context.Context, current, desired *unstructured.Unstructured) error {
	var edited *unstructured.Unstructured
	if offered.Edited(current) && !w.unfinished {
		edited = current
	}
	stored, err := w.replace(ctx, current, desired)
	if apierrors.IsInvalid(err) && !w.unfinished {
		return w.remove(ctx, current) // most of a class is immutable, so it is made again
	}
	if err != nil {
		return w.pass.WorkspaceErr(err)
	}
	w.pass.WroteInWorkspace(writeOffer, current)
	w.uid = current.GetUID()
	return w.finish(ctx, stored, desired, edited)
}

// replace writes all but the status.
func (w *writer) replace(ctx context.Context, current, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	changes := offered.Changes(current, desired)
	if len(changes) == 0 {
		return current, nil
	}
	stored, err := w.pass.Workspace.ReplaceEach(ctx, w.offer.Resource, current, changes)
	w.unfinished = w.unfinished || err == nil
	return stored, err
}

// finish writes the status. If the workspace has stored something else than it was sent, as one with
// other defaults or fewer fields does, finish notes that on the object, so that the agent comes to rest.
func (w *writer) finish(ctx context.Context, stored, desired, edited *unstructured.Unstructured) (err error) {
	workspace, resource := w.pass.Workspace, w.offer.Resource
	if status := kube.StatusOf(desired); w.offer.HasStatus && !offered.Same(kube.StatusOf(stored), status) {
		stored, err = workspace.ReplaceStatus(ctx, resource, stored, status, "status")
	}
	if err == nil && offered.Edited(stored) {
		_, err = workspace.PatchMetadata(ctx, resource, stored, fields.Map{"annotations": fields.Map{marks.StoredHash: offered.Digest(stored)}})
	}
	if edited != nil && (err == nil || w.unfinished) {
		w.warn(ctx, edited, "it was edited here, and has been put back")
	}
	w.unfinished = w.unfinished && err != nil
	return w.pass.WorkspaceErr(err)
}

// remove deletes a shown object, in two passes if it has finalizers.
func (w *writer) remove(ctx context.Context, current *unstructured.Unstructured) error {
	w.memo = memo{}
	if len(current.GetFinalizers()) > 0 {
		return w.release(ctx, current)
	}
	err := w.pass.Workspace.Delete(ctx, w.offer.Resource, current, metav1.DeleteOptions{})
	if err != nil && !kube.IsGone(err, current.GetName()) {
		return w.pass.WorkspaceErr(err)
	}
	w.pass.WroteInWorkspace(deleteOffer, current)
	return nil
}

// release removes the finalizers. A plain workspace gives a volume one, which no controller there removes.
func (w *writer) release(ctx context.Context, current *unstructured.Unstructured) error {
	_, err := w.pass.Workspace.PatchMetadata(ctx, w.offer.Resource, current, fields.Map{"finalizers": nil})
	if err != nil && !kube.IsGone(err, current.GetName()) {
		return w.pass.WorkspaceErr(err)
	}
	w.pass.WroteInWorkspace(deleteOffer, current)
	return nil
}
