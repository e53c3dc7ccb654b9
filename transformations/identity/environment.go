package identity

import (
	"cmp"
	"net"
	"net/url"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

const (
	namespaceField = "metadata.namespace"
	clusterRootCA  = "kube-root-ca.crt"
)

type variable struct{ name, value string }

// addressVariables overrides all that a kubelet sets for the kubernetes Service.
func addressVariables(address *url.URL) []variable {
	host, port := address.Hostname(), cmp.Or(address.Port(), "443")
	link := "tcp://" + net.JoinHostPort(host, port)
	return []variable{
		{"KUBERNETES_SERVICE_HOST", host},
		{"KUBERNETES_SERVICE_PORT", port},
		{"KUBERNETES_SERVICE_PORT_HTTPS", port},
		{"KUBERNETES_PORT", link},
		{"KUBERNETES_PORT_443_TCP", link},
		{"KUBERNETES_PORT_443_TCP_ADDR", host},
		{"KUBERNETES_PORT_443_TCP_PORT", port},
		{"KUBERNETES_PORT_443_TCP_PROTO", "tcp"},
	}
}

// setVariables puts ours first, so that the tenant's can refer to them as $(NAME).
func setVariables(container fields.Map, variables []variable) {
	fields.DeleteItems(container, "env", func(entry fields.Map) bool {
		return slices.ContainsFunc(variables, func(v variable) bool { return v.name == fields.String(entry, "name") })
	})
	var env []any
	for _, v := range variables {
		env = append(env, fields.Map{"name": v.name, "value": v.value})
	}
	container["env"] = append(env, fields.List(container, "env")...)
}

// translateNamespace makes the downward API give the workspace's name for the
// namespace. A volume cannot hold a literal, so it reads an annotation.
func translateNamespace(pod fields.Map, containers []fields.Map, namespace string) {
	spec := fields.Object(pod, "spec")
	for _, container := range containers {
		for _, entry := range fields.Objects(container, "env") {
			if fields.String(entry, "valueFrom", "fieldRef", "fieldPath") == namespaceField {
				delete(entry, "valueFrom")
				entry["value"] = namespace
			}
		}
	}
	for _, ref := range slices.Concat(
		fields.All(spec, "volumes", "downwardAPI", "items", "fieldRef"),
		fields.All(spec, "volumes", "projected", "sources", "downwardAPI", "items", "fieldRef"),
	) {
		if fields.String(ref, "fieldPath") == namespaceField {
			ref["fieldPath"] = "metadata.annotations['" + marks.Namespace + "']"
			fields.Set(pod, namespace, "metadata", "annotations", marks.Namespace)
		}
	}
}

// redirectRootCA points references to the cluster's CA at the workspace's.
func redirectRootCA(spec fields.Map) {
	fields.Walk(spec, func(m fields.Map) {
		for _, field := range []string{"configMap", "configMapRef", "configMapKeyRef"} {
			if ref := fields.Object(m, field); fields.String(ref, "name") == clusterRootCA {
				ref["name"] = naming.RootCA
			}
		}
	})
}
