package leave

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file takes one binding through the steps of leaving.

const (
	// defaultGraceSeconds is the CRD's default.
	defaultGraceSeconds = 3600
	// missingPoll is how often a missing workspace is asked for. The watch tells sooner of a shard that is restored.
	missingPoll = 30 * time.Minute
	// enrolmentPatience is how long a removal waits for a workspace that has bound the APIExport again.
	enrolmentPatience = time.Minute
	// adoptionPoll is how often the leader looks whether the engine has judged all copies after a return.
	adoptionPoll = time.Minute
	// adoptionPatience is for how long after the grace period it looks. What is left then stays held.
	adoptionPatience = 15 * time.Minute
	// restorePatience is how long other bindings get to notice a restore, however short the grace period is.
	restorePatience = 2 * time.Minute
)

// pass is one look at a binding. Each of its writes fails if the binding has changed, as by a return.
type pass struct {
	*watcher
	binding *v1alpha1.WorkspaceBinding
	log     *slog.Logger
}

// run returns after how long the binding needs another pass even if nothing changes, or zero.
func (p *pass) run(ctx context.Context) (time.Duration, error) {
	if p.has(marks.LeftAt) {
		return p.afterLeaving(ctx)
	}
	if !p.has(marks.MissingSince) && !p.inDoubt() {
		return p.afterReturn(ctx)
	}
	f, err := p.gather(ctx, p.binding)
	switch v := weigh(f); {
	case err != nil:
		return 0, err
	case v == hasLeft:
		return 0, p.noteLeft(ctx, f.witnessed || f.workspace == deleted)
	case v == isMissing:
		return missingPoll, p.noteMissing(ctx)
	case p.has(marks.MissingSince):
		return 0, p.resume(ctx)
	}
	return p.afterReturn(ctx)
}

func (p *pass) has(annotation string) bool { return p.binding.Annotations[annotation] != "" }

// cached reports whether the cache has the binding's own APIBinding, and another, that is not terminating.
func (p *pass) cached() (own, another bool) {
	enrolment := p.binding.Spec.Enrolment
	all, _ := p.shard.APIBindings(enrolment.LogicalCluster) // the cache only prompts a live read
	all = slices.DeleteFunc(all, func(apiBinding *kcp.APIBinding) bool { return apiBinding.DeletionTimestamp != nil })
	others := slices.DeleteFunc(all, func(apiBinding *kcp.APIBinding) bool { return apiBinding.UID == enrolment.APIBindingUID })
	return len(others) < len(all), len(others) > 0
}

