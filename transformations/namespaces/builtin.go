package namespaces

var (
	subjects = places{Names: []string{"subjects.namespace"}, Users: []string{"subjects.name"}}
	webhooks = places{Names: []string{"webhooks.clientConfig.service.namespace"}, Selectors: []string{"webhooks.namespaceSelector"}}
	policies = places{Selectors: []string{"spec.matchConstraints.namespaceSelector"}}
	bindings = places{Names: []string{"spec.paramRef.namespace"}, Selectors: []string{"spec.matchResources.namespaceSelector"}}
)

// builtIn has the places in Kubernetes' own kinds. Pod affinity and a claim's data source
// are left to the plugin confine, and a NetworkPolicy's peers to networkpolicies.
var builtIn = map[string]places{
	"endpoints":                        {Names: []string{"subsets.addresses.targetRef.namespace", "subsets.notReadyAddresses.targetRef.namespace"}, informative: true},
	"endpointslices.discovery.k8s.io":  {Names: []string{"endpoints.targetRef.namespace"}, informative: true},
	"persistentvolumes":                volumeAt("spec"),
	"volumeattachments.storage.k8s.io": volumeAt("spec.source.inlineVolumeSpec"),
	"storageclasses.storage.k8s.io": {Names: []string{
		"parameters[csi.storage.k8s.io/provisioner-secret-namespace]",
		"parameters[csi.storage.k8s.io/controller-publish-secret-namespace]", "parameters[csi.storage.k8s.io/controller-expand-secret-namespace]",
		"parameters[csi.storage.k8s.io/node-stage-secret-namespace]", "parameters[csi.storage.k8s.io/node-publish-secret-namespace]",
		"parameters[csi.storage.k8s.io/node-expand-secret-namespace]",
	}},

	"ingressclasses.networking.k8s.io": {Names: []string{"spec.parameters.namespace"}},
	"ipaddresses.networking.k8s.io":    {Names: []string{"spec.parentRef.namespace"}},

	"rolebindings.rbac.authorization.k8s.io":        subjects,
	"clusterrolebindings.rbac.authorization.k8s.io": subjects,
	"flowschemas.flowcontrol.apiserver.k8s.io": {
		Names: []string{"spec.rules.subjects.serviceAccount.namespace", "spec.rules.resourceRules.namespaces"},
		Users: []string{"spec.rules.subjects.user.name", "spec.rules.subjects.group.name"},
	},

	"mutatingwebhookconfigurations.admissionregistration.k8s.io":     webhooks,
	"validatingwebhookconfigurations.admissionregistration.k8s.io":   webhooks,
	"mutatingadmissionpolicies.admissionregistration.k8s.io":         policies,
	"validatingadmissionpolicies.admissionregistration.k8s.io":       policies,
	"mutatingadmissionpolicybindings.admissionregistration.k8s.io":   bindings,
	"validatingadmissionpolicybindings.admissionregistration.k8s.io": bindings,
	"customresourcedefinitions.apiextensions.k8s.io":                 {Names: []string{"spec.conversion.webhook.clientConfig.service.namespace"}},
	"apiservices.apiregistration.k8s.io":                             {Names: []string{"spec.service.namespace"}},
}

// volumeAt returns the places in a PersistentVolume's spec.
func volumeAt(spec string) (at places) {
	for _, field := range []string{
		"claimRef.namespace", "*.secretRef.namespace", "azureFile.secretNamespace", "glusterfs.endpointsNamespace",
		"csi.controllerPublishSecretRef.namespace", "csi.controllerExpandSecretRef.namespace",
		"csi.nodeStageSecretRef.namespace", "csi.nodePublishSecretRef.namespace", "csi.nodeExpandSecretRef.namespace",
	} {
		at.Names = append(at.Names, spec+"."+field)
	}
	return at
}
