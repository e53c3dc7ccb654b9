package update

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// refusedBody ends the digest of a mirror whose body the workspace would not
// change, so that it is not tried again until the source changes.
const refusedBody = ".refused"

// Mirror stamps desired with its digest, and reports whether current, which may be
// nil, must be written: the source has changed, or somebody has edited the mirror.
func Mirror(desired, current *unstructured.Unstructured) bool {
	digest := render.Digest(desired.Object)
	stored, refused := strings.CutSuffix(marks.Annotation(current, marks.Hashes), refusedBody)
	stale := stored != digest || !covers(current, desired, "labels") || !covers(current, desired, "annotations") ||
		!equality.Semantic.DeepEqual(current.GetOwnerReferences(), desired.GetOwnerReferences()) ||
		!refused && Contradicts(desired, current)
	fields.Set(desired.Object, digest, "metadata", "annotations", marks.Hashes)
	return stale
}

// SameSource reports, after Mirror, whether the workspace has taken all of desired before.
func SameSource(desired, current *unstructured.Unstructured) bool {
	return marks.Annotation(current, marks.Hashes) == marks.Annotation(desired, marks.Hashes)
}

// Contradicts reports whether a mirror has another value than desired, apart from its metadata.
func Contradicts(desired, current *unstructured.Unstructured) bool {
	return contradicts(mirrorBody(desired), current.Object)
}

// MarkRefused notes on desired, after Mirror, that only its metadata is stored.
func MarkRefused(desired *unstructured.Unstructured) {
	fields.Set(desired.Object, marks.Annotation(desired, marks.Hashes)+refusedBody, "metadata", "annotations", marks.Hashes)
}

// BodyChanges returns the top-level fields to set, with nil for those to remove.
func BodyChanges(desired, current *unstructured.Unstructured) fields.Map {
	changes := mirrorBody(desired)
	for key := range mirrorBody(current) {
		if _, kept := changes[key]; !kept && key != "status" {
			changes[key] = nil
		}
	}
	return changes
}

// mirrorBody returns all of a mirror but its type and metadata.
func mirrorBody(mirror *unstructured.Unstructured) fields.Map {
	body := maps.Clone(mirror.Object)
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		delete(body, key)
	}
	return body
}

func covers(current, desired *unstructured.Unstructured, field string) bool {
	present := fields.Object(current.Object, "metadata", field)
	for key, value := range fields.Object(desired.Object, "metadata", field) {
		if present[key] != value && key != marks.Shown { // which tells of the body that the mirror has, even if that is refused
			return false
		}
	}
	return true
}

// contradicts reports whether both have a value in one place, and they differ. What
// only one has may be a default, or a field that the workspace does not know.
func contradicts(wanted, present any) bool {
	switch wanted := wanted.(type) {
	case fields.Map:
		present, _ := present.(fields.Map)
		for key, value := range wanted {
			if contradicts(value, present[key]) {
				return true
			}
		}
	case []any:
		present, _ := present.([]any)
		for i := range min(len(wanted), len(present)) {
			if contradicts(wanted[i], present[i]) {
				return true
			}
		}
	default:
		return wanted != nil && present != nil && wanted != present
	}
	return false
}

// ForeignLabels returns the labels of a copy that the agent did not apply.
func ForeignLabels(current *unstructured.Unstructured) map[string]string {
	owned := fields.Object(ownedFields(current), "f:metadata", "f:labels")
	if owned == nil {
		return map[string]string{} // its record of owners was wiped
	}
	labels := current.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return owned["f:"+key] != nil })
	return labels
}
