package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	firstDefaults = []string{
		"configmaps", "secrets", "serviceaccounts", "services", "persistentvolumeclaims", "pods",
		"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps",
		"jobs.batch", "cronjobs.batch", "ingresses.networking.k8s.io",
		"horizontalpodautoscalers.autoscaling", "poddisruptionbudgets.policy",
	}
	laterDefaults = []string{
		"endpoints", "endpointslices.discovery.k8s.io", "networkpolicies.networking.k8s.io", "controllerrevisions.apps",
		"replicationcontrollers", "podtemplates", "resourcequotas", "limitranges",
	}
)

// Defaults lists the resources that a binding syncs unless it says otherwise.
func Defaults() []string { return slices.Concat(firstDefaults, laterDefaults) }

// LaterDefaults lists those that the first release did not have, and for which its `wsync bind` gave no rights.
func LaterDefaults() []string { return slices.Clone(laterDefaults) }

// HasOnlyFirstDefaults reports whether a list has all of the first release's defaults, and none of the later ones.
func HasOnlyFirstDefaults(names []string) bool {
	listed := func(name string) bool { return slices.Contains(names, name) }
	return !slices.ContainsFunc(laterDefaults, listed) && !slices.ContainsFunc(firstDefaults, func(name string) bool { return !listed(name) })
}

// usefulUnsynced are the defaults whose objects serve a purpose in the workspace alone.
var usefulUnsynced = []string{"configmaps", "secrets", "serviceaccounts", "controllerrevisions.apps", "podtemplates"}

// Unlisted returns the defaults that are not among listed, and whose objects do nothing unless they are synced.
func Unlisted(listed []string) (resources []schema.GroupResource) {
	for _, name := range Defaults() {
		if !slices.Contains(listed, name) && !slices.Contains(usefulUnsynced, name) {
			resources = append(resources, schema.ParseGroupResource(name))
		}
	}
	return resources
}
