package preview

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/builtin"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// stored returns an object as a workspace would store it, but for the defaults.
func (p *preview) stored(d manifests.Document, resource schema.GroupResource, namespace string) (*unstructured.Unstructured, error) {
	if err := p.checkTypes(d); err != nil {
		return nil, err
	}
	original := d.DeepCopy()
	original.SetNamespace(namespace)
	switch {
	case namespace != "" && p.Namespace != "" && namespace != p.Namespace:
		return nil, d.Errorf("metadata.namespace", "%s is in namespace %q, but --namespace is %q", title(d), namespace, p.Namespace)
	case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
		return nil, d.Errorf("metadata.namespace", "%q is not a valid name for a namespace", namespace)
	case d.GetName() == "" && d.GetGenerateName() == "":
		return nil, d.Errorf("metadata", "%s: metadata.name is not set", d.GetKind())
	case d.GetName() == "":
		original.SetName(d.GetGenerateName() + "xxxxx")
	}
	// Only the names of roles and their bindings are free.
	if resource.Group != rbacv1.GroupName && len(validation.IsDNS1123Subdomain(original.GetName())) > 0 {
		return nil, d.Errorf("metadata.name", "%+q is not a valid name: use lower-case letters, digits, dashes and dots", original.GetName())
	}
	if kinds.BuiltIn(resource) {
		// A server reads null as unset.
		fields.Walk(original.Object, func(m fields.Map) { maps.DeleteFunc(m, func(_ string, value any) bool { return value == nil }) })
	}
	if resource == kinds.Secrets {
		for key := range fields.Object(original.Object, "stringData") {
			text := fields.String(original.Object, "stringData", key)
			fields.Set(original.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		}
		delete(original.Object, "stringData")
	}
	if p.renderer.Kind(resource).NeedsOwners && len(fields.List(original.Object, "metadata", "managedFields")) == 0 {
		if original.GetUID() != "" {
			p.noteOn(d, "it has no managedFields, so what a server allocated counts as requested; export it with --show-managed-fields")
		}
		fields.Set(original.Object, []any{fields.Map{"fieldsV1": owning(original.Object)}}, "metadata", "managedFields")
	}
	return original, nil
}

// checkKind keeps a misspelt kind from passing for one that is merely not listed.
func (p *preview) checkKind(d manifests.Document, resource schema.GroupResource) error {
	gvk := d.GroupVersionKind()
	if !kinds.BuiltIn(resource) || builtin.Has(gvk) {
		return nil
	}
	// One that the binding lists may be newer than this build.
	if !builtin.HasLike(gvk.GroupKind()) && slices.Contains(p.renderer.Resources, resource) {
		return nil
	}
	return d.Errorf("kind", "Kubernetes has no kind %s in %s", gvk.Kind, d.GetAPIVersion())
}

// checkTypes refuses what no server would store as one of Kubernetes' own kinds.
func (p *preview) checkTypes(d manifests.Document) error {
	typed := builtin.New(d.GroupVersionKind())
	if typed == nil {
		return nil // a custom kind, or an alpha or beta version
	}
	unknown, err := d.Decode(typed)
	for _, problem := range unknown {
		p.note("%v, which is kept in case it is newer than this build", problem)
	}
	return err
}

// owning returns the managed fields of somebody who set all of value. Of list
// items it covers ports, the only ones whose owners matter to a copy.
func owning(value any) fields.Map {
	owned := fields.Map{}
	switch value := value.(type) {
	case fields.Map:
		for key, child := range value {
			owned["f:"+key] = owning(child)
		}
	case []any:
		for _, item := range value {
			if port, ok := item.(fields.Map); ok && port["port"] != nil {
				owned[fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, fields.Int(port, "port"), fields.String(port, "protocol"))] = owning(port)
			}
		}
	}
	return owned
}
