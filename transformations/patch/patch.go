// Package patch applies a cluster admin's own rules: JSON and merge patches, and
// refusals, with CEL to choose the objects and to compute values.
package patch

import (
	"fmt"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// Plugin returns the plugin.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "patch", New: build}
}

type patch struct {
	binding string
	rules   []rule
}

// rule is an entry of the configuration, compiled.
type rule struct {
	name   string
	target target
	// match is nil if the rule applies to everything.
	match *expression
	act   action
}

// action edits subject in place, or refuses it.
type action func(s *scope, subject fields.Map) error

func build(settings transformations.Settings) (transformations.Transformer, error) {
	var c config
	if err := settings.Decode(&c); err != nil {
		return nil, err
	}
	p := &patch{binding: settings.Binding}
	for i, entry := range c.Rules {
		compiled, err := entry.compile(fmt.Sprintf("rules[%d]", i))
		if err != nil {
			return nil, err
		}
		p.rules = append(p.rules, compiled)
	}
	return p, nil
}

func (p *patch) Transform(obj *transformations.Object) error {
	s := &scope{binding: p.binding, obj: obj}
	for _, r := range p.rules {
		subjects := []fields.Map{obj.Object}
		if r.target == targetPod {
			subjects = obj.Pods()
		}
		for _, subject := range subjects {
			if err := r.apply(s, subject); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	return nil
}

// apply fails if the match does: skipping the rule would let the object evade it.
func (r rule) apply(s *scope, subject fields.Map) error {
	s.subject = subject
	if r.match != nil {
		result, err := r.match.evaluate(s)
		if err != nil {
			return err
		}
		matched, ok := result.(bool)
		if !ok {
			return fmt.Errorf("%s: the result is not a bool", r.match.path)
		}
		if !matched {
			return nil
		}
	}
	return r.act(s, subject)
}
