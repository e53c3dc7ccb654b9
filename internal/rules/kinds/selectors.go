package kinds

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// jobSelector selects by the original's UID, which the mirrors of its pods carry.
func jobSelector(job *unstructured.Unstructured) fields.Map {
	if fields.Bool(job.Object, "spec", "manualSelector") {
		return nil
	}
	return fields.Map{"matchLabels": fields.Map{batchv1.ControllerUidLabel: string(job.GetUID())}}
}

// replicationControllerSelector defaults to the labels of the pod template.
func replicationControllerSelector(controller *unstructured.Unstructured) fields.Map {
	if len(fields.Object(controller.Object, "spec", "selector")) > 0 {
		return nil
	}
	return fields.Object(controller.Object, "spec", "template", "metadata", "labels")
}
