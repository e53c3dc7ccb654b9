package engine

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// object is one key's two sides, either of which may be nil.
type object struct {
	*kind
	key            report.Key
	original, copy *unstructured.Unstructured
	memo           memo
	// occupant is what a live read found under the copy's name, if not a copy.
	occupant *unstructured.Unstructured
	// copyKnown is whether the copies had been listed before copy was read. Asked
	// afterwards, a list that came in between would make the copy look missing.
	copyKnown bool
	// deleted is set if original is the last state of one that is gone or going.
	deleted bool

	live, clusterSweeps, workspaceSweeps, holdsData bool
}

// cached gathers a key's two sides from the caches.
func (k *kind) cached(key report.Key) *object {
	o := &object{kind: k, key: key, copyKnown: k.copies.Health().Listed()}
	// The copy first: an original that is then missing has its witness in place.
	o.setCopy(k.copies.Get(key.ClusterNamespace, key.Name))
	if !k.stray(key) {
		o.setOriginal(k.originals.Get(key.Namespace, key.Name))
	}
	return o
}

func (o *object) setOriginal(obj *unstructured.Unstructured) {
	if o.original = obj; marks.IsMirror(obj) || o.traits.Local != nil && o.traits.Local(o.key.Namespace, o.key.Name) {
		o.original = nil
	}
}

func (o *object) setCopy(obj *unstructured.Unstructured) {
	if o.copy = nil; obj != nil {
		if key, ok := o.copyKey(obj); ok && key == o.key {
			o.copy = obj
		}
	}
}

// copiedUID returns the UID of the original that the copy was made from.
func (o *object) copiedUID() types.UID { return types.UID(marks.Annotation(o.copy, marks.OriginalUID)) }

// paired reports whether both sides exist, and belong together. A copy whose UID
// mark was removed is not thereby another's.
func (o *object) paired() bool {
	return o.original != nil && o.copy != nil && (o.copiedUID() == o.original.GetUID() || o.copiedUID() == "")
}

func statusOf(obj *unstructured.Unstructured) fields.Map { return fields.Object(obj.Object, "status") }

func (o *object) finished(obj *unstructured.Unstructured) bool {
	return obj != nil && o.traits.Run != nil && o.traits.Run.Finished(statusOf(obj))
}

func (o *object) started(obj *unstructured.Unstructured) bool {
	return obj != nil && o.traits.Run != nil && o.traits.Run.Started(statusOf(obj))
}

// mayHaveRun reports whether a run may have started without its status showing it.
func (o *object) mayHaveRun() bool {
	record := o.Monitor.Keeper.Record()
	takenByAnother := !slices.Contains([]string{"", o.me()}, marks.Runner(o.original))
	return takenByAnother || slices.Contains(record.EndedRuns, o.original.GetUID()) || o.original.GetCreationTimestamp().Time.Before(record.RestoredBefore)
}

func (o *object) facts(duty duty) decide.Facts {
	f := decide.Facts{
		Run: o.traits.Run != nil, Precious: o.traits.Precious, Selected: duty.selected, Moved: duty.moved, Stray: o.stray(o.key),
		Live: o.live, ClusterSweeps: o.clusterSweeps, WorkspaceSweeps: o.workspaceSweeps, HoldsData: o.holdsData,
	}
	if o.original != nil {
		grace := o.original.GetDeletionGracePeriodSeconds()
		f.Propagates = o.Renderer.Propagates(o.resource, o.original)
		f.Original = decide.Original{
			Exists:        true,
			Deleting:      o.original.GetDeletionTimestamp() != nil,
			Cascading:     cascade(o.original) != nil,
			AwaitsKubelet: grace != nil && *grace > 0 || stranded(o.original),
			Started:       o.started(o.original) || f.Run && o.mayHaveRun(),
			Finished:      o.finished(o.original),
		}
	}
	if o.copy == nil {
		return f
	}
	f.Copy = decide.Copy{
		Exists:    true,
		Deleting:  o.copy.GetDeletionTimestamp() != nil,
		Current:   o.paired(),
		Finalizer: marks.HasFinalizer(o.copy),
		Finished:  o.finished(o.copy),
		Held:      decide.Reason(marks.Label(o.copy, marks.Held)),
		Release:   decide.Release(marks.Annotation(o.copy, marks.Release)),
	}
	switch {
	case !f.Copy.Current:
		if _, f.Witnessed = o.gone.of(o.copiedUID()); !f.Witnessed {
			f.Census = o.takeCensus()
		}
	case f.Run && !duty.selected && !o.finished(o.original), f.Copy.Deleting && duty.selected && !o.shared():
		f.StatusPending = o.pendingStatus(false) != nil
	}
	return f
}

