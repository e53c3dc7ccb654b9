package marks

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// GenerationOfSpec returns the generation that a controller must have observed to
// have seen a copy's present spec. hasStatus tells of the status subresource.
func GenerationOfSpec(obj *unstructured.Unstructured, hasStatus bool) int64 {
	if hasStatus {
		return obj.GetGeneration()
	}
	noted, _ := fields.Generation(Annotation(obj, SpecGeneration))
	return min(max(noted, 1), obj.GetGeneration())
}
