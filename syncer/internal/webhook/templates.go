package webhook

import (
	"context"
	"encoding/json"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// markTemplate returns a workload whose pods no longer pass for a copy's, or nil to leave it as it is.
func (w *Webhook) markTemplate(ctx context.Context, workload *kinds.Workload, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !hasTracedTemplate(workload, obj) {
		return nil, nil
	}
	// The Deployment controller gets here in a cluster that runs it under an unusual name.
	if ref := metav1.GetControllerOf(obj); ref != nil {
		owner, kind, err := w.findOwner(ctx, obj.GetNamespace(), ref)
		if err != nil {
			return nil, err
		}
		if owner != nil && kind.KnowsByTemplate == workload.Kind && hasTracedTemplate(kind, owner) &&
			reflect.DeepEqual(podSpec(kind, owner), podSpec(workload, obj)) {
			return nil, nil
		}
	}
	fields.Set(fields.Object(obj.Object, workload.Template...), "true", "metadata", "annotations", marks.Admitted)
	return obj, nil
}

func hasTracedTemplate(workload *kinds.Workload, obj *unstructured.Unstructured) bool {
	return isTraced(&unstructured.Unstructured{Object: fields.Object(obj.Object, workload.Template...)})
}

// isAgentsApply reports whether a write of a marked template is of a whole copy.
// The API server sends no such template unless the agent writes it.
func isAgentsApply(request *admissionv1.AdmissionRequest) bool {
	var options metav1.UpdateOptions
	return json.Unmarshal(request.Options.Raw, &options) == nil && options.FieldManager == marks.FieldManager
}

// unmarkTemplate returns a copy that the agent applies without its mark, or nil if something that others
// have added to the pod spec stays. A repair so brings back the earlier template, and no new revision.
func unmarkTemplate(workload *kinds.Workload, obj *unstructured.Unstructured) *unstructured.Unstructured {
	path := []string{"fieldsV1"}
	for _, field := range workload.Template {
		path = append(path, "f:"+field)
	}
	path = append(path, "f:spec")
	for _, managed := range fields.Objects(obj.Object, "metadata", "managedFields") {
		if fields.String(managed, "manager") != marks.FieldManager && fields.Get(managed, path...) != nil {
			return nil
		}
	}
	fields.Remove(fields.Object(obj.Object, workload.Template...), "metadata", "annotations", marks.Admitted)
	return obj
}
