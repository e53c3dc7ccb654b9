package render

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// VariableSources returns the objects in the cluster that the binding takes
// variables from. Of a Secret, only the metadata needs to be read.
func (r *Renderer) VariableSources() []kube.Ref {
	var refs []kube.Ref
	for _, source := range r.Binding.Spec.VariablesFrom {
		if ref := source.ConfigMapRef; ref != nil {
			refs = append(refs, kube.Ref{Resource: kube.ConfigMaps, Namespace: ref.Namespace, Name: ref.Name})
		}
		if ref := source.ArgoCDClusterSecretRef; ref != nil {
			refs = append(refs, kube.Ref{Resource: kube.Secrets, Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	return refs
}

// Variables merges all values. target may be nil, and get returns one of
// VariableSources, or nil. A missing source is an error, or else defaults would
// take the place of its values.
func (r *Renderer) Variables(target *unstructured.Unstructured, get func(kube.Ref) *unstructured.Unstructured) (map[string]string, error) {
	values := map[string]string{}
	add := func(obj *unstructured.Unstructured, path ...string) {
		entries, _, _ := unstructured.NestedStringMap(obj.Object, path...)
		maps.Copy(values, entries)
	}
	if target != nil {
		add(target, "spec", "variables")
	}
	for _, ref := range r.VariableSources() {
		switch source := get(ref); {
		case source == nil:
			return nil, fmt.Errorf("%w for %s in the cluster, which has the binding's variables", transformations.ErrWaiting, ref)
		case ref.Resource == kube.ConfigMaps:
			add(source, "data")
		case marks.Label(source, "argocd.argoproj.io/secret-type") != "cluster":
			return nil, fmt.Errorf("%s, which the binding takes variables from, is not an Argo CD cluster Secret", ref)
		default:
			add(source, "metadata", "labels")
			add(source, "metadata", "annotations")
			// It would repeat the Secret's data.
			delete(values, corev1.LastAppliedConfigAnnotation)
		}
	}
	maps.Copy(values, r.Binding.Spec.Variables)
	return values, nil
}
