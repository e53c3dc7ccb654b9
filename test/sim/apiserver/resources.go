package apiserver

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is one that the server serves. Its plural alone tells it from the others.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// HasStatus tells of the subresource, and HasScale of what discovery says.
	HasStatus, HasScale bool
	// HasGeneration is set if changes to the spec are counted.
	HasGeneration bool
	// ReturnsDeleted is set if a deletion is answered with the object, and not with a Status.
	ReturnsDeleted bool
	// Undiscovered is set if discovery leaves it out, as the agent only asks for it by name.
	Undiscovered bool
}

// The plurals that have a meaning to the server or its controllers.
const (
	Namespaces      = "namespaces"
	ConfigMaps      = "configmaps"
	Secrets         = "secrets"
	ServiceAccounts = "serviceaccounts"
	Claims          = "persistentvolumeclaims"
	Pods            = "pods"
	Events          = "events"
	Deployments     = "deployments"
	ReplicaSets     = "replicasets"
	StatefulSets    = "statefulsets"
	Jobs            = "jobs"
	CronJobs        = "cronjobs"
	Autoscalers     = "horizontalpodautoscalers"
	Leases          = "leases"
	Bindings        = "workspacebindings"
	Targets         = "synctargets"
	CRDs            = "customresourcedefinitions"
	ExportBindings  = "exportbindings"
	APIBindings     = "apibindings"
	APIExports      = "apiexports"
	EndpointSlices  = "apiexportendpointslices"
	LogicalClusters = "logicalclusters"
)

func at(apiVersion, plural string) schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(apiVersion, "").GroupVersion().WithResource(plural)
}

// Resources are all that are served, in the order of discovery.
var Resources = []*Resource{
	{GroupVersionResource: at("v1", Namespaces), Kind: "Namespace", HasStatus: true, ReturnsDeleted: true},
	{GroupVersionResource: at("v1", ConfigMaps), Kind: "ConfigMap", Namespaced: true},
	{GroupVersionResource: at("v1", Secrets), Kind: "Secret", Namespaced: true},
	{GroupVersionResource: at("v1", ServiceAccounts), Kind: "ServiceAccount", Namespaced: true, ReturnsDeleted: true},
	{GroupVersionResource: at("v1", Claims), Kind: "PersistentVolumeClaim", Namespaced: true, HasStatus: true, ReturnsDeleted: true},
	{GroupVersionResource: at("v1", Pods), Kind: "Pod", Namespaced: true, HasStatus: true, HasGeneration: true, ReturnsDeleted: true},
	{GroupVersionResource: at("v1", Events), Kind: "Event", Namespaced: true},
	{GroupVersionResource: at("apps/v1", Deployments), Kind: "Deployment", Namespaced: true, HasStatus: true, HasScale: true, HasGeneration: true},
	{GroupVersionResource: at("apps/v1", ReplicaSets), Kind: "ReplicaSet", Namespaced: true, HasStatus: true, HasScale: true, HasGeneration: true},
	{GroupVersionResource: at("apps/v1", StatefulSets), Kind: "StatefulSet", Namespaced: true, HasStatus: true, HasScale: true, HasGeneration: true},
	{GroupVersionResource: at("batch/v1", Jobs), Kind: "Job", Namespaced: true, HasStatus: true, HasGeneration: true},
	{GroupVersionResource: at("batch/v1", CronJobs), Kind: "CronJob", Namespaced: true, HasStatus: true, HasGeneration: true},
	{GroupVersionResource: at("autoscaling/v2", Autoscalers), Kind: "HorizontalPodAutoscaler", Namespaced: true, HasStatus: true},
	{GroupVersionResource: at("coordination.k8s.io/v1", Leases), Kind: "Lease", Namespaced: true},
	{GroupVersionResource: at("apiextensions.k8s.io/v1", CRDs), Kind: "CustomResourceDefinition"},
	{GroupVersionResource: at("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"), Kind: "MutatingWebhookConfiguration"},
	{GroupVersionResource: at("admissionregistration.k8s.io/v1", "validatingadmissionpolicies"), Kind: "ValidatingAdmissionPolicy"},
	{GroupVersionResource: at("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"), Kind: "ValidatingAdmissionPolicyBinding"},
	{GroupVersionResource: at("wsync.dev/v1alpha1", Bindings), Kind: "WorkspaceBinding", HasStatus: true, HasGeneration: true},
	{GroupVersionResource: at("wsync.dev/v1alpha1", Targets), Kind: "SyncTarget", HasStatus: true, HasGeneration: true},
	{GroupVersionResource: at("wsync.dev/v1alpha1", "copystatuses"), Kind: "CopyStatus", Namespaced: true},
	{GroupVersionResource: at("wsync.dev/v1alpha1", ExportBindings), Kind: "ExportBinding", HasStatus: true, HasGeneration: true, Undiscovered: true},
	{GroupVersionResource: at("v1", "resourcequotas"), Kind: "ResourceQuota", Namespaced: true, HasStatus: true, Undiscovered: true},
	{GroupVersionResource: at("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"), Kind: "ValidatingWebhookConfiguration", Undiscovered: true},
	{GroupVersionResource: at("rbac.authorization.k8s.io/v1", "clusterroles"), Kind: "ClusterRole", Undiscovered: true},
	{GroupVersionResource: at("rbac.authorization.k8s.io/v1", "clusterrolebindings"), Kind: "ClusterRoleBinding", Undiscovered: true},
	{GroupVersionResource: at("rbac.authorization.k8s.io/v1", "roles"), Kind: "Role", Namespaced: true, Undiscovered: true},
	{GroupVersionResource: at("rbac.authorization.k8s.io/v1", "rolebindings"), Kind: "RoleBinding", Namespaced: true, Undiscovered: true},
	{GroupVersionResource: at("core.kcp.io/v1alpha1", LogicalClusters), Kind: "LogicalCluster", HasStatus: true, Undiscovered: true},
	{GroupVersionResource: at("apis.kcp.io/v1alpha1", APIBindings), Kind: "APIBinding", HasStatus: true, HasGeneration: true, Undiscovered: true},
	{GroupVersionResource: at("apis.kcp.io/v1alpha1", APIExports), Kind: "APIExport", HasStatus: true, HasGeneration: true, Undiscovered: true},
	{GroupVersionResource: at("apis.kcp.io/v1alpha1", EndpointSlices), Kind: "APIExportEndpointSlice", HasStatus: true, Undiscovered: true},
	{GroupVersionResource: at("apis.kcp.io/v1alpha1", "apiresourceschemas"), Kind: "APIResourceSchema", Undiscovered: true},
}

var byPlural, byKind = func() (byPlural, byKind map[string]*Resource) {
	byPlural, byKind = map[string]*Resource{}, map[string]*Resource{}
	for _, resource := range Resources {
		byPlural[resource.Resource], byKind[resource.Kind] = resource, resource
	}
	return byPlural, byKind
}()

// Named returns the resource of a plural, or nil.
func Named(plural string) *Resource { return byPlural[plural] }

// OfKind returns the resource of a kind, or nil.
func OfKind(kind string) *Resource { return byKind[kind] }

// APIVersion returns what objects of the resource have in that field.
func (r *Resource) APIVersion() string { return r.GroupVersion().String() }
