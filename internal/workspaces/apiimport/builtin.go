package apiimport

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// extras is what a server does for a built-in kind in code, and so leaves out of
// its OpenAPI document.
type extras struct {
	// defaults are those that kubectl and Helm read without checking, as pairs of a
	// path and a JSON value, parents first. None depends on another field.
	defaults [][2]string
	// columns are a name, a type and a JSONPath.
	columns [][3]string
	// selectable are the JSONPaths that field selectors can use.
	selectable []string
}

var (
	oneReplica = [2]string{"spec.replicas", "1"}
	// noPods stands until the agent writes a Job's selector. To kubectl, none means all pods.
	noPods         = [2]string{"spec.selector", `{"matchLabels":{"` + batchv1.ControllerUidLabel + `":"not-yet-known"}}`}
	replicaColumns = [][3]string{{"Desired", "integer", ".spec.replicas"}, {"Ready", "integer", ".status.readyReplicas"}}
)

// decided is a column for one of the annotations that show what the cluster decided.
func decided(name, annotation string) [3]string {
	return [3]string{name, "string", ".metadata.annotations." + strings.ReplaceAll(annotation, ".", `\.`)}
}

func rolling(field string) [][2]string {
	return [][2]string{{"spec." + field, "{}"}, {"spec." + field + ".type", `"RollingUpdate"`}}
}

var builtins = map[string]extras{
	"deployments.apps": {
		defaults: append(rolling("strategy"), oneReplica, [2]string{"spec.progressDeadlineSeconds", "600"}),
		columns:  append(replicaColumns, [3]string{"Up-to-date", "integer", ".status.updatedReplicas"}, [3]string{"Available", "integer", ".status.availableReplicas"}),
	},
	"statefulsets.apps":      {defaults: append(rolling("updateStrategy"), oneReplica), columns: replicaColumns},
	"replicasets.apps":       {defaults: [][2]string{oneReplica}, columns: replicaColumns},
	"replicationcontrollers": {defaults: [][2]string{oneReplica}, columns: replicaColumns},
	"daemonsets.apps": {
		defaults: rolling("updateStrategy"),
		columns:  [][3]string{{"Desired", "integer", ".status.desiredNumberScheduled"}, {"Ready", "integer", ".status.numberReady"}},
	},
	"jobs.batch": {
		defaults: [][2]string{{"spec.parallelism", "1"}, noPods},
		columns:  [][3]string{{"Active", "integer", ".status.active"}, {"Succeeded", "integer", ".status.succeeded"}, {"Failed", "integer", ".status.failed"}},
	},
	"cronjobs.batch": {
		defaults: [][2]string{{"spec.suspend", "false"}, {"spec.concurrencyPolicy", `"Allow"`}},
		columns:  [][3]string{{"Schedule", "string", ".spec.schedule"}, {"Suspend", "boolean", ".spec.suspend"}, {"Last schedule", "date", ".status.lastScheduleTime"}},
	},
	"pods": {
		columns: [][3]string{
			{"Status", "string", ".status.phase"}, {"Ready", "string", `.status.conditions[?(@.type=="Ready")].status`},
			{"Waiting", "string", ".status.containerStatuses[*].state.waiting.reason"}, {"Restarts", "integer", ".status.containerStatuses[0].restartCount"},
			decided("Node", marks.Node),
		},
		selectable: []string{".status.phase"},
	},
	"services": {
		defaults: [][2]string{{"spec.type", `"ClusterIP"`}},
		columns: [][3]string{
			{"Type", "string", ".spec.type"}, decided("Cluster-IP", marks.ClusterIPs),
			{"External-IP", "string", ".status.loadBalancer.ingress[0].ip"}, decided("Node-Ports", marks.NodePorts),
		},
	},
	"persistentvolumeclaims":      {columns: [][3]string{{"Status", "string", ".status.phase"}, decided("Volume", marks.Volume), {"Capacity", "string", ".status.capacity.storage"}}},
	"ingresses.networking.k8s.io": {columns: [][3]string{{"Class", "string", ".spec.ingressClassName"}, {"Host", "string", ".spec.rules[0].host"}}},
	"horizontalpodautoscalers.autoscaling": {
		defaults: [][2]string{{"spec.minReplicas", "1"}},
		columns:  [][3]string{{"Min", "integer", ".spec.minReplicas"}, {"Max", "integer", ".spec.maxReplicas"}, {"Replicas", "integer", ".status.currentReplicas"}},
	},
	"poddisruptionbudgets.policy": {columns: [][3]string{{"Allowed disruptions", "integer", ".status.disruptionsAllowed"}}},
}

// fromOpenAPI describes one version of a kind that has no CRD.
func fromOpenAPI(api apis.API, doc *document) (apiextensionsv1.CustomResourceDefinitionSpec, error) {
	root, err := doc.structural(api.Resource.GroupVersion().WithKind(api.Kind))
	if err != nil {
		return apiextensionsv1.CustomResourceDefinitionSpec{}, err
	}
	extra := builtins[api.Resource.GroupResource().String()]
	for _, pair := range extra.defaults {
		setDefault(root, strings.Split(pair[0], "."), pair[1])
	}
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: api.Resource.Version, Served: true, Storage: true,
		Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		Subresources: &apiextensionsv1.CustomResourceSubresources{},
	}
	for _, c := range append(slices.Clone(extra.columns), [3]string{"Age", "date", ".metadata.creationTimestamp"}) {
		version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns, apiextensionsv1.CustomResourceColumnDefinition{Name: c[0], Type: c[1], JSONPath: c[2]})
	}
	for _, path := range extra.selectable {
		version.SelectableFields = append(version.SelectableFields, apiextensionsv1.SelectableField{JSONPath: path})
	}
	if api.HasStatus {
		version.Subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
	}
	if api.HasScale {
		version.Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"}
	}
	scope := apiextensionsv1.ClusterScoped
	if api.Namespaced {
		scope = apiextensionsv1.NamespaceScoped
	}
	return apiextensionsv1.CustomResourceDefinitionSpec{
		Group: api.Resource.Group, Scope: scope, Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Plural: api.Name, Singular: strings.ToLower(api.Kind), Kind: api.Kind, ListKind: api.Kind + "List",
			ShortNames: api.ShortNames, Categories: api.Categories,
		},
	}, nil
}

func setDefault(parent *props, path []string, value string) {
	property, ok := parent.Properties[path[0]]
	if !ok {
		return
	}
	if len(path) == 1 {
		property.Default = &apiextensionsv1.JSON{Raw: []byte(value)}
	} else {
		setDefault(&property, path[1:], value)
	}
	parent.Properties[path[0]] = property
}
