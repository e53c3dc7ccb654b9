package render

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// portable duplicates the part of an original that means the same on both
// sides. Owners, finalizers and status belong to the side that they are on.
func portable(original *unstructured.Unstructured) *unstructured.Unstructured {
	body := fields.Map{}
	for key, value := range original.Object {
		if key != "metadata" && key != "status" {
			body[key] = runtime.DeepCopyJSONValue(value)
		}
	}
	metadata := fields.Map{"name": original.GetName()}
	body["metadata"] = metadata
	for _, field := range []string{"labels", "annotations"} {
		if entries := fields.Object(original.Object, "metadata", field); len(entries) > 0 {
			metadata[field] = maps.Clone(entries)
		}
	}
	for key := range marks.LabelsFromCluster(original) {
		fields.Remove(metadata, "labels", key)
	}
	// Templates too: what is made from them must not pass for the agent's work.
	fields.Walk(body, func(m fields.Map) {
		nested := fields.Object(m, "metadata")
		if nested["creationTimestamp"] == nil {
			delete(nested, "creationTimestamp")
		}
		for _, field := range []string{"labels", "annotations"} {
			maps.DeleteFunc(fields.Object(nested, field), func(key string, _ any) bool { return staysBehind(key) })
		}
	})
	return &unstructured.Unstructured{Object: body}
}

// staysBehind reports whether a label or annotation is the workspace's own
// bookkeeping, or a forgery of ours.
func staysBehind(key string) bool { return Bookkeeping(key) || marks.Reserved(key) }

// Bookkeeping reports whether a label or annotation is one that kcp or kubectl keeps for itself.
func Bookkeeping(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	fromKCP := qualified && (domain == "kcp.io" || strings.HasSuffix(domain, ".kcp.io"))
	return fromKCP || key == corev1.LastAppliedConfigAnnotation
}

// dropLifecycle removes a template's finalizers and owners. Nothing in the cluster
// would ever remove such a finalizer from the pods and claims that got it.
func dropLifecycle(template fields.Map) {
	fields.Remove(template, "metadata", "finalizers")
	fields.Remove(template, "metadata", "ownerReferences")
}
