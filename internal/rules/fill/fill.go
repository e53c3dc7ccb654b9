package fill

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// slot is the place of one field in one object, whether or not that has a value.
type slot struct {
	kinds.Filled
	name   string
	parent fields.Map
	key    string
}

func (s slot) value() any { return s.parent[s.key] }

// slotsOf names a port by its number and protocol, which is how servers tell it from the others.
func slotsOf(kind kinds.Kind, obj fields.Map) (slots []slot) {
	for _, filled := range kind.Filled {
		parents, key := filled.Path[:len(filled.Path)-1], filled.Path[len(filled.Path)-1]
		if parent := fields.Object(obj, parents...); parent != nil {
			slots = append(slots, slot{filled, Name(filled.Path), parent, key})
		}
		for _, port := range fields.Objects(obj, parents...) {
			name := fmt.Sprintf("%s[%d/%s].%s", Name(parents), fields.Int(port, "port"), cmp.Or(fields.String(port, "protocol"), "TCP"), key)
			slots = append(slots, slot{filled, name, port, key})
		}
	}
	return slots
}

func valuesOf(kind kinds.Kind, obj fields.Map) map[string]any {
	values := map[string]any{}
	for _, s := range slotsOf(kind, obj) {
		if values[s.name] = s.value(); s.Void != nil && s.Void(obj) {
			values[s.name] = nil
		}
	}
	return values
}

// Input is an original and its copy.
type Input struct {
	Kind           kinds.Kind
	Original, Copy *unstructured.Unstructured
	// Travels is the original as it goes down. A field that it has is the tenant's.
	Travels fields.Map
	// Imported is set if the workspace has the kind as a CRD.
	Imported bool
}

// Result is what the original should have.
type Result struct {
	// Spec is nil if the original has all that it should.
	Spec   fields.Map
	Record Record
	// Replaced names the fields that had another value, which was not the agent's.
	Replaced []string
}

// Next gives each field that the tenant has left to Kubernetes the value that it has in the copy.
func Next(in Input) Result {
	spec := fields.Object(in.Original.Object, "spec")
	if spec == nil {
		return Result{}
	}
	spec = runtime.DeepCopyJSON(spec)
	record, tenants, assigned := Read(in.Original), valuesOf(in.Kind, in.Travels), valuesOf(in.Kind, in.Copy.Object)
	result := Result{Record: Record{}}
	for name, entry := range record {
		if !isSlot(in.Kind, name) {
			result.Record[name] = entry // a shared field's, or an owner's
		}
	}
	for _, s := range slotsOf(in.Kind, fields.Map{"spec": spec}) {
		value, wanted, ours := s.value(), assigned[s.name], record.has(s.name, s.value())
		switch {
		case !unset(tenants[s.name]), s.KeepsZero && value == int64(0), !in.Imported && (s.Binding || s.Void != nil && s.Void(in.Original.Object)):
			continue
		case unset(value) && unset(wanted), reflect.DeepEqual(value, wanted), s.Fixed && !in.Imported && !unset(value):
			if ours {
				result.Record[s.name] = record[s.name]
			}
			continue
		case wanted == nil && ours:
			delete(s.parent, s.key)
			result.Spec = spec
		default:
			s.parent[s.key] = wanted // a null keeps the schema from filling in its placeholder again
			result.Spec = spec
		}
		if wanted != nil {
			result.Record[s.name] = Entry{Value: wanted}
		}
		if !ours && !unset(value) {
			result.Replaced = append(result.Replaced, s.name)
		}
	}
	return result
}

// WithoutReleasedPorts returns the ports of a load balancer's copy without the node ports that the tenant
// has removed from the original, or nil if there is none. No apply can remove what it has never set.
func WithoutReleasedPorts(kind kinds.Kind, original, copied *unstructured.Unstructured) []any {
	if fields.Get(copied.Object, "spec", "allocateLoadBalancerNodePorts") != false {
		return nil
	}
	record, shown, released := Read(original), valuesOf(kind, original.Object), false
	copied = copied.DeepCopy()
	for _, s := range slotsOf(kind, copied.Object) {
		if s.key == "nodePort" && record.has(s.name, s.value()) && unset(shown[s.name]) {
			delete(s.parent, s.key)
			released = true
		}
	}
	if !released {
		return nil
	}
	return fields.List(copied.Object, "spec", "ports")
}

// unset reports whether a value leaves its field to Kubernetes. Charts write zeros for that.
func unset(value any) bool { return value == nil || value == "" || value == int64(0) }

func isSlot(kind kinds.Kind, name string) bool {
	return strings.Contains(name, "[") || slices.ContainsFunc(kind.Filled, func(filled kinds.Filled) bool { return Name(filled.Path) == name })
}
