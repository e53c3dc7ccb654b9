package update

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
	"github.com/wsync-dev/wsync/internal/rules/fill"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// This file leaves to the cluster's controllers their part of the fields in kinds.Kind.Shared.

// share is one such field.
type share struct {
	kinds.SharedField
	// tenants is the value in the original, and present the one in the copy. wanted is what a write sends.
	tenants, present, wanted any
}

type shares []share

// setSharedAside takes the shared fields out of what is compared for drift. bodyEdited stands in
// for marks.Applied on a copy that lacks it.
func setSharedAside(in Input, bodyEdited bool, owned fields.Map) (all shares) {
	if len(in.Kind.Shared) == 0 {
		return nil
	}
	decoded, _ := jsonstream.Decode([]byte(marks.Annotation(in.Current, marks.Applied))) // none, if it is missing
	applied, _ := decoded.(fields.Map)
	for _, field := range in.Kind.Shared {
		name, obj := fill.Name(field.Path), in.Desired.Copy.Object
		s := share{SharedField: field, tenants: field.In(obj), wanted: fields.Get(obj, field.Path...)}
		fields.Remove(obj, field.Path...)
		last, known := applied[name]
		if in.Current != nil {
			s.present = field.In(in.Current.Object)
		}
		switch {
		case in.Current == nil:
		case field.Default == nil:
			if !known && owned["f:"+name] != nil {
				last = s.present
			}
			s.wanted = mergeItems(s.tenants, s.present, last)
		case slices.Contains(in.Overridden, name), known && last != s.tenants, !known && bodyEdited:
			s.wanted = s.tenants
		default:
			s.wanted = fields.Get(in.Current.Object, field.Path...)
		}
		all = append(all, s)
	}
	return all
}

// mergeItems returns the present items, less those that the tenant has dropped since last, and with the tenant's.
func mergeItems(tenants, present, last any) any {
	has := func(list, item any) bool {
		items, _ := list.([]any)
		return slices.ContainsFunc(items, func(other any) bool { return reflect.DeepEqual(other, item) })
	}
	var merged []any
	kept, _ := present.([]any)
	for _, item := range kept {
		if has(tenants, item) || !has(last, item) {
			merged = append(merged, item)
		}
	}
	added, _ := tenants.([]any)
	for _, item := range added {
		if !has(merged, item) {
			merged = append(merged, item)
		}
	}
	if merged == nil {
		return nil
	}
	return merged
}

func (all shares) differ() bool {
	return slices.ContainsFunc(all, func(s share) bool { return s.wanted != nil && !reflect.DeepEqual(s.wanted, s.present) })
}

// restore puts the fields back, and notes the tenant's values.
func (all shares) restore(obj *unstructured.Unstructured) {
	applied := fields.Map{}
	for _, s := range all {
		if s.wanted != nil {
			fields.Set(obj.Object, runtime.DeepCopyJSONValue(s.wanted), s.Path...)
		}
		if s.wanted != nil || s.tenants != nil {
			applied[fill.Name(s.Path)] = s.tenants
		}
	}
	if len(applied) > 0 {
		encoded, _ := jsonstream.Encode(applied) // what was decoded from JSON cannot fail
		fields.Set(obj.Object, string(encoded), "metadata", "annotations", marks.Applied)
	}
}
