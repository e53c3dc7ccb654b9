package view

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/rules/placement"
)

// This file has the indexes of the shared caches. Each spares a scan for every key.

type indexes struct {
	// autoscalers has those in the binding's namespaces, by what they scale.
	autoscalers Index[scaled, types.NamespacedName]
	// assigned has the names of the workspace's namespaces, by their targets.
	assigned Index[string, string]
}

type scaled struct {
	namespace string
	scaleTarget
}

func (v *View) indexAutoscaler(change Change) { change.Index(v.autoscalerSetter(change.Object())) }

// indexAutoscalersIn is for a mapped namespace that is new to the cache, as its autoscalers may be ahead of it.
func (v *View) indexAutoscalersIn(change Change) {
	if v.own(change.Old) == nil {
		for _, autoscaler := range v.autoscalers.informer.In(change.Object().GetName()) {
			v.autoscalers.index(autoscaler, v.autoscalerSetter(autoscaler))
		}
	}
}

func (v *View) autoscalerSetter(named *unstructured.Unstructured) func(*unstructured.Unstructured) {
	member := types.NamespacedName{Namespace: named.GetNamespace(), Name: named.GetName()}
	return func(autoscaler *unstructured.Unstructured) {
		if autoscaler == nil || v.own(v.mapped.informer.Get("", member.Namespace)) == nil {
			v.indexes.autoscalers.Set(member)
		} else {
			v.indexes.autoscalers.Set(member, scaled{member.Namespace, scaleTargetOf(autoscaler)})
		}
	}
}

func (v *View) indexAssignment(change Change) {
	change.Index(func(namespace *unstructured.Unstructured) {
		v.indexes.assigned.Set(change.Object().GetName(), placement.ReadAssignment(namespace)...)
	})
}

// Load returns how many namespaces a target serves just now. It subscribes to nothing.
func (r *Reader) Load(target string) int {
	r.view.yield("read")
	return r.view.indexes.assigned.Count(target)
}
