// Package fields reads and edits unstructured objects in place. Typed structs
// would drop the fields that are newer than this build. A value of the wrong
// type reads as absent, since a workspace need not validate what it stores.
package fields

import (
	"maps"
	"slices"
)

// Map is one JSON object.
type Map = map[string]any

// Get returns the value at path, or nil.
func Get(m Map, path ...string) any {
	var value any = m
	for _, key := range path {
		parent, _ := value.(Map)
		value = parent[key]
	}
	return value
}

// Object returns the object at path, or nil.
func Object(m Map, path ...string) Map {
	value, _ := Get(m, path...).(Map)
	return value
}

// String returns the string at path, or "".
func String(m Map, path ...string) string {
	value, _ := Get(m, path...).(string)
	return value
}

// Int returns the integer at path, or 0.
func Int(m Map, path ...string) int64 {
	value, _ := Get(m, path...).(int64)
	return value
}

// Bool returns the boolean at path, or false.
func Bool(m Map, path ...string) bool {
	value, _ := Get(m, path...).(bool)
	return value
}

// List returns the list at path, or nil.
func List(m Map, path ...string) []any {
	value, _ := Get(m, path...).([]any)
	return value
}

// Objects returns the objects in the list at path.
func Objects(m Map, path ...string) []Map {
	var objects []Map
	for _, item := range List(m, path...) {
		if object, ok := item.(Map); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// Find returns the first object in the list at path whose key has the value.
func Find(m Map, key, value string, path ...string) Map {
	for _, object := range Objects(m, path...) {
		if String(object, key) == value {
			return object
		}
	}
	return nil
}

// All returns every object that path leads to, going through each item of the
// lists on the way. A * stands for every key.
func All(m Map, path ...string) []Map {
	if len(path) == 0 {
		return []Map{m}
	}
	var found []Map
	if path[0] == "*" {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			found = append(found, All(Map{"": m[key]}, append([]string{""}, path[1:]...)...)...)
		}
		return found
	}
	if child := Object(m, path[0]); child != nil {
		return All(child, path[1:]...)
	}
	for _, child := range Objects(m, path[0]) {
		found = append(found, All(child, path[1:]...)...)
	}
	return found
}

// Ensure returns the object at path, making it and its parents if need be.
func Ensure(m Map, path ...string) Map {
	for _, key := range path {
		child := Object(m, key)
		if child == nil {
			child = Map{}
			m[key] = child
		}
		m = child
	}
	return m
}

// Set stores value at path, making the parents if need be.
func Set(m Map, value any, path ...string) {
	last := len(path) - 1
	Ensure(m, path[:last]...)[path[last]] = value
}

// Remove deletes the value at path, if there is one.
func Remove(m Map, path ...string) {
	last := len(path) - 1
	delete(Object(m, path[:last]...), path[last])
}

// Append adds an item to the list under key.
func Append(m Map, key string, item any) { m[key] = append(List(m, key), item) }

// DeleteItems removes the objects that match from the list under key, and the
// list if that empties it.
func DeleteItems(m Map, key string, match func(Map) bool) {
	list := List(m, key)
	if len(list) == 0 {
		return
	}
	list = slices.DeleteFunc(list, func(item any) bool {
		object, ok := item.(Map)
		return ok && match(object)
	})
	if m[key] = list; len(list) == 0 {
		delete(m, key)
	}
}

// Walk calls visit on every object within value, parents first.
func Walk(value any, visit func(Map)) {
	switch v := value.(type) {
	case Map:
		visit(v)
		for _, child := range v {
			Walk(child, visit)
		}
	case []any:
		for _, child := range v {
			Walk(child, visit)
		}
	}
}

// Empty reports whether value is one that a server may leave out when it
// stores an object: null, zero, or a container of nothing else.
func Empty(value any) bool {
	switch v := value.(type) {
	case Map:
		for _, child := range v {
			if !Empty(child) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	default:
		return v == nil || v == "" || v == false || v == int64(0) || v == float64(0)
	}
}

// Containers returns the containers of every kind in a pod spec.
func Containers(spec Map) []Map {
	return slices.Concat(Objects(spec, "initContainers"), Objects(spec, "containers"), Objects(spec, "ephemeralContainers"))
}

// IsJSON reports whether value has only the Go types that decoding JSON yields.
func IsJSON(value any) bool {
	switch v := value.(type) {
	case Map:
		for _, child := range v {
			if !IsJSON(child) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(v, func(child any) bool { return !IsJSON(child) })
	case nil, string, bool, int64, float64:
		return true
	}
	return false
}
