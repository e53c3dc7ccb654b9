package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	source "github.com/wsync-dev/wsync/contrib/chart"
)

// Values are settings for the chart. A nil value removes the chart's default.
type Values map[string]any

// Load lays a values file over v.
func (v Values) Load(content []byte) error {
	var more any
	if err := yaml.Unmarshal(content, &more); err != nil {
		return err
	}
	settings, ok := more.(map[string]any)
	if !ok && more != nil {
		return errors.New("it must be a map of values")
	}
	overlay(v, settings, false)
	return nil
}

// overlay merges maps and replaces all else. With remove, a nil takes away what
// base has.
func overlay(base, over map[string]any, remove bool) {
	for key, value := range over {
		old, had := base[key]
		inner, isMap := value.(map[string]any)
		switch under, wasMap := old.(map[string]any); {
		case value == nil && had && remove:
			delete(base, key)
		case isMap && wasMap:
			overlay(under, inner, remove)
		default:
			base[key] = value
		}
	}
}

// complete lays overrides over the chart's defaults, and checks the result.
func complete(overrides Values) (Values, error) {
	values := Values{}
	content, err := source.Files.ReadFile("values.yaml")
	if err == nil {
		err = values.Load(content)
	}
	if err != nil {
		return nil, err
	}
	overlay(values, overrides, true)

	var schema spec.Schema
	if content, err = source.Files.ReadFile("values.schema.json"); err == nil {
		err = json.Unmarshal(content, &schema)
	}
	if err != nil {
		return nil, err
	}
	var faults []string
	for _, err := range validate.NewSchemaValidator(&schema, nil, "", strfmt.Default).Validate(map[string]any(values)).Errors {
		faults = append(faults, strings.TrimPrefix(plainer.Replace(err.Error()), "."))
	}
	if len(faults) > 0 {
		slices.Sort(faults)
		return nil, fmt.Errorf("the values are not valid: %s", strings.Join(faults, "; "))
	}
	return values, nil
}

// plainer rewords a validator that was written for requests.
var plainer = strings.NewReplacer(" in body is a forbidden property", " is not a value of the chart", " in body", "")
