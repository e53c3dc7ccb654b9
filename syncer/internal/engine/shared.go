package engine

import (
	"context"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/combine"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file carries status up where an original has copies in several clusters. Each
// agent writes a CopyStatus of its own, and one of them writes the original's.

func (e *Engine) copyStatusChanged(event informer.Event) {
	obj := event.Object()
	if k := e.kind(schema.ParseGroupResource(fields.String(obj.Object, "original", "resource"))); k != nil {
		k.enqueue(e.key(k.resource, obj.GetNamespace(), fields.String(obj.Object, "original", "name")), event.Backlog)
	}
}

func (o *object) shared() bool { return !o.traits.Single() && o.duty().Shared() }

// keepers returns the namespace's targets, less those whose bindings lack the resource.
func (o *object) keepers() placement.Claim {
	fleet := o.fleet.Load().Fleet
	return slices.DeleteFunc(slices.Clone(o.duty().Members), func(target string) bool { return target != o.me() && fleet[target].Lacks(o.resource.String()) })
}

// speaks reports whether this agent writes to the original: it is the first of those
// with a copy that is alive.
func (o *object) speaks() bool {
	if !o.shared() {
		return true
	}
	members := o.keepers()
	first := slices.IndexFunc(members, func(target string) bool { return o.staleSince(target).IsZero() })
	return first >= 0 && members[first] == o.me()
}

func (o *object) copyStatusOf(target string) *unstructured.Unstructured {
	return o.copyStatuses.Get(o.key.Namespace, naming.CopyStatus(o.resource.Resource, o.key.Name, o.resource.Group, target))
}

// reported returns a target's CopyStatus, unless it is about an earlier original.
func (o *object) reported(target string) *unstructured.Unstructured {
	if obj := o.copyStatusOf(target); obj != nil && marks.Annotation(obj, marks.OriginalUID) == string(o.original.GetUID()) {
		return obj
	}
	return nil
}

// carryUp tells the workspace how the copy is doing.
func (o *object) carryUp(ctx context.Context, specCurrent bool) error {
	shared := o.shared()
	if shared && (o.peers.lapses.Load() == nil || o.key.Namespace != "" && !o.copyStatuses.Health().Listed()) {
		return o.inWorkspace(o.copyStatuses.Health().Err) // all is queued again when they are known
	}
	if shared && o.key.Namespace != "" {
		if wrote, err := o.writeCopyStatus(ctx, specCurrent); wrote || err != nil {
			return err // its echo brings the next step
		}
	}
	if shared && o.keepers().Home() != o.me() && o.speaks() {
		// It only stands in, and must not go on once the other is back.
		if _, err := o.readPeers(ctx); err != nil {
			return err
		}
	}
	if !o.speaks() {
		return nil
	}
	// A failure to show these does not keep the status back.
	decisionsErr := o.showDecisions(ctx)
	var status fields.Map
	if shared && o.traits.RolledOut != nil {
		status = o.combinedStatus()
	} else {
		status = o.pendingStatus(specCurrent)
	}
	if err := o.storeStatus(ctx, status); err != nil {
		return err
	}
	return decisionsErr
}

func (o *object) writeCopyStatus(ctx context.Context, specCurrent bool) (wrote bool, err error) {
	decided := render.Decided(o.traits, o.copy)
	if statusOf(o.copy) == nil && len(decided) == 0 || going(o.original) {
		return false, nil
	}
	// Generations are translated as if the last report were the original's status.
	standIn := &unstructured.Unstructured{Object: fields.Map{"metadata": o.original.Object["metadata"]}}
	if last := o.reported(o.me()); last != nil {
		standIn.Object["status"] = last.Object["status"]
	}
	status := upstatus.Next(upstatus.Input{
		Kind: o.traits, Original: standIn, Copy: o.copy, SpecCurrent: specCurrent, ClusterHasStatus: o.cluster.HasStatus, WorkspaceHasStatus: true,
	})
	if status == nil {
		status = statusOf(standIn)
	}
	decided[marks.OriginalUID] = string(o.original.GetUID())
	typed := &v1alpha1.CopyStatus{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.key.Namespace, Name: naming.CopyStatus(o.resource.Resource, o.key.Name, o.resource.Group, o.me()),
			Labels: map[string]string{marks.Target: o.me(), marks.OwnerName: naming.LabelValue(o.key.Name)}, Annotations: decided,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: o.original.GetAPIVersion(), Kind: o.original.GetKind(), Name: o.key.Name, UID: o.original.GetUID()}},
		},
		Original: v1alpha1.OriginalReference{Resource: o.resource.String(), Name: o.key.Name}, Target: o.me(),
	}
	if o.traits.RolledOut != nil {
		typed.RolledOut = new(o.traits.RolledOut(fields.Object(o.copy.Object, "spec"), status))
	}
	desired, current := kube.Manifest(v1alpha1.GroupVersion, "CopyStatus", typed), o.copyStatusOf(o.me())
	if status != nil {
		desired.Object["status"] = status
	}
	if current != nil && sameReport(desired, current) {
		return false, nil
	}
	stored, err := o.Workspace.ApplyOver(ctx, v1alpha1.CopyStatuses, desired, current, marks.FieldManager)
	if wrote = err == nil && versionOf(stored) != versionOf(current); wrote {
		o.wrote(o.key, "copy-status")
	}
	return wrote, o.inWorkspace(err)
}

func sameReport(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(a.Object["status"], b.Object["status"]) && a.Object["rolledOut"] == b.Object["rolledOut"] &&
		!slices.ContainsFunc(append(marks.Decisions(), marks.OriginalUID), func(key string) bool { return marks.Annotation(a, key) != marks.Annotation(b, key) })
}

// combinedStatus returns the status that the original should get, or nil.
func (o *object) combinedStatus() fields.Map {
	in := combine.Input{Generation: o.original.GetGeneration(), LooksRolledOut: func(status fields.Map) bool {
		return o.traits.RolledOut(fields.Object(o.original.Object, "spec"), status)
	}}
	for _, target := range o.keepers() {
		report := combine.Report{Target: target, StaleSince: o.staleSince(target)}
		if obj := o.reported(target); obj != nil {
			report.Status, report.RolledOut = statusOf(obj), fields.Bool(obj.Object, "rolledOut")
		}
		in.Reports = append(in.Reports, report)
	}
	status := combine.Status(in)
	if o.traits.FitStatus != nil {
		o.traits.FitStatus(status, o.original.Object)
	}
	if upstatus.Same(status, statusOf(o.original)) || statusDigest(status, o.original) == o.memo.futileStatus {
		return nil
	}
	return status
}

// dropCopyStatus removes this target's report on an object that it no longer shares.
func (o *object) dropCopyStatus(ctx context.Context) error {
	if !o.copyStatuses.Health().Listed() || !o.duty().known || o.original != nil && o.shared() {
		return nil
	}
	obj := o.copyStatusOf(o.me())
	if obj == nil {
		return nil
	}
	if err := o.Workspace.Delete(ctx, v1alpha1.CopyStatuses, obj, metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, obj.GetName()) {
		return o.inWorkspace(err)
	}
	o.wrote(o.key, "delete-copy-status")
	return nil
}
