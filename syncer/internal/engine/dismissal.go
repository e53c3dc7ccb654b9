package engine

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// This file deletes mirrors whose sources are gone, and sources whose mirrors a
// tenant has deleted.

// dismissal is the deletion of a mirror, as a watch delivered it.
type dismissal struct {
	at     time.Time
	mirror *unstructured.Unstructured
}

// witness is told of each deletion that the workspace's watch delivers.
func (k *kind) witness(obj *unstructured.Unstructured) {
	switch {
	case marks.IsMirror(obj):
		source := k.inClusterCache(k.Mapper.Namespace(obj.GetNamespace()), render.SourceName(obj))
		if marks.MirrorTarget(obj) == k.binding.Spec.SyncTarget && shows(obj, source) {
			k.dismissals.Store(source.GetUID(), dismissal{time.Now(), obj})
		}
	case k.lastStateCounts() || k.wasEvicted(obj):
		k.gone.sawWhole(obj)
	default:
		k.gone.saw(obj)
	}
}

func (r *reflection) dismissal() (*unstructured.Unstructured, bool) {
	if r.source == nil {
		return nil, false
	}
	stored, _ := r.dismissals.Load(r.source.GetUID())
	seen, ok := stored.(dismissal)
	return seen.mirror, ok && time.Since(seen.at) < witnessTTL
}

// readLive reads the source again, and finds out why its mirror went.
func (r *reflection) readLive(ctx context.Context) error {
	found, err := r.Cluster.Client.Find(ctx, kube.Ref{Resource: r.cluster.Resource, Namespace: r.key.ClusterNamespace, Name: r.key.Name})
	if err != nil {
		return r.inCluster(err)
	}
	r.setSource(found)
	if mirror, dismissed := r.dismissal(); dismissed && r.mirror == nil {
		if r.swept, err = r.readSwept(ctx, mirror); err != nil {
			return r.inWorkspace(err)
		}
		// Last, so that it vouches for the reads before it.
		if err := r.Monitor.Check(ctx); err != nil {
			return err
		}
	}
	r.live = true
	return nil
}

// readSwept reports whether a mirror was deleted as part of something larger, and
// so not because somebody wanted rid of its source.
func (r *reflection) readSwept(ctx context.Context, mirror *unstructured.Unstructured) (bool, error) {
	// What held the mirror cannot be younger than it, unless it was made again.
	renewed := func(holder *unstructured.Unstructured) bool {
		return going(holder) || holder.GetCreationTimestamp().After(mirror.GetCreationTimestamp().Time)
	}
	namespace, err := r.Workspace.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: r.key.Namespace})
	if err != nil || renewed(namespace) {
		return true, err
	}
	// This fails while the workspace does not serve the kind, as after its CRD has gone.
	if _, err := r.Workspace.Metadata.Find(ctx, kube.RefTo(r.workspace.Resource, mirror)); err != nil {
		return true, err
	}
	crd, err := r.Workspace.Metadata.Find(ctx, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(r.resource)})
	if err != nil || crd != nil && renewed(crd) || r.workspaceCRD != "" && (crd == nil || crd.GetUID() != r.workspaceCRD) {
		return true, err
	}
	// On kcp the kind then comes from an APIBinding, whose deletion the agent cannot see.
	if r.traits.Precious && crd == nil && r.onKCP() {
		return true, nil
	}
	for _, ref := range mirror.GetOwnerReferences() {
		k := r.kindOf(ref)
		if k == nil {
			return true, nil
		}
		owner, err := r.Workspace.Metadata.Find(ctx, kube.Ref{Resource: k.workspace.Resource, Namespace: k.scoped(r.key.Namespace), Name: ref.Name})
		if err != nil || going(owner) || owner.GetUID() != ref.UID {
			return true, err
		}
	}
	if stands, err := r.bindingStands(ctx); !stands {
		return true, err
	}
	return r.workspaceGoing(ctx)
}

func (r *reflection) deleteSource(ctx context.Context) error {
	var policy *metav1.DeletionPropagation
	mirror, _ := r.dismissal()
	if mirror != nil && r.traits.Run == nil {
		policy, _ = r.gone.of(mirror.GetUID())
	}
	err := r.deleteLike(ctx, r.source, mirror, policy)
	if p := new(problem); errors.As(err, &p) && p.Reason == events.EvictionRefused {
		// As on a cluster, it is not tried again. The mirror comes back.
		if err := events.Warn(ctx, r.Workspace, r.me(), mirror, p.Reason, p.Message); err != nil {
			return r.inWorkspace(err)
		}
		r.dismissals.Delete(r.source.GetUID())
		return r.show(ctx)
	}
	if err != nil {
		return err
	}
	r.wrote(r.key, "delete-source")
	r.Log.Info("deleted the source of a mirror", keyAttrs(r.key)...)
	return nil
}

// deleteMirror first cuts a mirror off from a source that lives on, so that this
// deletion can never be taken for a tenant's.
func (r *reflection) deleteMirror(ctx context.Context) error {
	if shows(r.mirror, r.source) {
		_, err := r.Workspace.PatchMetadata(ctx, r.workspace.Resource, r.mirror, fields.Map{"annotations": fields.Map{marks.SourceUID: nil}})
		// With mirrors off, the right may have gone too, and nothing acts on this deletion.
		if err != nil && !kube.IsGone(err, r.mirror.GetName()) && (r.mirrored || !apierrors.IsForbidden(err)) {
			return r.inWorkspace(err)
		}
	}
	return r.finishDeletion(ctx)
}

// strandedAfter is how long a server is given for the second step of a deletion.
const strandedAfter = 3 * time.Second

func (r *reflection) finishDeletion(ctx context.Context) error {
	err := r.Workspace.Delete(ctx, r.workspace.Resource, r.mirror, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	if err != nil && !kube.IsGone(err, r.mirror.GetName()) {
		return r.inWorkspace(err)
	}
	r.wroteMirror("delete-mirror")
	return nil
}
