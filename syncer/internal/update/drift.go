package update

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Drift is read from managedFields, not from values. Whoever changes or removes
// a field that the agent applied takes it out of the agent's set, while defaults,
// canonical spellings and mutating webhooks leave the set alone. So those cause
// no write, and neither does anything that others add.

// KeepOwnFields trims managedFields to the agent's entry, for the cache.
func KeepOwnFields(obj *unstructured.Unstructured) {
	fields.DeleteItems(fields.Object(obj.Object, "metadata"), "managedFields", func(entry fields.Map) bool { return !isOurs(entry) })
}

// DropPayload trims a copy for the cache. Of its payload only the keys stay, which are all that drift is read from.
func DropPayload(kind kinds.Kind, obj *unstructured.Unstructured) {
	for _, field := range kind.Payload {
		entries := fields.Object(obj.Object, field)
		for key := range entries {
			entries[key] = ""
		}
	}
}

// Applied reports whether the agent has applied obj.
func Applied(obj *unstructured.Unstructured) bool { return ownedFields(obj) != nil }

func isOurs(entry fields.Map) bool {
	return fields.String(entry, "manager") == marks.FieldManager && fields.String(entry, "operation") == "Apply"
}

// ownedFields returns the agent's field set, in the FieldsV1 format.
func ownedFields(obj *unstructured.Unstructured) fields.Map {
	if obj != nil {
		for _, entry := range fields.Objects(obj.Object, "metadata", "managedFields") {
			if isOurs(entry) {
				return fields.Object(entry, "fieldsV1")
			}
		}
	}
	return nil
}

func bodyDrifted(body fields.Map, current *unstructured.Unstructured, owned fields.Map) bool {
	for key, value := range body {
		if key != "apiVersion" && key != "kind" && drifted(value, current.Object[key], fields.Object(owned, "f:"+key)) {
			return true
		}
	}
	return false
}

func metadataDrifted(desired, current *unstructured.Unstructured, owned fields.Map) bool {
	for _, key := range []string{"labels", "annotations", "finalizers"} {
		if drifted(fields.Get(desired.Object, "metadata", key), fields.Get(current.Object, "metadata", key), fields.Object(owned, "f:metadata", "f:"+key)) {
			return true
		}
	}
	return false
}

// isLeaf reports whether a field is owned as a whole.
func isLeaf(owned fields.Map) bool { return len(owned) == 0 || len(owned) == 1 && owned["."] != nil }

// ownable reports whether applying value leaves a trace in the field set. Even a
// false or an empty map does, and may well mean something.
func ownable(value any) bool {
	switch v := value.(type) {
	case fields.Map:
		for _, child := range v {
			if ownable(child) {
				return true
			}
		}
		return len(v) == 0
	case []any:
		return len(v) > 0
	}
	return value != nil
}

func drifted(desired, actual any, owned fields.Map) bool {
	if owned == nil {
		return ownable(desired)
	}
	switch want := desired.(type) {
	case fields.Map:
		if isLeaf(owned) {
			// Either an atomic map, or one that has lost all of its entries.
			return !contains(actual, want)
		}
		have, _ := actual.(fields.Map)
		for key, value := range want {
			if drifted(value, have[key], fields.Object(owned, "f:"+key)) {
				return true
			}
		}
	case []any:
		if isLeaf(owned) {
			return len(want) > 0 && fields.Empty(actual)
		}
		have, _ := actual.([]any)
		members := membersOf(owned)
		for _, item := range want {
			key, ownedItem := members.find(item)
			if ownedItem == nil {
				return true
			}
			if key != nil && drifted(item, findItem(have, key), ownedItem) {
				return true
			}
		}
	}
	return false
}

// contains reports whether actual has every value that desired sets.
func contains(actual, desired any) bool {
	switch want := desired.(type) {
	case nil:
		return true
	case fields.Map:
		have, _ := actual.(fields.Map)
		for key, value := range want {
			if !contains(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := actual.([]any)
		if len(have) != len(want) {
			return false
		}
		for i := range want {
			if !contains(have[i], want[i]) {
				return false
			}
		}
		return true
	}
	return actual == desired || actual == nil && fields.Empty(desired) || fields.SameQuantity(actual, desired)
}

// extract duplicates the part of value that is owned.
func extract(value any, owned fields.Map) any {
	if isLeaf(owned) {
		return runtime.DeepCopyJSONValue(value)
	}
	switch v := value.(type) {
	case fields.Map:
		result := fields.Map{}
		for key, child := range v {
			if ownedChild := fields.Object(owned, "f:"+key); ownedChild != nil {
				result[key] = extract(child, ownedChild)
			}
		}
		return result
	case []any:
		result, members := []any{}, membersOf(owned)
		for _, item := range v {
			if _, ownedChild := members.find(item); ownedChild != nil {
				result = append(result, extract(item, ownedChild))
			}
		}
		return result
	}
	return value
}

// Missing returns the paths of what desired has and current lacks, as far as they lead through no list.
func Missing(desired, current *unstructured.Unstructured) (paths []string) {
	var compare func(want, have fields.Map, prefix string)
	compare = func(want, have fields.Map, prefix string) {
		for key, value := range want {
			switch child, isObject := value.(fields.Map); {
			case isObject:
				compare(child, fields.Object(have, key), prefix+key+".")
			case have[key] == nil && !fields.Empty(value):
				paths = append(paths, prefix+key)
			}
		}
	}
	compare(desired.Object, current.Object, "")
	slices.Sort(paths)
	return paths
}
