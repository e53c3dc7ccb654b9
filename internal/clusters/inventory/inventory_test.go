package inventory

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestWhoseAnObjectIs(t *testing.T) {
	const (
		label     = "labels: {wsync.dev/binding: b}"
		own       = label + ", annotations: {wsync.dev/namespace: ns}"
		inherited = label + ", annotations: {wsync.dev/namespace: ns, wsync.dev/original: deployments.apps/web}"
	)
	for _, c := range []struct{ what, resource, metadata, want string }{
		{"a copy", "deployments.apps", "name: web, " + inherited, "copy"},
		{"a copy's duplicate", "deployments.apps", "name: debug, " + inherited, "foreign"},
		{"what a copy has orphaned", "replicasets.apps", "name: web-1, " + inherited, ""},
		{"what goes with its owner", "pods", "name: p, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r}]", ""},
		{"what has an owner outside", "pods", "name: p, ownerReferences: [{apiVersion: v1, kind: Node, name: n1}]", "foreign"},
		{"a token", "secrets", "name: wsync-token-x, " + own, ""},
		{"a template", "resourcequotas", "name: quota, " + own, ""},
		{"the agent's grant", "rolebindings.rbac.authorization.k8s.io", "name: wsync-inventory, " + label, ""},
		{"a Service's addresses", "endpoints", "name: web, " + label, ""},
		{"what Kubernetes puts everywhere", "serviceaccounts", "name: default", ""},
		{"a StatefulSet's claim", "persistentvolumeclaims", "name: data, labels: {wsync.dev/binding: b, wsync.dev/claim-of: b}", "claim"},
		{"an operator's claim", "persistentvolumeclaims", "name: data, " + label, "foreign"},
		{"one with the annotations too", "persistentvolumeclaims", "name: data, " + inherited, "foreign"},
		{"an operator's Secret", "secrets", "name: password, " + inherited, "foreign"},
		{"an admin's", "configmaps", "name: notes", "foreign"},
	} {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("metadata: {"+c.metadata+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		var contents Contents
		contents.add(obj, schema.ParseGroupResource(c.resource), "b", map[schema.GroupKind]bool{{Group: "apps", Kind: "ReplicaSet"}: true})
		got := ""
		for name, list := range map[string][]string{"copy": contents.Copies, "claim": contents.Claims, "foreign": contents.Foreign} {
			if len(list) > 0 {
				got += name
			}
		}
		if got != c.want {
			t.Errorf("%s counts as %q, want %q", c.what, got, c.want)
		}
	}
}
