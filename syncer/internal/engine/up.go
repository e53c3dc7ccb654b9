package engine

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

func statusDigest(status fields.Map, obj *unstructured.Unstructured) string {
	return render.Digest(status) + "@" + versionOf(obj)
}

// pendingStatus returns the status that the original should get, or nil.
func (o *object) pendingStatus(specCurrent bool) fields.Map {
	status := upstatus.Next(upstatus.Input{
		Kind: o.traits, Original: o.original, Copy: o.copy, SpecCurrent: specCurrent,
		ClusterHasStatus: o.cluster.HasStatus, WorkspaceHasStatus: o.workspace.HasStatus,
	})
	if status == nil {
		return nil
	}
	// A deleted copy does not wait for a status that the workspace will never take.
	digest := statusDigest(status, o.original)
	if digest == o.memo.futileStatus || digest == o.memo.refusedStatus && o.copy.GetDeletionTimestamp() != nil {
		return nil
	}
	return status
}

// storeStatus gives the original a status, unless that is nil.
func (o *object) storeStatus(ctx context.Context, status fields.Map) error {
	if status == nil {
		return nil
	}
	if err := o.awaitEvictions(ctx); err != nil {
		return err
	}
	stored, err := o.replaceStatus(ctx, o.original, status)
	if apierrors.IsInvalid(err) {
		o.memo.refusedStatus = statusDigest(status, o.original)
		return &problem{Problem: report.Problem{Reason: events.StatusRejected, Message: "the workspace refuses the copy's status: " + err.Error()}}
	}
	if err != nil {
		return o.inWorkspace(err)
	}
	o.memo.futileStatus, o.memo.refusedStatus = "", ""
	if versionOf(stored) == versionOf(o.original) {
		// The workspace's schema is not the cluster's, and has dropped the difference.
		o.memo.futileStatus = statusDigest(status, o.original)
		o.queue.Add(o.key)
		return nil
	}
	o.wroteOriginal("status")
	return nil
}

func (k *kind) replaceStatus(ctx context.Context, obj *unstructured.Unstructured, status fields.Map) (*unstructured.Unstructured, error) {
	var subresource []string
	if k.workspace.HasStatus {
		subresource = []string{"status"}
	}
	return k.Workspace.ReplaceStatus(ctx, k.workspace.Resource, obj, status, subresource...)
}

// failRun ends a run that cannot go on, and must not start again.
func (o *object) failRun(ctx context.Context) error {
	lost := &problem{Problem: report.Problem{Reason: events.RunLost, Message: "the run had started, and its copy is gone from the cluster; it is not started again"}}
	if !o.started(o.original) {
		lost.Message = "the run may have run already, before the workspace was restored or while it was out of reach; it is not started again"
	}
	if o.memo.futileStatus == versionOf(o.original) {
		return lost
	}
	status := fields.Map{}
	if before := statusOf(o.original); before != nil {
		status = runtime.DeepCopyJSON(before)
	}
	o.traits.Run.Fail(status, kinds.Failure{Reason: lost.Reason, Message: lost.Message, Time: time.Now()})
	// The Event first: once the status is written, nothing brings the agent back here.
	o.warn(ctx, lost.Reason, lost.Message)
	stored, err := o.replaceStatus(ctx, o.original, status)
	if err != nil {
		return o.inWorkspace(err)
	}
	o.wroteOriginal("fail-run")
	if !o.finished(stored) {
		// Its schema has no room for a failure.
		o.memo.futileStatus = versionOf(stored)
		return lost
	}
	return nil
}

// dropEndedRuns clears the record of runs whose originals have ended or gone.
func (e *Engine) dropEndedRuns(ctx context.Context) {
	ended := e.Monitor.Keeper.Record().EndedRuns
	if len(ended) == 0 {
		return
	}
	open := map[types.UID]bool{}
	for _, k := range e.kinds() {
		if k.traits.Run == nil {
			continue
		}
		if !k.listed() {
			return
		}
		for _, original := range k.originals.All() {
			open[original.GetUID()] = !k.traits.Run.Finished(statusOf(original))
		}
	}
	settled := func(uid types.UID) bool { return !open[uid] && slices.Contains(ended, uid) }
	if slices.ContainsFunc(ended, settled) && e.Monitor.Beat(ctx) == nil {
		// A failure leaves the entries for the next survey.
		_ = e.Monitor.Keeper.Update(ctx, func(r *record.Record) { r.EndedRuns = slices.DeleteFunc(r.EndedRuns, settled) })
	}
}
