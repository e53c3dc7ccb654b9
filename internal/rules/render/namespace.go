package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// maxLabels keeps a tenant from making its mapped namespace too large to be written.
const maxLabels = 256

// Namespace renders the cluster's namespace for one of the workspace's. Labels
// on a namespace grant things in a cluster, so only the allowed ones travel as they are.
func (r *Renderer) Namespace(original *unstructured.Unstructured, name string) *unstructured.Unstructured {
	policy := r.Binding.Spec.Namespaces
	labels := allowed(original.GetLabels(), policy.AllowedLabels)
	labels[marks.Binding] = r.Binding.Name
	enforced, warnings := r.podSecurity(original)
	maps.Copy(labels, enforced)
	if left := addSelectable(labels, original.GetLabels()); left > 0 {
		warnings = append(warnings, fmt.Sprintf("selectors in the cluster see only its first %d labels; remove %d", maxLabels, left))
	}
	annotations := allowed(original.GetAnnotations(), policy.AllowedAnnotations)
	if len(warnings) > 0 {
		annotations[marks.Warnings] = joinWarnings(warnings)
	}
	annotations[marks.Namespace] = original.GetName()
	annotations[marks.OriginalUID] = string(original.GetUID())

	namespace := kube.Manifest(corev1.SchemeGroupVersion, "Namespace", &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations},
	})
	delete(namespace.Object, "spec")
	return namespace
}

// addSelectable adds the original's labels under the keys that translated selectors ask for, and returns how many did not fit.
func addSelectable(labels, original map[string]string) (left int) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(original)), func(key string) bool { return staysBehind(key) || key == corev1.LabelMetadataName })
	for _, key := range keys[:min(len(keys), maxLabels)] {
		labels[marks.NamespaceLabel(key)] = original[key]
	}
	return max(len(keys)-maxLabels, 0)
}

func allowed(entries map[string]string, patterns []string) map[string]string {
	result := map[string]string{}
	for key, value := range entries {
		if staysBehind(key) || strings.HasPrefix(key, podSecurityPrefix) || key == corev1.LabelMetadataName {
			continue
		}
		if naming.Matches(patterns, key) {
			result[key] = value
		}
	}
	return result
}

func (r *Renderer) readTemplates() error {
	for i, raw := range r.Binding.Spec.Namespaces.Templates {
		template := &unstructured.Unstructured{}
		err := json.Unmarshal(raw.Raw, &template.Object)
		switch {
		case err != nil:
		case template.GetAPIVersion() == "" || template.GetKind() == "" || template.GetName() == "":
			err = errors.New("needs apiVersion, kind and metadata.name")
		case template.GetNamespace() != "":
			err = errors.New("metadata.namespace must be left out")
		case isTaken(template):
			err = errors.New("metadata.name is that of an object that Kubernetes or wsync makes in each namespace")
		case r.hasTemplate(template):
			err = errors.New("repeats an earlier template's kind and name")
		}
		if err != nil {
			return fmt.Errorf("spec.namespaces.templates[%d]: %w", i, err)
		}
		r.Templates = append(r.Templates, template)
	}
	return nil
}

// FromTemplate renders one of Templates for a namespace.
func (r *Renderer) FromTemplate(template *unstructured.Unstructured, namespace, clusterNamespace string) *unstructured.Unstructured {
	obj := portable(template)
	obj.SetNamespace(clusterNamespace)
	fields.Set(obj.Object, r.Binding.Name, "metadata", "labels", marks.Binding)
	fields.Set(obj.Object, namespace, "metadata", "annotations", marks.Namespace)
	return obj
}

func isTaken(template *unstructured.Unstructured) bool {
	resource, _ := meta.UnsafeGuessKindToResource(template.GroupVersionKind())
	kind := kinds.For(resource.GroupResource())
	return kind.Reserved != nil && kind.Reserved(template.GetName()) || kind.Local != nil && kind.Local("", template.GetName())
}

// hasTemplate reports whether a template has obj's kind and name.
func (r *Renderer) hasTemplate(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.Templates, func(template *unstructured.Unstructured) bool {
		return template.GetName() == obj.GetName() && template.GroupVersionKind().GroupKind() == obj.GroupVersionKind().GroupKind()
	})
}