// inDoubt reports whether the watch, or the replica that serves the binding, has found its APIBinding gone.
func (p *pass) inDoubt() bool {
	listed := p.shard.Health().Listed()
	if own, _ := p.cached(); listed && !own {
		return true
	}
	ready := meta.FindStatusCondition(p.binding.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && (ready.Reason == heartbeat.APIBindingDeleted || ready.Reason == heartbeat.WorkspaceDeleted)
}

func timestamp() string { return time.Now().UTC().Format(time.RFC3339) }

// graceEnd takes the grace period as it is now, so that an admin can extend one that has begun.
func (p *pass) graceEnd(annotation string) (time.Time, error) {
	start, err := time.Parse(time.RFC3339, p.binding.Annotations[annotation])
	return start.Add(time.Duration(ptr.Deref(p.export.Binding().Spec.GracePeriodSeconds, defaultGraceSeconds)) * time.Second), err
}

func (p *pass) noteLeft(ctx context.Context, deletionSeen bool) error {
	annotations := fields.Map{marks.LeftAt: timestamp(), marks.DeletionSeen: nil, marks.MissingSince: nil, marks.FormerlyLeftAt: nil, marks.Removal: nil}
	if deletionSeen {
		annotations[marks.DeletionSeen] = "true"
	}
	err := p.annotate(ctx, annotations)
	if err == nil {
		p.log.Info("a workspace has left; its workloads run until the grace period ends")
	}
	return err
}

func (p *pass) noteMissing(ctx context.Context) error {
	if p.has(marks.Removal) {
		if err := unholdPVCs(ctx, p.cluster, p.binding); err != nil {
			return err
		}
	}
	if !p.has(marks.MissingSince) || p.has(marks.LeftAt) {
		if err := p.annotate(ctx, fields.Map{marks.MissingSince: timestamp(), marks.LeftAt: nil, marks.Removal: nil}); err != nil {
			return err
		}
		p.log.Warn("a workspace is missing, and its shard may have been wiped or restored; nothing is deleted")
	}
	return p.report(ctx, missingStatus(p.binding))
}

// resume puts the binding back in service, as its own APIBinding is there again after a restore.
func (p *pass) resume(ctx context.Context) error {
	if p.has(marks.Removal) {
		if err := unholdPVCs(ctx, p.cluster, p.binding); err != nil {
			return err
		}
	}
	err := p.annotate(ctx, fields.Map{marks.LeftAt: nil, marks.DeletionSeen: nil, marks.MissingSince: nil, marks.Removal: nil})
	if err == nil {
		p.log.Info("a workspace is there again, with the APIBinding that it had")
	}
	return err
}

func (p *pass) afterLeaving(ctx context.Context) (time.Duration, error) {
	end, err := p.graceEnd(marks.LeftAt)
	if err != nil {
		return 0, p.noteLeft(ctx, p.has(marks.DeletionSeen)) // somebody has damaged the annotation, so the grace period begins again
	}
	own, another := p.cached()
	removal := p.binding.Annotations[marks.Removal]
	if own || removal == "" && p.restores.noticed() {
		switch v, err := p.judge(ctx, p.binding); {
		case err != nil:
			return 0, err
		case v == stays:
			return 0, p.resume(ctx)
		case v == isMissing && removal == "":
			return missingPoll, p.noteMissing(ctx)
		}
	}
	if removal == marks.RemovalDone {
		return 0, p.report(ctx, heldStatus(p.binding, p.binding.Status.Held, p.binding.Status.Counts.Held))
	}
	if another && !time.Now().Before(end) {
		until, _ := p.postponed.LoadOrStore(p.binding.Name, time.Now().Add(enrolmentPatience))
		end = until.(time.Time)
	}
	if wait := time.Until(end); wait > 0 {
		if removal == marks.RemovalStarted {
			return wait, p.annotate(ctx, fields.Map{marks.Removal: nil})
		}
		return wait, p.report(ctx, graceStatus(p.binding, end))
	}
	again, err := p.endGrace(ctx)
	if err == nil || ctx.Err() != nil {
		return again, err
	}
	p.postponed.Delete(p.binding.Name) // a removal that keeps failing must not keep the workspace out
	return 0, errors.Join(err, p.report(ctx, failedStatus(p.binding, err)))
}

// endGrace checks once more, and then removes all but the data.
func (p *pass) endGrace(ctx context.Context) (time.Duration, error) {
	switch v, err := p.judge(ctx, p.binding); {
	case err != nil:
		return 0, err
	case v == tooSoon:
		leftAt, _ := time.Parse(time.RFC3339, p.binding.Annotations[marks.LeftAt]) // the verdict shows that it is valid
		end := leftAt.Add(restorePatience)
		return max(time.Until(end), time.Second), p.report(ctx, graceStatus(p.binding, end))
	case v == isMissing:
		return missingPoll, p.noteMissing(ctx)
	case v != hasLeft:
		return 0, p.resume(ctx)
	}
	return 0, p.removeWorkloads(ctx)
}

func (p *pass) removeWorkloads(ctx context.Context) error {
	// The write is conditional, so it also shows that the cache is current when it changes nothing.
	if err := p.annotate(ctx, fields.Map{marks.Removal: marks.RemovalStarted}); err != nil {
		return err
	}
	removed := removal{cluster: p.cluster, binding: p.binding, log: p.log}
	held, err := removed.run(ctx)
	if err != nil || len(held) == 0 {
		return err
	}
	if err := p.report(ctx, heldStatus(p.binding, describeHeld(p.binding.Name, held), int32(len(held)))); err != nil {
		return err
	}
	return p.annotate(ctx, fields.Map{marks.Removal: marks.RemovalDone})
}

// afterReturn deletes the copies whose originals have not come back with the workspace, unless they hold data.
func (p *pass) afterReturn(ctx context.Context) (time.Duration, error) {
	if !p.has(marks.FormerlyLeftAt) {
		return 0, nil
	}
	end, err := p.graceEnd(marks.FormerlyLeftAt)
	if err != nil {
		return 0, p.annotate(ctx, fields.Map{marks.FormerlyLeftAt: timestamp()})
	}
	if wait := time.Until(end); wait > 0 {
		return wait, nil
	}
	patience := time.Until(end.Add(adoptionPatience))
	if patience <= 0 {
		return 0, p.annotate(ctx, fields.Map{marks.FormerlyLeftAt: nil})
	}
	// Only an engine that is in touch with the workspace knows which originals are there.
	if !meta.IsStatusConditionTrue(p.binding.Status.Conditions, v1alpha1.ConditionReady) {
		return patience, nil
	}
	switch unjudged, err := deleteUnadopted(ctx, p.cluster, p.binding); {
	case err != nil:
		return 0, err
	case unjudged:
		return adoptionPoll, nil
	}
	return 0, p.annotate(ctx, fields.Map{marks.FormerlyLeftAt: nil})
}

func (p *pass) annotate(ctx context.Context, annotations fields.Map) error {
	stored, err := annotate(ctx, p.cluster, p.binding, annotations)
	if err == nil {
		p.binding = stored
	}
	return err
}

// annotate fails with a conflict if the binding has changed since it was read. A nil value removes its key.
func annotate(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding, annotations fields.Map) (*v1alpha1.WorkspaceBinding, error) {
	stored, err := cluster.PatchMetadata(ctx, v1alpha1.WorkspaceBindings, binding, fields.Map{"annotations": annotations})
	if err != nil {
		return nil, cluster.Explain("cluster", err)
	}
	return kube.As[v1alpha1.WorkspaceBinding](stored)
}
