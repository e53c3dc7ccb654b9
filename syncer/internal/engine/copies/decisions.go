package copies

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// showDecisions puts on the original what the cluster decided for its copy, in
// annotations of ours and in labels that the tenant has not set.
func (o *object) showDecisions(ctx context.Context) error {
	kind := o.Resource.Kind
	if kind.Decided == nil && !kind.ReturnsLabels || kube.GoneOrTerminating(o.Original) {
		return nil
	}
	decided, labelChanges := render.Decided(kind, o.Copy), fields.Map{}
	if kind.ReturnsLabels {
		returned := labels.Set(render.ReturnedLabels(o.Original, update.ForeignLabels(o.Copy)))
		decided[marks.ClusterLabels], labelChanges = returned.String(), labelPatch(marks.LabelsFromCluster(o.Original), returned)
	}
	annotationChanges := map[string]string{}
	for _, key := range marks.Decisions() {
		if decided[key] != marks.Annotation(o.Original, key) {
			annotationChanges[key] = decided[key]
		}
	}
	if len(labelChanges)+len(annotationChanges) == 0 {
		return nil
	}
	patch := fields.Map{"labels": labelChanges, "annotations": reconcile.MergePatch(annotationChanges)}
	stored, err := o.pass.Workspace.PatchMetadata(ctx, o.Resource.Workspace.Resource, o.Original, patch)
	if err != nil {
		return fmt.Errorf("showing what the cluster decided: %w", o.pass.WorkspaceErr(err))
	}
	o.replaceOriginal(reconcile.ShowDecisions, stored)
	return nil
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
