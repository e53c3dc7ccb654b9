// Package classes maps the storage and ingress classes that a tenant names to
// the ones that the cluster has.
package classes

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/transformations"
)

const ingressClassAnnotation = "kubernetes.io/ingress.class"

// Plugin returns the plugin.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "classes", New: build}
}

// classes is the plugin's entry in a binding.
type classes struct {
	Storage mapping `json:"storage"`
	Ingress mapping `json:"ingress"`
}

type mapping struct {
	// Map goes from the workspace's names to the cluster's.
	Map map[string]string `json:"map"`
	// Default is the cluster's class for an object that names none.
	Default string `json:"default"`
}

func build(settings transformations.Settings) (transformations.Transformer, error) {
	c := &classes{}
	if err := settings.Decode(c); err != nil {
		return nil, err
	}
	if err := c.Storage.validate(); err != nil {
		return nil, fmt.Errorf("storage.%w", err)
	}
	if err := c.Ingress.validate(); err != nil {
		return nil, fmt.Errorf("ingress.%w", err)
	}
	return c, nil
}

func (c *classes) Transform(obj *transformations.Object) error {
	if obj.Resource == kinds.Ingresses {
		c.Ingress.apply(obj.Object, "ingressClassName", ingressClassAnnotation)
	}
	if obj.Resource == quotas {
		c.Storage.applyToQuota(fields.Object(obj.Object, "spec", "hard"))
	}
	for _, claim := range claims(obj) {
		c.Storage.apply(claim, "storageClassName", corev1.BetaStorageClassAnnotation)
	}
	return nil
}

func claims(obj *transformations.Object) []fields.Map {
	if obj.Resource == kinds.Claims {
		return []fields.Map{obj.Object}
	}
	var found []fields.Map
	if path := kinds.For(obj.Resource).ClaimTemplates; path != nil {
		found = fields.All(obj.Object, path...)
	}
	for _, pod := range obj.Pods() {
		found = append(found, fields.All(pod, "spec", "volumes", "ephemeral", "volumeClaimTemplate")...)
	}
	return found
}

// apply maps the class wherever obj names it: in the field, in the annotation
// that came before the field, or in both.
func (m mapping) apply(obj fields.Map, field, annotation string) {
	named := false
	for _, path := range [][]string{{"spec", field}, {"metadata", "annotations", annotation}} {
		if class, ok := fields.Get(obj, path...).(string); ok {
			named = true
			if mapped, found := m.Map[class]; found {
				fields.Set(obj, mapped, path...)
			}
		}
	}
	if !named && m.Default != "" {
		fields.Set(obj, m.Default, "spec", field)
	}
}

func (m mapping) validate() error {
	for _, class := range slices.Sorted(maps.Keys(m.Map)) {
		if class != "" && len(validation.IsDNS1123Subdomain(class)) > 0 {
			return fmt.Errorf("map[%s]: the key is not the name of a class", class)
		}
		if err := m.checkResult(m.Map[class]); err != nil {
			return fmt.Errorf("map[%s]: %w", class, err)
		}
	}
	if err := m.checkResult(m.Default); m.Default != "" && err != nil {
		return fmt.Errorf("default: %w", err)
	}
	return nil
}

// checkResult refuses chains, since the webhook gives a Pod a second pass.
func (m mapping) checkResult(class string) error {
	if len(validation.IsDNS1123Subdomain(class)) > 0 {
		return fmt.Errorf("%q is not the name of a class", class)
	}
	if next, found := m.Map[class]; found && next != class {
		return fmt.Errorf("%q is itself mapped to %q; name the cluster's class", class, next)
	}
	return nil
}
