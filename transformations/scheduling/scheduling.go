// Package scheduling decides where, under which runtime and at what priority a
// tenant's pods run.
package scheduling

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// Plugin returns the plugin.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "scheduling", New: build}
}

type scheduling struct {
	config
	// tolerations are the configured ones as JSON. Objects get duplicates.
	tolerations []fields.Map
}

func build(settings transformations.Settings) (transformations.Transformer, error) {
	s := &scheduling{}
	if err := settings.Decode(&s.config); err != nil {
		return nil, err
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	for i := range s.Tolerations {
		toleration, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.Tolerations[i])
		if err != nil {
			return nil, fmt.Errorf("tolerations[%d]: %w", i, err)
		}
		s.tolerations = append(s.tolerations, toleration)
	}
	return s, nil
}

func (s *scheduling) Transform(obj *transformations.Object) error {
	for _, pod := range obj.Pods() {
		spec := fields.Object(pod, "spec")
		if spec == nil {
			continue
		}
		s.setClass(obj, spec, "runtimeClassName", s.RuntimeClassName, "overhead")
		s.setClass(obj, spec, "priorityClassName", s.PriorityClassName, "priority", "preemptionPolicy")
		s.selectNodes(spec)
		if s.Mode == modeDefault {
			s.addTolerations(spec)
		} else if s.picksNodes() {
			s.replaceTolerations(spec, obj.Maker)
			requireScheduler(spec)
		}
	}
	return nil
}

// setClass names a class, and clears the fields that admission derives from it.
func (s *scheduling) setClass(obj *transformations.Object, spec fields.Map, field, class string, derived ...string) {
	current := fields.String(spec, field)
	if class == "" || s.Mode == modeDefault && current != "" {
		return
	}
	// On a Pod being created, admission has derived them from this very class.
	if obj.Maker != nil && current == class {
		return
	}
	spec[field] = class
	for _, name := range derived {
		delete(spec, name)
	}
}

// selectNodes leaves the pod's other keys and its affinity alone: a node has to
// satisfy all of them, so they can only narrow the choice.
func (s *scheduling) selectNodes(spec fields.Map) {
	for key, value := range s.NodeSelector {
		if s.Mode != modeDefault || fields.Get(spec, "nodeSelector", key) == nil {
			fields.Set(spec, value, "nodeSelector", key)
		}
	}
}

// requireScheduler closes the ways past the scheduler that honours taints.
func requireScheduler(spec fields.Map) {
	delete(spec, "nodeName")
	if spec["schedulerName"] != corev1.DefaultSchedulerName {
		delete(spec, "schedulerName")
	}
}
