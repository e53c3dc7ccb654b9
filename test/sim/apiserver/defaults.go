package apiserver

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// withDefaults gives a new object what the agent or a controller would miss.
func withDefaults(key Key, content fields.Map) fields.Map {
	var defaults fields.Map
	switch key.Resource {
	case Namespaces:
		defaults = fields.Map{
			"metadata": fields.Map{"labels": fields.Map{corev1.LabelMetadataName: key.Name}},
			"spec":     fields.Map{"finalizers": []any{"kubernetes"}}, "status": fields.Map{"phase": "Active"},
		}
	case Pods, Claims:
		defaults = fields.Map{"status": fields.Map{"phase": "Pending"}}
	case Jobs:
		uid := fields.String(content, "metadata", "uid")
		defaults = fields.Map{"status": fields.Map{}, "spec": fields.Map{
			"selector": fields.Map{"matchLabels": fields.Map{batchv1.ControllerUidLabel: uid}},
			"template": fields.Map{"metadata": fields.Map{"labels": fields.Map{batchv1.ControllerUidLabel: uid, batchv1.JobNameLabel: key.Name}}},
		}}
	case Deployments, ReplicaSets, StatefulSets, Autoscalers:
		defaults = fields.Map{"status": fields.Map{}}
	}
	return Merge(content, defaults)
}
