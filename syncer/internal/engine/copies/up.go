package copies

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// carryUp tells the workspace how the copy is doing.
func (o *object) carryUp(ctx context.Context, specCurrent bool) error {
	if o.shared() {
		return o.carryUpShared(ctx, specCurrent)
	}
	return o.showInOriginal(ctx, func() fields.Map {
		status := o.pendingStatus(specCurrent)
		if o.awaitsMirrors(status) {
			return nil
		}
		if status != nil && specCurrent && o.pass.Rollouts.UnderWay() && health.StatusCanWait(o.Resource.Kind, o.Original, o.Copy) && o.pass.Defer(o.pass.Rollouts) {
			return nil
		}
		return status
	})
}

// showInOriginal writes the cluster's decisions and then the status, which a failure of the former does not keep back.
func (o *object) showInOriginal(ctx context.Context, status func() fields.Map) error {
	var decisionsErr error
	for _, show := range []func(context.Context) error{o.fillIn, o.showDecisions, o.showAdoption, o.dropMirrorMarks} {
		if decisionsErr = show(ctx); decisionsErr != nil {
			break
		}
	}
	return cmp.Or(o.storeStatus(ctx, status()), decisionsErr)
}

// pendingStatus returns the status that the original should get, or nil.
func (o *object) pendingStatus(specCurrent bool) fields.Map {
	status := upstatus.Next(upstatus.Input{
		Kind: o.Resource.Kind, Original: o.Original, Copy: o.Copy, SpecCurrent: specCurrent, Refusal: o.shownRefusal(),
		ClusterHasStatus: o.Resource.Cluster.HasStatus, WorkspaceHasStatus: o.Resource.Workspace.HasStatus,
	})
	if status == nil || o.copyGone && o.setsBack(status) {
		return nil
	}
	// A deleted copy does not wait for a status that the workspace will never take.
	digest := reconcile.StatusDigest(status, o.Original)
	if digest == o.memo.futileStatus || digest == o.memo.refusedStatus && kube.Terminating(o.Copy) {
		return nil
	}
	return status
}

// storeStatus gives the original a status, unless that is nil.
func (o *object) storeStatus(ctx context.Context, status fields.Map) error {
	if status == nil {
		return nil
	}
	if err := cmp.Or(o.awaitEvictions(ctx), o.confirmSetback(ctx, status)); err != nil {
		return err
	}
	stored, err := o.pass.ReplaceStatus(ctx, o.Resource, o.Original, status)
	if kube.IsGone(err, o.Key.Name) {
		// Its watch is behind, and a deleted copy need not wait for that.
		o.memo.refusedStatus = reconcile.StatusDigest(status, o.Original)
		return reconcile.ErrCachesBehind
	}
	if apierrors.IsInvalid(err) {
		o.memo.refusedStatus = reconcile.StatusDigest(status, o.Original)
		return reconcile.Lasting(events.StatusRejected, "the workspace refuses the copy's status: "+err.Error())
	}
	if err != nil {
		return o.pass.WorkspaceErr(err)
	}
	o.memo.futileStatus, o.memo.refusedStatus = "", ""
	if kube.VersionOf(stored) == kube.VersionOf(o.Original) {
		// The workspace's schema is not the cluster's, and has dropped the difference. No event will follow.
		o.memo.futileStatus = reconcile.StatusDigest(status, o.Original)
		o.pass.Retry()
		return nil
	}
	o.wroteOriginal(reconcile.WriteStatus)
	return nil
}

// confirmSetback keeps an outdated copy from taking back that a run has started or finished.
// The original's status may come from a live read, and is what keeps the run from starting again.
func (o *object) confirmSetback(ctx context.Context, status fields.Map) error {
	if o.setsBack(status) {
		return o.confirmCopy(ctx)
	}
	return nil
}

func (o *object) setsBack(status fields.Map) bool {
	res, run := o.Resource, o.Resource.Kind.Run
	return res.Started(o.Original) && !run.Started(status) || res.Finished(o.Original) && !run.Finished(status)
}

// confirmCopy returns nil if the cluster has the copy just as the pass has read it.
func (o *object) confirmCopy(ctx context.Context) error {
	live, err := o.pass.Cluster.Metadata.Find(ctx, o.copyRef())
	if err == nil && kube.VersionOf(live) != kube.VersionOf(o.Copy) {
		return reconcile.ErrCachesBehind
	}
	return o.pass.ClusterErr(err)
}

// evictionTime is how long an eviction that the workspace has granted counts as under way.
const evictionTime = 30 * time.Second

// awaitEvictions keeps a budget's status from going up while the workspace has counted
// an eviction that the cluster has not. That would grant the same disruption again.
func (o *object) awaitEvictions(ctx context.Context) error {
	p, evictionsOf := o.pass, o.Resource.Kind.Evictions
	if evictionsOf == nil {
		return nil
	}
	granted, counted, recent := evictionsOf(o.Original.Object), evictionsOf(o.Copy.Object), false
	for _, name := range slices.Sorted(maps.Keys(granted)) {
		if _, known := counted[name]; known || time.Since(granted[name]).Abs() > evictionTime {
			continue
		}
		pod, err := p.Cluster.Metadata.Find(ctx, kube.Ref{Resource: kube.Pods, Namespace: o.Key.ClusterNamespace, Name: name})
		if err != nil {
			return p.ClusterErr(err)
		}
		if !kube.GoneOrTerminating(pod) && !pod.GetCreationTimestamp().After(granted[name]) {
			return reconcile.Waiting(fmt.Sprintf("the eviction of pod %q to reach the cluster", name))
		}
		recent = true
	}
	if !recent {
		return nil
	}
	// Read the budget after the pods: the cluster counts an eviction before it deletes the pod.
	return o.confirmCopy(ctx)
}
