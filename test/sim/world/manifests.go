package world

import (
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// This file has what Apply takes. The key gives each its kind and its names.

// ConfigMap has one value.
func ConfigMap(value string) fields.Map { return fields.Map{"data": fields.Map{"value": value}} }

// Claim is a PersistentVolumeClaim.
func Claim() fields.Map {
	return fields.Map{"spec": fields.Map{"accessModes": []any{"ReadWriteOnce"}, "resources": fields.Map{"requests": fields.Map{"storage": "1Gi"}}}}
}

// Pod has one container, which runs for ever.
func Pod(image string) fields.Map {
	return fields.Map{"spec": fields.Map{"containers": []any{fields.Map{"name": "main", "image": image}}}}
}

func workload(label, name string, replicas int, image string) fields.Map {
	labels := fields.Map{label: name}
	return fields.Map{"spec": fields.Map{
		"replicas": int64(replicas), "selector": fields.Map{"matchLabels": labels},
		"template": apiserver.Merge(Pod(image), fields.Map{"metadata": fields.Map{"labels": labels}}),
	}}
}

// Deployment must be applied under that name, by which the checkers find its pods.
func Deployment(name string, replicas int, image string) fields.Map {
	return workload("app", name, replicas, image)
}

// StatefulSet has a PVC for each replica. The policies are Retain or Delete.
func StatefulSet(name string, replicas int, whenDeleted, whenScaled string) fields.Map {
	return apiserver.Merge(workload("set", name, replicas, "db"), fields.Map{"spec": fields.Map{
		"persistentVolumeClaimRetentionPolicy": fields.Map{"whenDeleted": whenDeleted, "whenScaled": whenScaled},
		"volumeClaimTemplates":                 []any{apiserver.Merge(Claim(), fields.Map{"metadata": fields.Map{"name": history.ClaimTemplate}})},
	}})
}

// Job has a pod that ends as a value of kubelet.OutcomeAnnotation says.
func Job(outcome string) fields.Map {
	pod := apiserver.Merge(Annotated(Pod("run"), kubelet.OutcomeAnnotation, outcome), fields.Map{"spec": fields.Map{"restartPolicy": "Never"}})
	return fields.Map{"spec": fields.Map{"backoffLimit": int64(0), "template": pod}}
}

// Annotated adds an annotation, and keeps the manifest's nulls.
func Annotated(manifest fields.Map, key, value string) fields.Map {
	return WithMetadata(manifest, fields.Map{"annotations": fields.Map{key: value}})
}

// WithMetadata merges into a manifest's metadata.
func WithMetadata(manifest, metadata fields.Map) fields.Map {
	return apiserver.Merge(manifest, fields.Map{"metadata": metadata})
}

// Reference spells an original as wsync.dev/depends-on does.
func Reference(key apiserver.Key) string {
	resource := apiserver.Named(key.Resource)
	return strings.Join([]string{resource.Group, "namespaces", key.Namespace, resource.Kind, key.Name}, "/")
}
