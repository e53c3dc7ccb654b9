package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/crds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func (p *preview) namespaceOf(d manifests.Document) string {
	return cmp.Or(d.GetNamespace(), p.Namespace, metav1.NamespaceDefault)
}

func (p *preview) findTarget(ctx context.Context) error {
	for _, d := range p.ofKind(v1alpha1.GroupVersion.Group, "SyncTarget") {
		if want := p.renderer.Binding.Spec.SyncTarget; d.GetName() != want {
			p.noteOn(d, "ignored, as the binding's target is %q", want)
			continue
		}
		if _, err := admit[v1alpha1.SyncTarget](ctx, d, crds.SyncTarget()); err != nil {
			return err
		}
		p.target = d.Unstructured
	}
	return nil
}

// account assumes that one which is not given exists, with no settings.
func (p *preview) account(namespace, name string) *unstructured.Unstructured {
	if given := p.find("ServiceAccount", namespace, name); given != nil {
		return given
	}
	return &unstructured.Unstructured{Object: fields.Map{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": fields.Map{"namespace": namespace, "name": name}}}
}

func (p *preview) findNamespaces() {
	for _, d := range p.Objects {
		if d.GetKind() != "Namespace" && d.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
			p.names = append(p.names, p.namespaceOf(d))
		}
	}
	p.unselected = map[string]string{}
	for _, d := range p.ofKind("", "Namespace") {
		p.names = append(p.names, d.GetName())
		p.unselected[d.GetName()] = Unselected(p.target, p.find("Namespace", "", d.GetName()))
	}
	slices.Sort(p.names)
	p.names = slices.Compact(p.names)
}

func (p *preview) namespaces() render.Namespaces {
	return render.Namespaces{
		LogicalCluster: p.mapper.LogicalCluster,
		Exists: func(name string) bool {
			_, found := slices.BinarySearch(p.names, name)
			return found
		},
		List: func() []string { return slices.Clone(p.names) },
	}
}

func (p *preview) addressHolders() (holders []*unstructured.Unstructured, _ error) {
	for _, d := range slices.Concat(p.ofKind("", "Node"), p.ofKind("networking.k8s.io", "ServiceCIDR")) {
		holders = append(holders, d.Unstructured)
	}
	return holders, nil
}

func (p *preview) readVariables() (map[string]string, error) {
	values, err := p.renderer.Variables(p.target, func(ref kube.Ref) *unstructured.Unstructured {
		if ref.Resource == kube.Secrets {
			return p.find("Secret", ref.Namespace, ref.Name)
		}
		return p.find("ConfigMap", ref.Namespace, ref.Name)
	})
	if errors.Is(err, transformations.ErrWaiting) {
		err = fmt.Errorf("%w; add it to the inputs", err)
	}
	return values, err
}

// whyNoCopy returns "" for an object that is an original.
func (p *preview) whyNoCopy(d manifests.Document, resource schema.GroupResource, namespace string) string {
	is := func(other schema.GroupResource, otherNamespace, name string) bool {
		return resource == other && namespace == otherNamespace && d.GetName() == name
	}
	credentials := p.renderer.Binding.Spec.KubeconfigSecretRef
	switch {
	case resource.Group == v1alpha1.GroupVersion.Group, resource == kinds.Namespaces,
		resource == kube.CRDs.GroupResource() && !slices.Contains(p.renderer.Resources, resource):
		return "read as context only"
	case marks.IsMirror(d.Unstructured):
		return "not synced: it is a mirror"
	case is(kinds.Secrets, credentials.Namespace, credentials.Name):
		return "not synced: it has the binding's credentials"
	case slices.ContainsFunc(p.renderer.VariableSources(), func(ref kube.Ref) bool { return is(ref.Resource.GroupResource(), ref.Namespace, ref.Name) }):
		return "read as context only, for the binding's variables"
	}
	why := Excluded(p.renderer.Binding, resource, namespace, d.GetName())
	if why == "" && namespace != "" {
		why = p.unselected[namespace]
	}
	if why != "" {
		return "not synced: " + why
	}
	return ""
}
