package apiimport

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type props = apiextensionsv1.JSONSchemaProps

// document is the part of an OpenAPI v3 document that describes kinds.
type document struct {
	Components struct {
		Schemas map[string]component `json:"schemas"`
	} `json:"components"`
}

type component struct {
	props
	Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// structural returns a kind's schema in the form that a CRD needs: with no
// references, and checking only types and enums.
func (d *document) structural(kind schema.GroupVersionKind) (*props, error) {
	for name, c := range d.Components.Schemas {
		if !slices.Contains(c.Kinds, kind) {
			continue
		}
		root := d.convert(c.props, []string{name})
		// The server describes these itself, and allows no more than this.
		root.Properties["metadata"] = props{Type: "object"}
		requireOnlyKeys(&root, nil)
		for name, property := range root.Properties {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
				allowNulls(&property)
				root.Properties[name] = property
			}
		}
		if status, ok := root.Properties["status"]; ok {
			relax(&status)
			root.Properties["status"] = status
		}
		return &root, nil
	}
	return nil, fmt.Errorf("the cluster's OpenAPI document does not describe %s", kind.Kind)
}

func anything(description string) props {
	return props{Description: description, XPreserveUnknownFields: new(true)}
}

// convert copies what is structural, and enums. Defaults stay behind, as most are Go's zeros.
// within names the components that are being expanded.
func (d *document) convert(in props, within []string) props {
	if len(in.AllOf) == 1 && in.AllOf[0].Ref != nil {
		in.Ref = in.AllOf[0].Ref
	}
	if in.Ref != nil {
		out := d.expand(strings.TrimPrefix(*in.Ref, "#/components/schemas/"), within)
		if in.Description != "" {
			out.Description = in.Description
		}
		if in.XMapType != nil && out.Type == "object" {
			out.XMapType = in.XMapType
		}
		return out
	}
	out := props{Type: in.Type, Format: in.Format, Description: in.Description, XMapType: in.XMapType}
	switch {
	case in.Format == "int-or-string" || in.XIntOrString:
		return props{Description: in.Description, XIntOrString: true}
	case in.Type == "":
		return anything(in.Description)
	case in.Type == "string" && len(in.Enum) > 0:
		out.AnyOf = []props{{Enum: in.Enum}, {Pattern: "^$|" + variable}} // to the cluster, "" is no value
	case in.Type == "array":
		d.convertList(in, &out, within)
	case len(in.Properties) > 0:
		out.Required, out.Properties = slices.Clone(in.Required), map[string]props{}
		for name, property := range in.Properties {
			out.Properties[name] = d.convert(property, within)
		}
	case in.AdditionalProperties != nil && in.AdditionalProperties.Schema != nil:
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(d.convert(*in.AdditionalProperties.Schema, within))}
	case in.Type == "object":
		out.XPreserveUnknownFields = new(true)
	}
	return out
}

// variable matches a string whose value is known only once the variables plugin has run.
const variable = `[$][{]`

// quantityPattern applies to strings only. A quantity may also be any number,
// which int-or-string would refuse, as in "cpu: 0.5".
const quantityPattern = `^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$`

func (d *document) expand(name string, within []string) props {
	target, known := d.Components.Schemas[name]
	if !known || slices.Contains(within, name) {
		return anything(target.Description)
	}
	if strings.HasSuffix(name, ".resource.Quantity") {
		quantity := anything("A quantity, such as 500m or 1Gi.")
		quantity.Pattern = quantityPattern
		return quantity
	}
	return d.convert(target.props, append(slices.Clone(within), name))
}

func (d *document) convertList(in props, out *props, within []string) {
	item := anything("")
	if in.Items != nil && in.Items.Schema != nil {
		item = d.convert(*in.Items.Schema, within)
	}
	out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}
	switch {
	case in.XListType == nil:
	case *in.XListType == "map" && defaultKeys(&item, in.XListMapKeys):
		out.XListType, out.XListMapKeys = in.XListType, in.XListMapKeys
	case *in.XListType == "set" && isScalar(item):
		out.XListType = in.XListType
	}
}

func isScalar(p props) bool { return slices.Contains([]string{"string", "integer", "boolean"}, p.Type) }

// defaultKeys gives each list key that is not required a default, on which a CRD
// insists. It reports false if the keys cannot be kept.
func defaultKeys(item *props, keys []string) bool {
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return !isScalar(item.Properties[key]) }) {
		return false
	}
	for _, key := range keys {
		if !slices.Contains(item.Required, key) {
			property := item.Properties[key]
			// To the cluster, a zero is the same as no value.
			value := map[string]string{"string": `""`, "integer": "0", "boolean": "false"}[property.Type]
			if key == "protocol" {
				value = `"TCP"`
			}
			property.Default = &apiextensionsv1.JSON{Raw: []byte(value)}
			item.Properties[key] = property
		}
	}
	return true
}

// requireOnlyKeys drops the demand for other fields, some of which the cluster
// calls required and yet defaults.
func requireOnlyKeys(p *props, keys []string) {
	p.Required = slices.DeleteFunc(p.Required, func(name string) bool { return !slices.Contains(keys, name) })
	for name, property := range p.Properties {
		requireOnlyKeys(&property, nil)
		p.Properties[name] = property
	}
	if p.Items != nil {
		requireOnlyKeys(p.Items.Schema, p.XListMapKeys)
	}
	if p.AdditionalProperties != nil {
		requireOnlyKeys(p.AdditionalProperties.Schema, nil)
	}
}

// allowNulls lets a field be null, as a typed server does: charts render `env:` with nothing
// after it. A CRD allows no null for the items of a set or a keyed list, or for their keys.
func allowNulls(p *props) {
	p.Nullable = true
	for name, property := range p.Properties {
		allowNulls(&property)
		p.Properties[name] = property
	}
	if p.AdditionalProperties != nil {
		allowNulls(p.AdditionalProperties.Schema)
	}
	if p.Items != nil {
		allowNulls(p.Items.Schema)
		p.Items.Schema.Nullable = p.XListType == nil
		for _, key := range p.XListMapKeys {
			edit(p, []string{key}, func(p *props) { p.Nullable = false })
		}
	}
}

// relax removes all demands from a status. The cluster has checked it, and may
// leave out, or repeat, what its own schema says that it does not.
func relax(p *props) {
	p.Required, p.AnyOf = nil, nil
	for name, property := range p.Properties {
		property.Default = nil
		relax(&property)
		p.Properties[name] = property
	}
	if p.Items != nil {
		p.XListType, p.XListMapKeys = nil, nil
		relax(p.Items.Schema)
	}
	if p.AdditionalProperties != nil {
		relax(p.AdditionalProperties.Schema)
	}
}
