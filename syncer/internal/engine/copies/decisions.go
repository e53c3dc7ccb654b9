package copies

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// showDecisions puts on the original what the cluster decided for its copy, in
// annotations and in labels that the tenant has not set.
func (o *object) showDecisions(ctx context.Context) error {
	kind := o.Resource.Kind
	if kind.Decided == nil && !kind.ReturnsLabels || kube.GoneOrTerminating(o.Original) {
		return nil
	}
	changes, labelChanges := o.decisionChanges(), fields.Map{}
	if kind.ReturnsLabels {
		returned := labels.Set(render.ReturnedLabels(o.Original, update.ForeignLabels(o.Copy)))
		changes[marks.ClusterLabels], labelChanges = returned.String(), labelPatch(marks.LabelsFromCluster(o.Original), returned)
	}
	if err := o.unlessNoRight(o.annotate(ctx, reconcile.ShowDecisions, changes, labelChanges)); err != nil {
		return fmt.Errorf("showing what the cluster decided: %w", err)
	}
	return nil
}

// decisionChanges returns annotations, with "" for those that the original must not have.
func (o *object) decisionChanges() map[string]string {
	changes := map[string]string{}
	for _, key := range marks.Decisions() {
		changes[key] = ""
	}
	if o.Resource.Kind.Termination != nil && !kube.Terminating(o.Copy) {
		changes[marks.Deleted], changes[marks.Terminating], changes[marks.GracePeriod] = "", "", ""
	}
	if decided := o.Resource.Kind.Decided; decided != nil {
		maps.Copy(changes, decided(o.Copy.Object))
	}
	return changes
}

// dropMirrorMarks removes what `kubectl rollout undo` has copied to an original from a revision's mirror.
func (o *object) dropMirrorMarks(ctx context.Context) error {
	if o.Resource.Kind.Pod == nil || marks.Annotation(o.Original, marks.Mirror) == "" || kube.GoneOrTerminating(o.Original) {
		return nil
	}
	changes := map[string]string{}
	for _, key := range marks.OfMirror() {
		changes[key] = ""
	}
	return o.unlessNoRight(o.annotate(ctx, reconcile.ShowDecisions, changes, nil))
}

// annotate sets those of the annotations that differ. An empty one is removed.
func (o *object) annotate(ctx context.Context, action reconcile.Action, annotations map[string]string, labelChanges fields.Map) error {
	p, ref := o.pass, o.Resource.WorkspaceRef(o.Key)
	maps.DeleteFunc(annotations, func(key, value string) bool { return marks.Annotation(o.Original, key) == value })
	if len(annotations)+len(labelChanges) == 0 {
		return nil
	}
	metadata := fields.Map{"resourceVersion": o.Original.GetResourceVersion(), "annotations": reconcile.MergePatch(annotations)}
	if len(labelChanges) > 0 {
		metadata["labels"] = labelChanges
	}
	right := reconcile.Right{Purpose: "annotate " + o.Resource.Name.String(), Server: p.Workspace, Verb: "patch", Ref: ref}
	var subresource []string
	if kinds.BuiltIn(o.Resource.Name) && !o.Resource.Imported && o.Resource.Workspace.HasStatus {
		// As Kubernetes' controllers do. A write to the object itself would count as a new generation
		// of a Deployment, and have a Service's defaults worked out anew.
		right.Subresource, subresource = "status", []string{"status"}
	}
	if _, ofMirror := annotations[marks.Mirror]; ofMirror {
		right.Purpose = "take a mirror's marks off " + o.Resource.Name.String()
	}
	return p.WithRight(ctx, right, func() error {
		stored, err := p.Workspace.Patch(ctx, ref, types.MergePatchType, fields.Map{"metadata": metadata}, metav1.PatchOptions{}, subresource...)
		if err == nil {
			o.replaceOriginal(action, stored)
		}
		return err
	})
}

// labelPatch returns the merge patch that turns one set of labels into another.
func labelPatch(from, to labels.Set) fields.Map {
	patch := fields.Map{}
	for key := range from {
		if !to.Has(key) {
			patch[key] = nil
		}
	}
	for key, value := range to {
		if !from.Has(key) || from[key] != value {
			patch[key] = value
		}
	}
	return patch
}
