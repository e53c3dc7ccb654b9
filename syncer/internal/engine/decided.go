package engine

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// showDecisions puts on the original what the cluster decided for its copy, in
// annotations of ours and in labels that the tenant has not set.
func (o *object) showDecisions(ctx context.Context) error {
	if o.traits.Decided == nil && !o.traits.ReturnsLabels || going(o.original) {
		return nil
	}
	decided, labelChanges := render.Decided(o.traits, o.copy), fields.Map{}
	if o.traits.ReturnsLabels {
		returned := labels.Set(render.ReturnedLabels(o.original, update.ForeignLabels(o.copy)))
		decided[marks.ClusterLabels] = returned.String()
		shown := marks.LabelsFromCluster(o.original)
		for key := range shown {
			if !returned.Has(key) {
				labelChanges[key] = nil
			}
		}
		for key, value := range returned {
			if !shown.Has(key) || shown[key] != value {
				labelChanges[key] = value
			}
		}
	}
	annotationChanges := map[string]string{}
	for _, key := range marks.Decisions() {
		if decided[key] != marks.Annotation(o.original, key) {
			annotationChanges[key] = decided[key]
		}
	}
	if len(labelChanges)+len(annotationChanges) == 0 {
		return nil
	}
	stored, err := o.Workspace.PatchMetadata(ctx, o.workspace.Resource, o.original, fields.Map{"labels": labelChanges, "annotations": mergePatch(annotationChanges)})
	if err != nil {
		return fmt.Errorf("showing what the cluster decided: %w", o.inWorkspace(err))
	}
	o.wroteOriginal("show-decisions")
	o.original = stored
	return nil
}
