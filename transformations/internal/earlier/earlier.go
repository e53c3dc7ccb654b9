// Package earlier tells the copies that an earlier release made, which took the names of
// namespaces and addresses as written. Plugins let them keep what cannot be another tenant's.
package earlier

import (
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// Copy returns the copy that the cluster has, if it is such a one, or else nil.
func Copy(obj *transformations.Object) fields.Map {
	if obj.Applied == nil || marks.Annotation(obj.Applied, marks.Confined) != "" {
		return nil
	}
	return obj.Applied.Object
}

// End marks obj as keeping nothing of such a copy.
func End(obj *transformations.Object) {
	fields.Set(obj.Object, "true", "metadata", "annotations", marks.Confined)
}
