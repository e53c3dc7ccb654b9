package confine

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/selectors"
)

// This file has the names of namespaces whose meaning depends on what the binding allows.

// translate returns the cluster's name for a namespace, unless that may be another's.
func (c *confine) translate(obj *transformations.Object, name string) (translated string, isOwn bool) {
	switch {
	case name == obj.WorkspaceNamespace, name == obj.GetNamespace():
		return obj.GetNamespace(), true
	case c.sameNamespaces, obj.Namespaces == nil, naming.IsSystem(name):
		return name, false
	}
	return obj.Namespaces.InCluster(name), true
}

func (c *confine) confineDataSource(obj *transformations.Object, source fields.Map) error {
	name := fields.String(source, "namespace")
	if name == "" {
		return nil
	}
	translated, isOwn := c.translate(obj, name)
	switch {
	case c.AllowNamedVolumes && (obj.Namespaces == nil || !obj.Namespaces.Has(name) || appliedSources(obj)[name]):
		// It is one of the cluster's.
	case isOwn:
		source["namespace"] = translated
	case !c.AllowNamedVolumes:
		return refuse(fmt.Sprintf("a claim's dataSourceRef names the namespace %q", name), "allowNamedVolumes")
	}
	return nil
}

// appliedSources has the namespaces that the copy's claims take data from. A cluster lets nobody change those.
func appliedSources(obj *transformations.Object) map[string]bool {
	names := map[string]bool{}
	if obj.Applied != nil {
		fields.Walk(obj.Applied.Object, func(spec fields.Map) { names[fields.String(spec, "dataSourceRef", "namespace")] = true })
	}
	return names
}

// confineAffinity keeps a pod from following or repelling others' pods. The result does not
// depend on which namespaces there are, or on their labels: a change would roll the pods.
func (c *confine) confineAffinity(obj *transformations.Object, spec fields.Map) error {
	var terms []fields.Map
	for _, rule := range []string{"podAffinity", "podAntiAffinity"} {
		terms = append(terms, fields.All(spec, "affinity", rule, "requiredDuringSchedulingIgnoredDuringExecution")...)
		terms = append(terms, fields.All(spec, "affinity", rule, "preferredDuringSchedulingIgnoredDuringExecution", "podAffinityTerm")...)
	}
	for _, term := range terms {
		if err := c.confineNames(obj, fields.List(term, "namespaces")); err != nil {
			return err
		}
		if term["namespaceSelector"] == nil || c.AllowCrossNamespaceAffinity {
			continue
		}
		selector, err := selectors.Parse(term["namespaceSelector"])
		if err != nil {
			return fmt.Errorf("the namespaceSelector of its pod affinity: %w", err)
		}
		if c.reachesOut(obj, selector) {
			return refuse("its pod affinity selects namespaces that are not the workspace's", "allowCrossNamespaceAffinity")
		}
		term["namespaceSelector"] = selectors.Encode(selectors.Own(selector, c.binding, obj.Namespaces))
	}
	return nil
}

func (c *confine) confineNames(obj *transformations.Object, names []any) error {
	for i, entry := range names {
		name, _ := entry.(string)
		translated, isOwn := c.translate(obj, name)
		switch {
		case c.AllowCrossNamespaceAffinity && translated != obj.GetNamespace():
			if translated != name && obj.Namespaces.Has(name) {
				obj.Warn("its pod affinity names the cluster's namespace %q, and not the workspace's, because the binding sets allowCrossNamespaceAffinity", name)
			}
		case isOwn:
			names[i] = translated
		default:
			return refuse(fmt.Sprintf("its pod affinity names the namespace %q", name), "allowCrossNamespaceAffinity")
		}
	}
	return nil
}

// reachesOut reports whether a selector asks for what cannot be a namespace of the workspace.
func (c *confine) reachesOut(obj *transformations.Object, selector metav1.LabelSelector) bool {
	if obj.Namespaces == nil {
		own := metav1.LabelSelector{MatchLabels: map[string]string{marks.Binding: c.binding}}
		return len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 && !reflect.DeepEqual(selector, own)
	}
	binding, named := selector.MatchLabels[marks.Binding]
	return named && binding != c.binding || slices.ContainsFunc(selectors.Names(selector), naming.IsSystem)
}
