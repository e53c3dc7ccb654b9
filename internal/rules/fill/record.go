// Package fill works out what the agent writes into an original's own fields, where a
// cluster would have, and keeps that from travelling down again. It does no I/O.
package fill

import (
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Record is the value of marks.Filled, by the name of each field: a storage format. Unlike a
// field manager, an annotation outlasts a backup, and costs the caches little.
type Record map[string]Entry

// Entry is one field. It is the tenant's again once it has another value.
type Entry struct {
	Value any `json:"value"`
	// Was is the tenant's value that it has replaced, for a field that they share with a controller.
	Was any `json:"was,omitempty"`
}

// Read returns an original's record. A damaged one is empty, and its fields then count as the tenant's.
func Read(original *unstructured.Unstructured) Record {
	encoded := marks.Annotation(original, marks.Filled)
	if encoded == "" {
		return nil
	}
	var record Record
	if err := json.Unmarshal([]byte(encoded), &record); err != nil {
		return nil
	}
	return record
}

// String returns the annotation, which is "" for no fields.
func (r Record) String() string {
	if len(r) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(r) // what was decoded from JSON cannot fail
	return string(encoded)
}

// With returns the record with one entry set, or with nil removed.
func (r Record) With(name string, entry *Entry) Record {
	next := Record{}
	maps.Copy(next, r)
	if delete(next, name); entry != nil {
		next[name] = *entry
	}
	return next
}

// Name returns that of a field in no list.
func Name(path []string) string { return strings.Join(path, ".") }

// has reports whether a field's value is still the one that the agent wrote.
func (r Record) has(name string, value any) bool {
	entry, listed := r[name]
	return listed && reflect.DeepEqual(entry.Value, value)
}

// Overridden reports whether the tenant has changed a field since the agent wrote it.
func (r Record) Overridden(original fields.Map, path []string) bool {
	_, listed := r[Name(path)]
	return listed && !r.has(Name(path), fields.Get(original, path...))
}

// Tenants returns the value of a field as the tenant has left it.
func (r Record) Tenants(original fields.Map, path []string) any {
	value := fields.Get(original, path...)
	if r.has(Name(path), value) {
		return r[Name(path)].Was
	}
	return value
}

// Restore gives a duplicate of an original the values that the tenant has left.
func (r Record) Restore(kind kinds.Kind, body fields.Map) {
	if len(r) == 0 {
		return
	}
	for _, s := range slotsOf(kind, body) {
		if !s.Allocated && r.has(s.name, s.value()) {
			delete(s.parent, s.key)
		}
	}
	for name, entry := range r {
		// A tenant can write a record too. It must reach no further than the spec that they can write anyway.
		path := strings.Split(name, ".")
		if value := fields.Get(body, path...); path[0] == "spec" && !isSlot(kind, name) && isCountOrSwitch(value) && value == entry.Value {
			if fields.Remove(body, path...); isCountOrSwitch(entry.Was) {
				fields.Set(body, entry.Was, path...)
			}
		}
	}
}

func isCountOrSwitch(value any) bool {
	switch value.(type) {
	case int64, bool:
		return true
	}
	return false
}
