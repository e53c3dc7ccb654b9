package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/defaults"
	"github.com/wsync-dev/wsync/internal/rules/fill"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// Prepared returns what travels of an original, before the plugins have seen it.
func Prepared(resource schema.GroupResource, original *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	prepared := portable(original)
	fill.Read(original).Restore(kinds.For(resource), prepared.Object)
	defaults.Undo(resource, prepared.Object)
	if prepare := kinds.For(resource).Prepare; prepare != nil {
		return prepared, prepare(prepared.Object, original)
	}
	return prepared, nil
}
