package leave

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wsync-dev/wsync/internal/clusters/made"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file takes back a workspace that has bound the APIExport again.

// ErrRemoving means that a workspace cannot come back yet. Its binding changes, or goes, when it can.
var ErrRemoving = errors.New("the workloads that the workspace had before it left are being removed")

// statusWrites is how often a return gives way to a write of the binding's status.
const statusWrites = 5

// Return gives a binding to the new APIBinding that enrolment names, whether the binding has
// marks.LeftAt or not, and returns it as stored. Call it once the workspace has its SyncTarget, and
// the binding's Secret has credentials that work. It fails with a conflict if more of the binding than
// its status has changed since it was read. After any error, begin again with a fresh binding.
func Return(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding, enrolment v1alpha1.Enrolment) (*v1alpha1.WorkspaceBinding, error) {
	if binding.Annotations[marks.Removal] == marks.RemovalStarted || binding.Annotations[marks.Unbinding] != "" {
		return nil, ErrRemoving
	}
	// Out of service first: an engine with the old originals in its caches would clear the marks for adoption.
	leftAt := cmp.Or(binding.Annotations[marks.LeftAt], timestamp())
	binding, err := despiteStatus(ctx, cluster, binding, func(current *v1alpha1.WorkspaceBinding) (*v1alpha1.WorkspaceBinding, error) {
		return annotate(ctx, cluster, current, fields.Map{marks.LeftAt: leftAt})
	})
	if err == nil {
		err = adopt(ctx, cluster, binding)
	}
	if err != nil {
		return nil, err
	}
	annotations := maps.Clone(binding.Annotations)
	for _, key := range []string{marks.LeftAt, marks.DeletionSeen, marks.MissingSince, marks.Removal} {
		delete(annotations, key)
	}
	annotations[marks.FormerlyLeftAt] = leftAt
	// A removal begins with a conditional write too, so only one of the two goes ahead.
	return despiteStatus(ctx, cluster, binding, func(current *v1alpha1.WorkspaceBinding) (*v1alpha1.WorkspaceBinding, error) {
		stored, err := cluster.ReplaceEach(ctx, v1alpha1.WorkspaceBindings, current, fields.Map{"/metadata/annotations": annotations, "/spec/enrolment": enrolment})
		if err != nil {
			return nil, cluster.Explain("cluster", err)
		}
		return kube.As[v1alpha1.WorkspaceBinding](stored)
	})
}

// despiteStatus repeats a conditional write for as long as only the binding's status has changed.
func despiteStatus(
	ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding, write func(*v1alpha1.WorkspaceBinding) (*v1alpha1.WorkspaceBinding, error),
) (*v1alpha1.WorkspaceBinding, error) {
	stored, err := write(binding)
	for try := 0; apierrors.IsConflict(err) && try < statusWrites; try++ {
		live, findErr := cluster.Find(ctx, kube.RefTo(v1alpha1.WorkspaceBindings, binding))
		if live == nil || live.GetUID() != binding.UID || live.GetGeneration() != binding.Generation || !maps.Equal(live.GetAnnotations(), binding.Annotations) {
			return nil, cmp.Or(findErr, err)
		}
		if binding, err = kube.As[v1alpha1.WorkspaceBinding](live); err == nil {
			stored, err = write(binding)
		}
	}
	return stored, err
}

// adopt does what `wsync release --adopt` does for a workspace whose target was replaced.
func adopt(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding) error {
	if err := made.Settle(ctx, func() ([]made.Object, error) {
		all, err := made.Find(ctx, cluster, binding)
		return slices.DeleteFunc(slices.Concat(all.Copies, all.Namespaces), func(obj made.Object) bool {
			return kube.Terminating(obj.Unstructured) || hasMoved(obj) || toBeAdopted(obj.Unstructured)
		}), err
	}, func(ctx context.Context, obj made.Object) error {
		return made.Mark(ctx, cluster, obj, "annotations", fields.Map{marks.Release: marks.ReleaseAdopt})
	}); err != nil {
		return err
	}
	if err := unholdPVCs(ctx, cluster, binding); err != nil {
		return err
	}
	known, err := record.Load(ctx, cluster, binding)
	if err != nil {
		return cluster.Explain("cluster", err)
	}
	known.Hold = &record.Hold{Reason: record.TargetReplaced} // the SyncTarget went with the APIBinding
	return made.ReleaseRecord(ctx, cluster, binding, known)
}

// hasMoved reports whether an object's data is from before its namespace moved to another target. That hold stays the admin's to end.
func hasMoved(obj made.Object) bool {
	return marks.Label(obj.Unstructured, marks.Held) == string(decide.Moved)
}

func toBeAdopted(obj *unstructured.Unstructured) bool {
	return marks.Annotation(obj, marks.Release) == marks.ReleaseAdopt
}

// unholdPVCs ends the hold on the PVCs that are no copies, as no engine would.
func unholdPVCs(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding) error {
	selector := labels.Set{marks.ClaimOf: binding.Name, marks.Held: marks.WorkspaceLeft}.String()
	list, err := cluster.Metadata.List(ctx, kube.Ref{Resource: made.PVCs}, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return cluster.Explain("cluster", err)
	}
	var held []made.Object
	for i := range list.Items {
		held = append(held, made.Object{Resource: made.PVCs, Unstructured: &list.Items[i]})
	}
	return made.Each(ctx, held, func(ctx context.Context, pvc made.Object) error {
		return made.Mark(ctx, cluster, pvc, "labels", fields.Map{marks.Held: nil})
	})
}

// deleteUnadopted deletes the copies for which the engine has found no original, unless they hold data. It
// reports whether there are others that the engine has neither held nor given to an original yet.
func deleteUnadopted(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding) (unjudged bool, err error) {
	unadopted := func(obj *unstructured.Unstructured) bool {
		return toBeAdopted(obj) && marks.Label(obj, marks.Held) == string(decide.AwaitingRestore)
	}
	left, err := deleteCopies(ctx, cluster, binding, unadopted)
	return slices.ContainsFunc(left.Copies, func(obj made.Object) bool {
		return !isData(obj) && !kube.Terminating(obj.Unstructured) && toBeAdopted(obj.Unstructured) && marks.Label(obj.Unstructured, marks.Held) == ""
	}), err
}
