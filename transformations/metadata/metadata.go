// Package metadata sets and drops labels and annotations, and labels every pod
// with where it came from.
package metadata

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// Plugin returns the plugin, which is on by default.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "metadata", Default: true, New: build}
}

// config is the plugin's entry in a binding.
type config struct {
	Labels      edits `json:"labels"`
	Annotations edits `json:"annotations"`
}

type metadata struct {
	config
	binding string
}

func build(settings transformations.Settings) (transformations.Transformer, error) {
	m := &metadata{binding: settings.Binding}
	if err := settings.Decode(&m.config); err != nil {
		return nil, err
	}
	if err := m.Labels.validate(validation.IsValidLabelValue); err != nil {
		return nil, fmt.Errorf("labels.%w", err)
	}
	if err := m.Annotations.validate(func(string) []string { return nil }); err != nil {
		return nil, fmt.Errorf("annotations.%w", err)
	}
	return m, nil
}

func (m *metadata) Transform(obj *transformations.Object) error {
	if err := m.checkMaker(obj); err != nil {
		return err
	}
	pods := obj.Pods()
	var selections []selection
	if len(pods) > 0 {
		selections = findSelections(obj.Object)
	}
	m.edit(obj.Object)
	for _, pod := range pods {
		m.edit(pod)
		m.trace(obj, pod)
	}
	return checkSelections(selections)
}

func (m *metadata) edit(obj fields.Map) {
	m.Labels.apply(obj, "labels")
	m.Annotations.apply(obj, "annotations")
}
