package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Filled is a field that Kubernetes fills in unless its owner has.
type Filled struct {
	// Path may lead through a Service's ports.
	Path []string
	// Fixed is set if Kubernetes' own server lets nobody change it once it is set.
	Fixed bool
	// Binding is set if that server takes it only through the subresource of that name. An original
	// goes without it there, as its deletion would then have to wait for the agent.
	Binding bool
	// Placement is set if a plugin may refuse it as a tenant's choice, and Allocated if Prepare tells whose it is.
	Placement, Allocated bool
	// KeepsZero is set if a zero that the tenant has written must stay. Flux writes one for an absent
	// field of this type, and would take any other value for drift.
	KeepsZero bool
	// Void, which is optional, reports whether the field means nothing in an object that may still have it.
	Void func(obj fields.Map) bool
}

func inSpec(path ...string) []string { return append([]string{"spec"}, path...) }

var (
	filledInService = []Filled{
		{Path: inSpec("clusterIP"), Fixed: true}, {Path: inSpec("clusterIPs"), Fixed: true},
		{Path: inSpec("ipFamilies"), Fixed: true}, {Path: inSpec("ipFamilyPolicy"), Fixed: true},
		{Path: inSpec("healthCheckNodePort"), Fixed: true, Allocated: true}, {Path: inSpec("ports", "nodePort"), Allocated: true},
		{Path: inSpec("ports", "targetPort"), KeepsZero: true},
		{Path: inSpec("externalTrafficPolicy")}, {Path: inSpec("internalTrafficPolicy"), Void: isExternalName},
		{Path: inSpec("allocateLoadBalancerNodePorts")}, {Path: inSpec("sessionAffinityConfig")},
	}
	filledInClaim   = []Filled{{Path: inSpec("volumeName"), Fixed: true, Placement: true}, {Path: inSpec("storageClassName"), Fixed: true}}
	filledInIngress = []Filled{{Path: inSpec("ingressClassName")}}
	filledInPod     = []Filled{{Path: inSpec("nodeName"), Fixed: true, Binding: true, Placement: true}}
	filledInJob     = []Filled{{Path: inSpec("completions"), Fixed: true}, {Path: inSpec("parallelism")}}
)

// isExternalName is for what a server stores of a Service's earlier type, and takes out of some replies but not of others.
func isExternalName(service fields.Map) bool {
	return fields.String(service, "spec", "type") == string(corev1.ServiceTypeExternalName)
}

// SharedField is one that Kubernetes gives to a controller in the cluster as well as to the object's owner.
type SharedField struct {
	Path []string
	// Default is what an absent value means. It is nil for a list, to which each adds its own items.
	// Any other field has the value of whoever changed it last.
	Default any
}

var (
	// A queue admits a Job by resuming it.
	suspend = SharedField{Path: inSpec("suspend"), Default: false}
	// A registry's controller adds its Secret to every ServiceAccount.
	pullSecrets = SharedField{Path: []string{"imagePullSecrets"}}
)

// In returns the field's value in obj.
func (f SharedField) In(obj fields.Map) any {
	if value := fields.Get(obj, f.Path...); value != nil {
		return value
	}
	return f.Default
}
