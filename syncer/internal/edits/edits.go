// Package edits tells a tenant's edits of a mirror from changes of its source. It does no I/O.
package edits

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Edit is a label, an annotation or one of kinds.Kind.Editable that the tenant has changed.
type Edit struct {
	Path []string
	// Value is nil if they have removed it.
	Value any
}

func (e Edit) String() string {
	if e.InBody() {
		return strings.Join(e.Path, ".")
	}
	return fmt.Sprintf("the %s %s", strings.TrimSuffix(e.Path[1], "s"), e.Path[2])
}

// InBody reports whether the edit is not one of the metadata.
func (e Edit) InBody() bool { return e.Path[0] != "metadata" }

// ApplyTo makes the edit in obj.
func (e Edit) ApplyTo(obj fields.Map) {
	if e.Value == nil {
		fields.Remove(obj, e.Path...)
	} else {
		fields.Set(obj, e.Value, e.Path...)
	}
}

// MergePatch returns the patch that makes edits.
func MergePatch(edits []Edit) fields.Map {
	patch := fields.Map{}
	for _, edit := range edits {
		fields.Set(patch, edit.Value, edit.Path...)
	}
	return patch
}

// hashLength is that of each hash in marks.Shown, which has them with nothing between: a storage format.
const hashLength = 6

func hash(path []string, value any) string {
	return naming.Hash(append(slices.Clone(path), fmt.Sprint(value))...)[:hashLength]
}

// paths returns all that can be edited in any of the objects.
func paths(kind kinds.Kind, objects ...fields.Map) [][]string {
	all := slices.Clone(kind.Editable)
	for _, field := range []string{"labels", "annotations"} {
		keys := sets.New[string]()
		for _, obj := range objects {
			keys = keys.Union(sets.KeySet(fields.Object(obj, "metadata", field)))
		}
		for _, key := range sets.List(keys) {
			if key != marks.Shown && key != marks.Hashes && !render.Bookkeeping(key) {
				all = append(all, []string{"metadata", field, key})
			}
		}
	}
	return all
}

// Shown returns the value of marks.Shown for a mirror.
func Shown(kind kinds.Kind, mirror fields.Map) string {
	var hashes strings.Builder
	for _, path := range paths(kind, mirror) {
		if value := fields.Get(mirror, path...); value != nil {
			hashes.WriteString(hash(path, value))
		}
	}
	return hashes.String()
}

// Find compares a mirror with what it should be by now. shown tells which of the two has changed. If
// both have, the tenant's value counts, unless they have removed it. Without shown nothing is an edit.
func Find(kind kinds.Kind, desired, mirror fields.Map, shown string) (edits []Edit) {
	if shown == "" {
		return nil
	}
	wasShown := func(path []string, value any) bool {
		wanted := hash(path, value)
		for at := 0; at < len(shown); at += hashLength {
			if strings.HasPrefix(shown[at:], wanted) {
				return true
			}
		}
		return false
	}
	for _, path := range paths(kind, desired, mirror) {
		switch sources, present := fields.Get(desired, path...), fields.Get(mirror, path...); {
		case Same(path, sources, present):
		case present == nil && wasShown(path, sources), present != nil && !wasShown(path, present):
			edits = append(edits, Edit{path, present})
		}
	}
	return edits
}

// Same reports whether two values at a path mean the same.
func Same(path []string, a, b any) bool {
	return reflect.DeepEqual(a, b) || path[0] != "metadata" && fields.SameQuantity(a, b)
}
