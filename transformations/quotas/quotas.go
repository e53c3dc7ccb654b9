// Package quotas keeps a tenant's ResourceQuota from counting what the agent and the
// cluster's admin need in the namespace.
package quotas

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

var resource = schema.GroupResource{Resource: "resourcequotas"}

// uncounted are the kinds of the pods' tokens and CA, and those that an admin may add to the
// templates at any time. The workspace counts the tenant's own.
var uncounted = []string{
	"secrets", "configmaps", "serviceaccounts", "resourcequotas", "limitranges", "networkpolicies.networking.k8s.io",
	"roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io",
}

// Plugin returns the plugin, which is on by default.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "quotas", Default: true, New: build}
}

func build(settings transformations.Settings) (transformations.Transformer, error) {
	dropped := slices.Clone(uncounted)
	for _, template := range settings.Templates {
		plural, _ := meta.UnsafeGuessKindToResource(template.GroupVersionKind())
		dropped = append(dropped, plural.GroupResource().String())
	}
	return transformations.TransformerFunc(func(obj *transformations.Object) error {
		if obj.Resource != resource {
			return nil
		}
		hard := fields.Object(obj.Object, "spec", "hard")
		for _, key := range slices.Sorted(maps.Keys(hard)) {
			counted, isCount := strings.CutPrefix(key, "count/")
			if !slices.Contains(dropped, counted) {
				continue
			}
			if delete(hard, key); !isCount && !slices.Contains(uncounted, counted) {
				obj.Warn("its limit on %s does not hold in the cluster, where the binding keeps objects of that kind; the workspace enforces count/%[1]s", key)
			}
		}
		if len(hard) == 0 {
			fields.Remove(obj.Object, "spec", "hard")
		}
		return nil
	}), settings.Decode(&struct{}{})
}