// readLive gathers both sides again, from the servers. Any error leaves the
// object as it is: unknown is not deleted.
func (o *object) readLive(ctx context.Context) error {
	found, err := o.Cluster.Client.Find(ctx, o.copyRef())
	if err != nil {
		return o.inCluster(err)
	}
	if o.setCopy(found); o.copy == nil {
		o.occupant = found
	}
	if !o.stray(o.key) {
		if found, err = o.Workspace.Find(ctx, kube.Ref{Resource: o.workspace.Resource, Namespace: o.key.Namespace, Name: o.key.Name}); err != nil {
			return o.inWorkspace(err)
		}
		o.setOriginal(found)
	}
	if o.paired() && o.copy.GetDeletionTimestamp() != nil {
		if o.clusterSweeps, err = o.readClusterSweeps(ctx); err != nil {
			return o.inCluster(err)
		}
	}
	if o.copy != nil && o.traits.Precious {
		if o.workspaceSweeps, err = o.readWorkspaceSweeps(ctx); err != nil {
			return o.inWorkspace(err)
		}
	}
	moved := o.paired() && o.duty().moved
	if _, witnessed := o.gone.of(o.copiedUID()); moved && !o.claimsGo() || o.copy != nil && !o.paired() && !witnessed {
		if o.holdsData, err = o.readHoldsData(ctx); err != nil {
			return err
		}
	}
	if moved {
		if err := o.confirmMove(ctx, o.key.Namespace); err != nil {
			return err
		}
	}
	// Last, so that it vouches for the reads before it.
	o.live = true
	return o.Monitor.Check(ctx)
}

func going(obj *unstructured.Unstructured) bool {
	return obj == nil || obj.GetDeletionTimestamp() != nil
}

// stranded reports whether obj is being deleted, and has no finalizer to wait for.
func stranded(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0
}

// readClusterSweeps reports whether a copy is being deleted as part of something
// larger, and so not because somebody wanted rid of it.
func (o *object) readClusterSweeps(ctx context.Context) (bool, error) {
	if o.key.ClusterNamespace != "" {
		namespace, err := o.Cluster.Client.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: o.key.ClusterNamespace})
		if err != nil || going(namespace) {
			return true, err
		}
	}
	if _, crdGoing, err := findCRD(ctx, o.Cluster.Client, o.resource); err != nil || crdGoing {
		return true, err
	}
	stands, err := o.bindingStands(ctx)
	return !stands, err
}

// bindingStands reports whether the binding is still in service. `wsync unbind`
// may be at work before the agent has heard of it.
func (e *Engine) bindingStands(ctx context.Context) (bool, error) {
	binding, err := e.Cluster.Client.Find(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings, Name: e.binding.Name})
	return err == nil && !going(binding) && binding.GetUID() == e.binding.UID && marks.Annotation(binding, marks.Unbinding) == "", err
}

// readWorkspaceSweeps reports whether originals are being deleted along with
// their CRD or with the whole workspace.
func (o *object) readWorkspaceSweeps(ctx context.Context) (bool, error) {
	if o.workspaceCRD != "" {
		uid, crdGoing, err := findCRD(ctx, o.Workspace, o.resource)
		if err != nil || crdGoing || uid != o.workspaceCRD {
			return true, err
		}
	}
	return o.workspaceGoing(ctx)
}

// workspaceGoing reports whether a kcp workspace is being deleted.
func (e *Engine) workspaceGoing(ctx context.Context) (bool, error) {
	if !e.onKCP() {
		return false, nil
	}
	logicalCluster, err := e.Workspace.Get(ctx, kube.Ref{Resource: kube.LogicalClusters, Name: "cluster"})
	return going(logicalCluster), err
}
