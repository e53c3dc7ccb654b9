package kinds

// Defaults lists the resources that a binding syncs unless it says otherwise.
func Defaults() []string {
	return []string{
		"configmaps", "secrets", "serviceaccounts", "services", "persistentvolumeclaims", "pods",
		"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps",
		"jobs.batch", "cronjobs.batch", "ingresses.networking.k8s.io",
		"horizontalpodautoscalers.autoscaling", "poddisruptionbudgets.policy",
	}
}
