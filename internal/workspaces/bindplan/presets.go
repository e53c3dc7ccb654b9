package bindplan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations/identity"
	"github.com/wsync-dev/wsync/transformations/namespaces"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// preset is what one operator needs of a binding.
type preset struct {
	resources []string
	// maker is the kind that owns its pods, which get the workspace's identity.
	maker string
	// clusterContainers are those in its pods that need the cluster's.
	clusterContainers []string
	templates         []string
	// namespaces has, by resource, where its objects name namespaces. That may cover more than resources.
	namespaces map[string]places
}

// places has paths by their form, as the plugin namespaces takes them.
type places map[string][]string

const gatewayAPI = ".gateway.networking.k8s.io"

var (
	route = places{"names": {
		"spec.parentRefs.namespace", "spec.rules.backendRefs.namespace",
		"spec.rules.filters.*.backendRef.namespace", "spec.rules.backendRefs.filters.*.backendRef.namespace",
	}}
	monitor = places{"nameSelectors": {"spec.namespaceSelector"}}
)

var presets = map[string]preset{
	"tekton": {
		resources: []string{"pipelines.tekton.dev", "pipelineruns.tekton.dev", "tasks.tekton.dev", "taskruns.tekton.dev"},
		maker:     "TaskRun.tekton.dev",
	},
	// Argo's executor reports to its controller through the cluster's API.
	"argo-workflows": {
		resources: []string{"workflows.argoproj.io", "workflowtemplates.argoproj.io", "cronworkflows.argoproj.io"},
		maker:     "Workflow.argoproj.io", clusterContainers: []string{"init", "wait"},
		templates: []string{
			`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"wsync-argo-executor"},
			  "rules":[{"apiGroups":["argoproj.io"],"resources":["workflowtaskresults"],"verbs":["create","patch"]}]}`,
			`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","metadata":{"name":"wsync-argo-executor"},
			  "roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"Role","name":"wsync-argo-executor"},
			  "subjects":[{"kind":"ServiceAccount","name":"default"}]}`,
		},
	},
	"gateway-api": {
		resources: []string{"gateways" + gatewayAPI, "httproutes" + gatewayAPI, "grpcroutes" + gatewayAPI, "referencegrants" + gatewayAPI},
		namespaces: map[string]places{
			"httproutes" + gatewayAPI: route, "grpcroutes" + gatewayAPI: route,
			"tlsroutes" + gatewayAPI: route, "tcproutes" + gatewayAPI: route, "udproutes" + gatewayAPI: route,
			"referencegrants" + gatewayAPI: {"names": {"spec.from.namespace"}},
			"gateways" + gatewayAPI: {
				"names": {
					"spec.listeners.tls.certificateRefs.namespace", "spec.tls.backend.clientCertificateRef.namespace",
					"spec.tls.frontend.default.validation.caCertificateRefs.namespace", "spec.tls.frontend.perPort.tls.validation.caCertificateRefs.namespace",
					"spec.backendTLS.clientCertificateRef.namespace", "spec.listeners.tls.frontendValidation.caCertificateRefs.namespace",
				},
				"routeNamespaces": {"spec.listeners.allowedRoutes.namespaces", "spec.allowedListeners.namespaces"},
			},
			"listenersets" + gatewayAPI: {
				"names":           {"spec.parentRef.namespace", "spec.listeners.tls.certificateRefs.namespace"},
				"routeNamespaces": {"spec.listeners.allowedRoutes.namespaces"},
			},
		},
	},
	"prometheus": {
		resources: []string{"servicemonitors.monitoring.coreos.com", "podmonitors.monitoring.coreos.com"},
		namespaces: map[string]places{
			"servicemonitors.monitoring.coreos.com": monitor, "podmonitors.monitoring.coreos.com": monitor,
			"probes.monitoring.coreos.com": {"nameSelectors": {"spec.targets.ingress.namespaceSelector"}},
		},
	},
}

// addPreset fills in what the binding does not say yet, and returns the resources
// to add.
func (p *Plan) addPreset(name string) ([]string, error) {
	chosen, ok := presets[name]
	if !ok {
		return nil, fmt.Errorf("there is no preset %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	}
	spec := &p.Binding.Spec
	for _, template := range chosen.templates {
		if !slices.ContainsFunc(spec.Namespaces.Templates, func(has runtime.RawExtension) bool { return kindAndName(has.Raw) == kindAndName([]byte(template)) }) {
			spec.Namespaces.Templates = append(spec.Namespaces.Templates, runtime.RawExtension{Raw: []byte(template)})
		}
	}
	var errs []error
	if chosen.maker != "" {
		errs = append(errs, p.setIfUnset(identity.Name, "workspace", "kinds", chosen.maker))
	}
	if chosen.clusterContainers != nil {
		errs = append(errs, p.setIfUnset(identity.Name, chosen.clusterContainers, "clusterContainers", chosen.maker))
	}
	for resource, at := range chosen.namespaces {
		for form, paths := range at {
			errs = append(errs, p.setIfUnset(namespaces.Name, paths, "resources", resource, form))
		}
	}
	return chosen.resources, cmp.Or(errs...)
}

// setIfUnset gives a plugin's configuration a value, unless the admin has given it one.
func (p *Plan) setIfUnset(plugin string, value any, path ...string) (err error) {
	spec := &p.Binding.Spec
	index := slices.IndexFunc(spec.Transformations, func(t v1alpha1.Transformation) bool { return t.Name == plugin })
	if index < 0 {
		index, spec.Transformations = len(spec.Transformations), append(spec.Transformations, v1alpha1.Transformation{Name: plugin})
	}
	config, entry := fields.Map{}, &spec.Transformations[index].Config
	if len(entry.Raw) > 0 {
		if err := json.Unmarshal(entry.Raw, &config); err != nil {
			return err
		}
	}
	if fields.Get(config, path...) == nil {
		fields.Set(config, value, path...)
	}
	entry.Raw, err = json.Marshal(config)
	return err
}

// PresetNeeds returns what each preset adds to a binding that calls for rights.
func PresetNeeds() (map[string]chart.Needs, error) {
	needs := map[string]chart.Needs{}
	for name := range presets {
		plan := &Plan{Binding: &v1alpha1.WorkspaceBinding{}}
		resources, err := plan.addPreset(name)
		if err != nil {
			return nil, err
		}
		needs[name] = chart.Needs{Resources: resources, Templates: plan.Binding.Spec.Namespaces.Templates}
	}
	return needs, nil
}

func kindAndName(manifest []byte) [2]string {
	var obj unstructured.Unstructured
	_ = obj.UnmarshalJSON(manifest) // the agent reports one that is not valid
	return [2]string{obj.GetKind(), obj.GetName()}
}
