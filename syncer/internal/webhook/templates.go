package webhook

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// markTemplate returns a workload whose pods no longer pass for a copy's, or nil to leave it as it is.
func (w *Webhook) markTemplate(ctx context.Context, workload *kinds.Workload, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	template := fields.Object(obj.Object, workload.Template...)
	if !isTraced(&unstructured.Unstructured{Object: template}) {
		return nil, nil
	}
	// The Deployment controller gets here in a cluster that runs it under an unusual name.
	if ref := metav1.GetControllerOf(obj); ref != nil {
		owner, kind, err := w.findOwner(ctx, obj.GetNamespace(), ref)
		if err != nil {
			return nil, err
		}
		if owner != nil && kind.CompareTemplates && reflect.DeepEqual(podSpec(kind, owner), fields.Object(template, "spec")) {
			return nil, nil
		}
	}
	fields.Set(template, "true", "metadata", "annotations", marks.Admitted)
	return obj, nil
}
