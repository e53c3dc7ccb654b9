package defaults

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/builtin"
)

// resolveNulls reads the nulls in one of Kubernetes' own kinds as its server does: a
// field is absent, and an entry of a map or a list is empty.
func resolveNulls(body fields.Map) {
	kind := schema.FromAPIVersionAndKind(fields.String(body, "apiVersion"), fields.String(body, "kind"))
	if !builtin.HasGroup(kind.Group) || !hasNull(body) {
		return
	}
	if typed := builtin.New(kind); typed != nil {
		resolve(body, reflect.TypeOf(typed))
	}
}

func hasNull(value any) bool {
	switch v := value.(type) {
	case fields.Map:
		for _, child := range v {
			if hasNull(child) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, hasNull)
	}
	return value == nil
}

// resolve returns value, which is of the Go type t, with no nulls. It edits in place.
func resolve(value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil {
		return zero(t)
	}
	object, _ := value.(fields.Map)
	list, _ := value.([]any)
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()): // such as raw JSON
	case t.Kind() == reflect.Slice:
		for i := range list {
			list[i] = resolve(list[i], t.Elem())
		}
	case t.Kind() == reflect.Map:
		for key := range object {
			object[key] = resolve(object[key], t.Elem())
		}
	case t.Kind() == reflect.Struct:
		for key, child := range object {
			if child == nil {
				delete(object, key)
			} else if field := fieldType(t, key); field != nil {
				resolve(child, field)
			}
		}
	}
	return value
}

// fieldType returns nil for a field that is newer than this build.
func fieldType(parent reflect.Type, name string) reflect.Type {
	for field := range parent.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tag == name {
			return field.Type
		}
		if tag == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			if inlined := fieldType(field.Type, name); inlined != nil {
				return inlined
			}
		}
	}
	return nil
}

func zero(t reflect.Type) any {
	switch value := reflect.Zero(t); {
	case t == reflect.TypeFor[resource.Quantity]():
		return "0"
	case t.Kind() == reflect.String:
		return ""
	case value.CanInt():
		return int64(0)
	case t.Kind() == reflect.Struct:
		return fields.Map{}
	}
	return nil
}
