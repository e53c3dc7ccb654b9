package copies

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
	"github.com/wsync-dev/wsync/syncer/internal/webhook"
)

// This file starts each run once, in one cluster.

// mayHaveRun reports whether a run may have started without its status showing it.
func (o *object) mayHaveRun() bool {
	known := o.pass.Monitor.Keeper.Record()
	takenByAnother := !slices.Contains([]string{"", o.pass.Target()}, marks.Runner(o.Original))
	return takenByAnother || slices.Contains(known.EndedRuns, o.Original.GetUID()) || o.Original.GetCreationTimestamp().Time.Before(known.RestoredBefore)
}

// awaitWebhook keeps an operator's run from starting while its pods would be
// refused. Tekton and Argo do not try a pod again.
func (o *object) awaitWebhook(ctx context.Context) error {
	if !o.config.Webhook || kinds.BuiltIn(o.Resource.Name) || o.Key.ClusterNamespace == "" {
		return nil
	}
	if err := webhook.Probe(ctx, o.pass.Cluster, o.Key.ClusterNamespace); err != nil {
		return reconcile.Waiting("the agent's webhook to answer: " + err.Error())
	}
	return nil
}

// mayStart returns nil if this target may start the run now. Otherwise it gives the
// run back, if it has taken it. A live read has shown that the run has never started.
func (o *object) mayStart(ctx context.Context) error {
	target := o.pass.Target()
	if now, err := o.pass.Fresh().PlacementOf(o.Pair); err == nil && now.Role == placement.Serving && now.Members.Home() == target {
		return nil
	}
	if marks.Runner(o.Original) == target {
		if err := o.markRunner(ctx, ""); err != nil {
			return err
		}
	}
	return reconcile.Waiting(fmt.Sprintf("another target to take over its namespace; %q starts no more runs in it", target))
}

// takeRun writes on a run that it is this target's, if the workspace has another.
// As the write is conditional, only one target can.
func (o *object) takeRun(ctx context.Context) error {
	if o.Resource.Kind.Run == nil || kube.GoneOrTerminating(o.Original) || o.Resource.Finished(o.Original) || marks.Runner(o.Original) != "" {
		return nil
	}
	if fleet, err := o.pass.Fresh().Fleet(); err != nil || len(fleet) == 1 {
		return err
	}
	return o.markRunner(ctx, o.pass.Target()+"/"+string(o.Original.GetUID()))
}

func (o *object) markRunner(ctx context.Context, value string) error {
	patch := fields.Map{"annotations": reconcile.MergePatch(map[string]string{marks.RunOn: value})}
	stored, err := o.pass.Workspace.PatchMetadata(ctx, o.Resource.Workspace.Resource, o.Original, patch)
	if err != nil {
		return o.pass.WorkspaceErr(err)
	}
	o.replaceOriginal(reconcile.TakeRun, stored)
	return nil
}

// failRun ends a run that cannot go on, and must not start again.
func (o *object) failRun(ctx context.Context) error {
	message := "the run had started, and its copy is gone from the cluster; it is not started again"
	if !o.Resource.Started(o.Original) {
		message = "the run may have run already, before the workspace was restored or while it was out of reach; it is not started again"
	}
	if o.memo.futileStatus == kube.VersionOf(o.Original) {
		return reconcile.Lasting(events.RunLost, message)
	}
	status := fields.Map{}
	if before := kube.StatusOf(o.Original); before != nil {
		status = runtime.DeepCopyJSON(before)
	}
	o.Resource.Kind.Run.Fail(status, kinds.Failure{Reason: events.RunLost, Message: message, Time: time.Now()})
	// The Event first: once the status is written, nothing brings the agent back here.
	o.pass.Warn(ctx, o.Original, events.RunLost, message)
	stored, err := o.pass.ReplaceStatus(ctx, o.Resource, o.Original, status)
	if err != nil {
		return o.pass.WorkspaceErr(err)
	}
	o.wroteOriginal(reconcile.FailRun)
	if !o.Resource.Finished(stored) {
		o.memo.futileStatus = kube.VersionOf(stored) // its schema has no room for a failure
		return reconcile.Lasting(events.RunLost, message)
	}
	return nil
}

// recordRun keeps the proof that a run has run, before its copy goes: on its original, or
// else on the record, and behind a heartbeat that would reveal a restore to before now.
func (o *object) recordRun(ctx context.Context) error {
	var err error
	switch keeper := o.pass.Monitor.Keeper; {
	case !o.Paired() || kube.Terminating(o.Original) || o.Resource.Started(o.Original):
	case o.copyMayHaveStarted():
		err = keeper.NoteEnded(ctx, o.CopiedUID())
	case o.Resource.Kind.BlocksDrain && kube.Terminating(o.Copy):
		err = keeper.NoteUnstarted(ctx, o.CopiedUID()) // it can get no node any more
	}
	if err != nil {
		return err
	}
	o.config.Order.NoteEnd(o.pass.Reader, o.Resource, o.Key, o.Copy)
	return o.pass.Monitor.Beat(ctx)
}

// copyMayHaveStarted allows for controllers that make a pod before they write a status.
// A Pod has no such gap, and neither has what is suspended.
func (o *object) copyMayHaveStarted() bool {
	return o.Resource.Started(o.Copy) || kube.Terminating(o.Copy) && o.Resource.Name != kinds.Pods && !fields.Bool(o.Copy.Object, "spec", "suspend")
}

// DropEndedRuns clears the record of runs whose originals show a start or have gone. It takes a
// fresh reader. After a failure the entries stay for the next call.
func DropEndedRuns(ctx context.Context, monitor *heartbeat.Monitor, r *view.Reader) {
	ended := monitor.Keeper.Record().EndedRuns
	if len(ended) == 0 {
		return
	}
	open := map[types.UID]bool{}
	for _, res := range r.Resources() {
		if res.Kind.Run == nil {
			continue
		}
		inWorkspace, _, err := r.BothSides(res)
		if err != nil {
			return
		}
		for obj := range inWorkspace.ScanMetadata("") {
			open[obj.GetUID()] = slices.Contains(ended, obj.GetUID()) && !res.Started(inWorkspace.Get(obj.GetNamespace(), obj.GetName()))
		}
	}
	settled := func(uid types.UID) bool { return !open[uid] && slices.Contains(ended, uid) }
	if slices.ContainsFunc(ended, settled) && monitor.Beat(ctx) == nil {
		_ = monitor.Keeper.Update(ctx, func(known *record.Record) { known.EndedRuns = slices.DeleteFunc(known.EndedRuns, settled) })
	}
}
