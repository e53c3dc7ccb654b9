package preview

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// api is what discovery would tell of a kind.
type api struct {
	resource    schema.GroupResource
	namespaced  bool
	schemaPaths []string
}

// clusterScoped lists Kubernetes' own kinds that have no namespace.
var clusterScoped = strings.Fields(`namespaces nodes persistentvolumes
	clusterroles clusterrolebindings customresourcedefinitions apiservices
	storageclasses csidrivers csinodes volumeattachments volumeattributesclasses
	priorityclasses runtimeclasses ingressclasses ipaddresses servicecidrs deviceclasses resourceslices
	certificatesigningrequests clustertrustbundles flowschemas prioritylevelconfigurations
	mutatingwebhookconfigurations validatingwebhookconfigurations
	mutatingadmissionpolicies mutatingadmissionpolicybindings validatingadmissionpolicies validatingadmissionpolicybindings`)

// apiOf reads a kind's CRD if that is given, and otherwise guesses.
func (p *preview) apiOf(d manifests.Document) api {
	gvk := d.GroupVersionKind()
	if crd := p.crds[gvk.GroupKind()]; crd != nil {
		if _, read := p.defined[gvk]; !read {
			p.defined[gvk] = api{
				resource:    schema.GroupResource{Group: gvk.Group, Resource: fields.String(crd.Object, "spec", "names", "plural")},
				namespaced:  fields.String(crd.Object, "spec", "scope") != "Cluster",
				schemaPaths: kinds.SchemaPaths(crd.Object, gvk.Version),
			}
		}
		return p.defined[gvk]
	}
	guess, singular := meta.UnsafeGuessKindToResource(gvk)
	resource := guess.GroupResource()
	if kinds.BuiltIn(resource) || resource == kube.CRDs.GroupResource() || gvk.Group == "apiregistration.k8s.io" {
		return api{resource: resource, namespaced: !slices.Contains(clusterScoped, resource.Resource)}
	}
	// The guess gets plurals such as gateways and sandboxes wrong.
	for _, plural := range []string{guess.Resource, singular.Resource + "s", singular.Resource + "es", singular.Resource} {
		if listed := (schema.GroupResource{Group: gvk.Group, Resource: plural}); slices.Contains(p.renderer.Resources, listed) {
			p.noteOn(d, "its CRD is not among the inputs, so it is taken to be namespaced, with only the pod templates that the binding names")
			return api{resource: listed, namespaced: true}
		}
	}
	return api{resource: resource, namespaced: true}
}
