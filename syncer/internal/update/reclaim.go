package update

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Reclaim helps when somebody's edit of a copy cannot be merged with the agent's
// fields: a renumbered port, say, or a variable that now has another source. An
// apply alone would be refused for ever, as it removes only what its manager owns.
//
// It returns managedFields in which the agent owns what others' edits set around
// the refused paths, so that the next apply removes that. It returns nil if there
// is nothing of the kind. current must have all of its managedFields, and is used up.
func Reclaim(current *unstructured.Unstructured, refusedPaths []string) []any {
	ours, moved := ownedFields(current), false
	if ours == nil {
		return nil
	}
	for _, refused := range refusedPaths {
		path := surroundings(refused)
		for _, entry := range fields.Objects(current.Object, "metadata", "managedFields") {
			theirs := fields.Object(entry, "fieldsV1")
			if part := fields.Object(theirs, path...); len(path) > 0 && part != nil && fields.String(entry, "operation") == "Update" {
				merge(fields.Ensure(ours, path...), part)
				removeFromSet(theirs, path)
				moved = true
			}
		}
	}
	if !moved {
		return nil
	}
	return fields.List(current.Object, "metadata", "managedFields")
}

// surroundings returns, as a path in a field set, the outermost list that a field
// is in, or else its parent. It is nil if that would be a whole spec, which holds
// what controllers assigned.
func surroundings(field string) []string {
	list, _, inList := strings.Cut(field, "[")
	names := strings.Split(list, ".")
	if !inList {
		names = names[:len(names)-1]
	}
	if len(names) < 2 || names[0] == "metadata" {
		return nil
	}
	path := slices.Clone(names)
	for i := range path {
		path[i] = "f:" + path[i]
	}
	return path
}

func merge(into, from fields.Map) {
	for key := range from {
		child := fields.Object(from, key)
		if existing := fields.Object(into, key); existing != nil && len(existing) == 0 && len(child) > 0 {
			existing["."] = fields.Map{} // it was owned as a leaf, and still is
		}
		merge(fields.Ensure(into, key), child)
	}
}

// removeFromSet also removes the parents that it empties, which would otherwise
// read as owned.
func removeFromSet(set fields.Map, path []string) {
	for fields.Remove(set, path...); len(path) > 1; fields.Remove(set, path...) {
		if path = path[:len(path)-1]; len(fields.Object(set, path...)) > 0 {
			return
		}
	}
}

// Disown returns managedFields without a manager's entries for the spec, or nil if obj has none.
func Disown(obj *unstructured.Unstructured, manager string) []any {
	entries := fields.List(obj.Object, "metadata", "managedFields")
	kept := slices.DeleteFunc(slices.Clone(entries), func(item any) bool {
		entry, _ := item.(fields.Map)
		return entry["manager"] == manager && fields.Object(entry, "fieldsV1", "f:spec") != nil
	})
	switch {
	case len(kept) == len(entries):
		return nil
	case len(kept) == 0:
		return []any{fields.Map{}} // a server ignores an empty list
	}
	return kept
}
