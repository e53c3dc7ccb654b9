package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Ref names an object in the namespace of the one that refers to it.
type Ref struct {
	Resource schema.GroupResource
	Name     string
}

// References lists what obj needs in its namespace when it starts.
func (k Kind) References(obj fields.Map) []Ref {
	var found refs
	if k.Pod != nil {
		found.common(fields.Object(k.Pod(obj), "spec"))
	}
	if k.Refs != nil {
		found = append(found, k.Refs(obj)...)
	}
	return found
}

// scaleTargetRefs has only a StatefulSet, whose policy says what a scale-down destroys.
func scaleTargetRefs(autoscaler fields.Map) []Ref {
	var found refs
	if target := fields.Object(autoscaler, "spec", "scaleTargetRef"); fields.String(target, "kind") == "StatefulSet" {
		found.add(schema.GroupResource{Group: "apps", Resource: "statefulsets"}, fields.String(target, "name"))
	}
	return found
}

type refs []Ref

func (r *refs) add(resource schema.GroupResource, name string) {
	if name != "" {
		*r = append(*r, Ref{resource, name})
	}
}

// common finds references by the field names of pod specs, which Tekton and
// Argo reuse at many depths.
func (r *refs) common(spec fields.Map) {
	fields.Walk(spec, func(m fields.Map) {
		r.add(ServiceAccounts, fields.String(m, "serviceAccountName"))
		r.add(ServiceAccounts, fields.String(m, "serviceAccount"))
		r.add(Claims, fields.String(m, "persistentVolumeClaim", "claimName"))
		r.add(Secrets, fields.String(m, "secret", "secretName"))
		for _, field := range []string{"configMap", "configMapRef", "configMapKeyRef"} {
			r.add(ConfigMaps, fields.String(m, field, "name"))
		}
		for _, field := range []string{"secret", "secretRef", "secretKeyRef"} {
			r.add(Secrets, fields.String(m, field, "name"))
		}
		for _, secret := range fields.Objects(m, "imagePullSecrets") {
			r.add(Secrets, fields.String(secret, "name"))
		}
	})
}

// named finds references to the resources of group by the fields that hold them.
func named(obj fields.Map, group string, resourceByField [][2]string) []Ref {
	var found refs
	spec := fields.Object(obj, "spec")
	found.common(spec)
	fields.Walk(spec, func(m fields.Map) {
		for _, pair := range resourceByField {
			found.add(schema.GroupResource{Group: group, Resource: pair[1]}, fields.String(m, pair[0], "name"))
		}
	})
	return found
}

func tektonRefs(obj fields.Map) []Ref {
	return named(obj, "tekton.dev", [][2]string{{"pipelineRef", "pipelines"}, {"taskRef", "tasks"}, {"ref", "stepactions"}})
}

func argoRefs(obj fields.Map) []Ref {
	return named(obj, "argoproj.io", [][2]string{{"workflowTemplateRef", "workflowtemplates"}, {"templateRef", "workflowtemplates"}})
}
