package kinds

import (
	"maps"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// SchemaPaths finds the pod templates in one version of a CRD: objects below the
// top whose spec is a pod's.
func SchemaPaths(crd fields.Map, version string) []string {
	var paths []string
	var search func(schema fields.Map, path []string)
	search = func(schema fields.Map, path []string) {
		if items := fields.Object(schema, "items"); items != nil {
			schema = items
		}
		if len(path) > 0 && isPodSpec(fields.Object(schema, "properties", "spec")) {
			paths = append(paths, strings.Join(path, "."))
			return
		}
		if values := fields.Object(schema, "additionalProperties"); values != nil {
			search(values, append(slices.Clone(path), "*"))
		}
		for _, name := range slices.Sorted(maps.Keys(fields.Object(schema, "properties"))) {
			if len(path) > 0 || name != "status" {
				search(fields.Object(schema, "properties", name), append(slices.Clone(path), name))
			}
		}
	}
	search(fields.Object(fields.Find(crd, "name", version, "spec", "versions"), "schema", "openAPIV3Schema"), nil)
	return paths
}

// isPodSpec reports whether a schema has containers, and room for what plugins add.
// The pods of a kind that takes less are left to the webhook.
func isPodSpec(schema fields.Map) bool {
	holds := func(schema fields.Map, names ...string) bool {
		return fields.Bool(schema, "x-kubernetes-preserve-unknown-fields") ||
			!slices.ContainsFunc(names, func(name string) bool { return fields.Object(schema, "properties", name) == nil })
	}
	container := fields.Object(schema, "properties", "containers", "items")
	return fields.Object(container, "properties", "image") != nil && holds(container, "env", "volumeMounts") &&
		holds(schema, "volumes", "automountServiceAccountToken", "runtimeClassName", "tolerations", "nodeSelector", "dnsPolicy", "dnsConfig")
}

// ScalePath returns the field that the scale subresource of one version of a CRD names, or nil.
func ScalePath(crd fields.Map, version string) []string {
	path := fields.String(fields.Find(crd, "name", version, "spec", "versions"), "subresources", "scale", "specReplicasPath")
	if path == "" {
		return nil
	}
	return strings.Split(strings.TrimPrefix(path, "."), ".")
}
