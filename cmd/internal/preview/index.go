package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file indexes the documents, so that rendering one never looks through the others.

type coreName struct{ kind, namespace, name string }

func (p *preview) index() {
	p.byKind, p.core = map[schema.GroupKind][]manifests.Document{}, map[coreName]*unstructured.Unstructured{}
	for _, d := range slices.Concat(p.BindingDocuments, p.Objects) {
		kind := d.GroupVersionKind().GroupKind()
		p.byKind[kind] = append(p.byKind[kind], d)
		if d.GetAPIVersion() == "v1" {
			p.core[coreName{kind.Kind, p.namespaceOf(d), d.GetName()}] = d.Unstructured
			p.core[coreName{kind.Kind, "", d.GetName()}] = d.Unstructured
		}
	}
	p.crds, p.defined = map[schema.GroupKind]*unstructured.Unstructured{}, map[schema.GroupVersionKind]api{}
	for _, crd := range slices.Backward(p.ofKind(kube.CRDs.Group, "CustomResourceDefinition")) {
		spec := fields.Object(crd.Object, "spec")
		p.crds[schema.GroupKind{Group: fields.String(spec, "group"), Kind: fields.String(spec, "names", "kind")}] = crd.Unstructured
	}
}

func (p *preview) ofKind(group, kind string) []manifests.Document {
	return p.byKind[schema.GroupKind{Group: group, Kind: kind}]
}

// find returns the last core object of that name among the documents, or nil. An empty namespace stands for any.
func (p *preview) find(kind, namespace, name string) *unstructured.Unstructured {
	return p.core[coreName{kind, namespace, name}]
}
