package kinds

import (
	"errors"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Revision describes a kind whose objects each keep one version of their owner's pod template.
type Revision struct {
	// Template is its path, and Added the path within it of what the owner's lacks.
	Template, Added []string
	// Annotation numbers the versions. A kind without one is nothing but a revision.
	Annotation string
}

var (
	replicaSetRevision = Revision{Template: inSpec("template"), Added: []string{"metadata", "labels", "pod-template-hash"}, Annotation: marks.Revision}
	controllerRevision = Revision{Template: []string{"data", "spec", "template"}, Added: []string{"$patch"}}
)

// TemplateOf returns the template of a revision's mirror, or nil if that is not offered as a revision.
func (r *Revision) TemplateOf(mirror *unstructured.Unstructured) fields.Map {
	if mirror == nil || r.Annotation != "" && marks.Annotation(mirror, r.Annotation) == "" {
		return nil
	}
	return fields.Object(mirror.Object, r.Template...)
}

// IsPresent reports whether source has the template that its owner has now.
func (r *Revision) IsPresent(source, owner *unstructured.Unstructured) bool {
	template := fields.Object(source.Object, r.Template...)
	if template == nil {
		return false
	}
	template = runtime.DeepCopyJSON(template)
	fields.Remove(template, r.Added...)
	return reflect.DeepEqual(template, fields.Object(owner.Object, "spec", "template"))
}

// Show gives a mirror the tenant's template, since `kubectl rollout undo` writes that to
// the original. With nil, the mirror is not offered as a revision.
func (r *Revision) Show(mirror, template fields.Map) {
	if template == nil {
		fields.Remove(mirror, annotation(r.Annotation)...)
		return
	}
	template = runtime.DeepCopyJSON(template)
	if added := fields.Get(fields.Object(mirror, r.Template...), r.Added...); added != nil {
		fields.Set(template, added, r.Added...)
	}
	fields.Set(mirror, template, r.Template...)
}

// refuseTemplate is for a ControllerRevision that a tenant writes. A StatefulSet could make pods from it that no plugin has seen.
func refuseTemplate(body fields.Map, _ *unstructured.Unstructured) error {
	for key := range fields.Object(body, "data") {
		if strings.EqualFold(key, "spec") {
			return errors.New("its data has a spec, which would reach pods without the binding's plugins; change the workload, or use `kubectl rollout undo`")
		}
	}
	return nil
}
