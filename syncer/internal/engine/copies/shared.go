package copies

import (
	"context"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/combine"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file carries status up where an original has copies in several clusters. Each
// agent writes a CopyStatus of its own, and one of them writes the original's status.

func (o *object) shared() bool { return !o.Resource.Kind.Single() && o.placement.Shared() }

func (o *object) carryUpShared(ctx context.Context, specCurrent bool) error {
	p, namespaced := o.pass, o.Key.Namespace != ""
	reports, reportsErr := p.CopyStatuses()
	if _, err := p.Lapses(); err != nil || namespaced && reportsErr != nil {
		return p.WorkspaceErr(view.FailureIn(reportsErr)) // every key is queued again when they are known
	}
	if namespaced {
		if wrote, err := o.writeCopyStatus(ctx, reports, specCurrent); wrote || err != nil {
			return err
		}
	}
	holders, heartbeats := o.holders(), p.Reader
	if holders.Home() != p.Target() && statusWriter(heartbeats, holders) == p.Target() {
		// This target only stands in, and must not go on once the other is back.
		if err := o.config.Placer.ReadHeartbeats(ctx); err != nil {
			return err
		}
		heartbeats = p.Fresh()
	}
	if statusWriter(heartbeats, holders) != p.Target() {
		return nil
	}
	return o.showInOriginal(ctx, func() fields.Map {
		if o.Resource.Kind.RolledOut == nil {
			return o.pendingStatus(specCurrent)
		}
		return o.combinedStatus(heartbeats, reports, holders)
	})
}

// holders returns the namespace's targets, less those whose bindings lack the resource.
func (o *object) holders() placement.Assignment {
	fleet, _ := o.pass.Fleet() // the placement came from it
	return slices.DeleteFunc(slices.Clone(o.placement.Members), func(target string) bool {
		return target != o.pass.Target() && fleet[target].Lacks(o.Resource.Name.String())
	})
}

// statusWriter returns the first of the holders that is alive, or "".
func statusWriter(r *view.Reader, holders placement.Assignment) string {
	for _, target := range holders {
		if r.LapsedAt(target).IsZero() {
			return target
		}
	}
	return ""
}

func (o *object) copyStatusName(target string) string {
	return naming.CopyStatus(o.Resource.Name.Resource, o.Key.Name, o.Resource.Name.Group, target)
}

// reportOf returns a target's CopyStatus, unless that is about an earlier original.
func (o *object) reportOf(reports view.Objects, target string) *unstructured.Unstructured {
	if obj := reports.Get(o.Key.Namespace, o.copyStatusName(target)); marks.Annotation(obj, marks.OriginalUID) == string(o.Original.GetUID()) {
		return obj
	}
	return nil
}

func (o *object) writeCopyStatus(ctx context.Context, reports view.Objects, specCurrent bool) (wrote bool, err error) {
	p, kind := o.pass, o.Resource.Kind
	decided := render.Decided(kind, o.Copy)
	if kube.StatusOf(o.Copy) == nil && len(decided) == 0 || kube.GoneOrTerminating(o.Original) {
		return false, nil
	}
	// Generations are translated as if the last report were the original's status.
	standIn := &unstructured.Unstructured{Object: fields.Map{"metadata": o.Original.Object["metadata"]}}
	if last := o.reportOf(reports, p.Target()); last != nil {
		standIn.Object["status"] = last.Object["status"]
	}
	status := upstatus.Next(upstatus.Input{
		Kind: kind, Original: standIn, Copy: o.Copy, SpecCurrent: specCurrent, ClusterHasStatus: o.Resource.Cluster.HasStatus, WorkspaceHasStatus: true,
	})
	if status == nil {
		status = kube.StatusOf(standIn)
	}
	desired := o.copyStatus(decided, status)
	current := reports.Get(desired.GetNamespace(), desired.GetName())
	if current != nil && sameReport(desired, current) {
		return false, nil
	}
	stored, err := p.Workspace.ApplyOver(ctx, v1alpha1.CopyStatuses, desired, current, marks.FieldManager)
	if err != nil || kube.VersionOf(stored) == kube.VersionOf(current) {
		return false, p.WorkspaceErr(err)
	}
	p.Wrote(reconcile.WriteCopyStatus)
	return true, nil
}

func (o *object) copyStatus(decided map[string]string, status fields.Map) *unstructured.Unstructured {
	target := o.pass.Target()
	decided[marks.OriginalUID] = string(o.Original.GetUID())
	typed := &v1alpha1.CopyStatus{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Key.Namespace, Name: o.copyStatusName(target),
			Labels: map[string]string{marks.Target: target, marks.OwnerName: naming.LabelValue(o.Key.Name)}, Annotations: decided,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: o.Original.GetAPIVersion(), Kind: o.Original.GetKind(), Name: o.Key.Name, UID: o.Original.GetUID()}},
		},
		Original: v1alpha1.OriginalReference{Resource: o.Resource.Name.String(), Name: o.Key.Name}, Target: target,
	}
	if rolledOut := o.Resource.Kind.RolledOut; rolledOut != nil {
		typed.RolledOut = new(rolledOut(fields.Object(o.Copy.Object, "spec"), status))
	}
	obj := kube.Manifest(v1alpha1.GroupVersion, "CopyStatus", typed)
	if status != nil {
		obj.Object["status"] = status
	}
	return obj
}

func sameReport(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(a.Object["status"], b.Object["status"]) && a.Object["rolledOut"] == b.Object["rolledOut"] &&
		!slices.ContainsFunc(append(marks.Decisions(), marks.OriginalUID), func(key string) bool { return marks.Annotation(a, key) != marks.Annotation(b, key) })
}

// combinedStatus returns the status that the original should get, or nil. Kinds that
// add up are all namespaced, so their reports are known.
func (o *object) combinedStatus(heartbeats *view.Reader, reports view.Objects, holders placement.Assignment) fields.Map {
	kind := o.Resource.Kind
	in := combine.Input{Generation: o.Original.GetGeneration(), LooksRolledOut: func(status fields.Map) bool {
		return kind.RolledOut(fields.Object(o.Original.Object, "spec"), status)
	}}
	for _, target := range holders {
		entry := combine.Report{Target: target, StaleSince: heartbeats.LapsedAt(target)}
		if obj := o.reportOf(reports, target); obj != nil {
			entry.Status, entry.RolledOut = kube.StatusOf(obj), fields.Bool(obj.Object, "rolledOut")
		}
		in.Reports = append(in.Reports, entry)
	}
	status := combine.Status(in)
	if kind.FitStatus != nil {
		kind.FitStatus(status, o.Original.Object)
	}
	if upstatus.Same(status, kube.StatusOf(o.Original)) || reconcile.StatusDigest(status, o.Original) == o.memo.futileStatus {
		return nil
	}
	return status
}

// dropCopyStatus removes this target's report on an object that it no longer shares.
func (o *object) dropCopyStatus(ctx context.Context) error {
	p := o.pass
	reports, unknown := p.CopyStatuses()
	if unknown == nil {
		_, unknown = p.PlacementOf(o.Pair)
	}
	if unknown != nil || o.Original != nil && o.shared() {
		return nil // the copy need not wait for either, and is queued again when they are known
	}
	obj := reports.Get(o.Key.Namespace, o.copyStatusName(p.Target()))
	if obj == nil {
		return nil
	}
	if err := p.Workspace.Delete(ctx, v1alpha1.CopyStatuses, obj, metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, obj.GetName()) {
		return p.WorkspaceErr(err)
	}
	p.Wrote(reconcile.DeleteCopyStatus)
	return nil
}
