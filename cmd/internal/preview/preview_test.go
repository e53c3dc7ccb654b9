package preview

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
)

const (
	binding = `apiVersion: wsync.dev/v1alpha1
kind: WorkspaceBinding
metadata: {name: team}
spec:
  kubeconfigSecretRef: {namespace: admin, name: team}
`
	pod   = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}"
	token = "eyJhbGciOiJub25lIn0.bWFkZS11cC1jbGFpbXM.c2lnbmF0dXJl"
)

// run returns all that a user would see.
func run(t *testing.T, bindingFile string, objects ...string) string {
	t.Helper()
	request := Request{BindingFile: "b"}
	var err error
	if request.BindingDocuments, err = manifests.Parse("b", []byte(bindingFile)); err != nil {
		t.Fatal(err)
	}
	if request.Objects, err = manifests.Parse("f", []byte(strings.Join(objects, "\n---\n"))); err != nil {
		t.Fatal(err)
	}
	result, err := Render(t.Context(), request)
	if err != nil {
		return err.Error()
	}
	copies, _ := yaml.Marshal(result.Copies)
	return fmt.Sprintf("%s%s\n%v", copies, strings.Join(result.Notes, "\n"), result.Refusals)
}

func TestBadBindings(t *testing.T) {
	for text, want := range map[string]string{
		binding + "  transformation: []":                                                         `b:6: unknown field "spec.transformation"`,
		binding + "  namespaceNaming: same":                                                      "b:6: spec.namespaceNaming: Unsupported value",
		binding + "  variables: {port: 80}":                                                      "b:6: spec.variables.port: must be text",
		binding + "  variablesFrom: [{}]":                                                        "b:6: spec.variablesFrom[0]: Invalid value",
		binding + "  runs:\n  - a.b":                                                             "b:7: spec.runs[0]",
		binding + "  transformations:\n  - name: identity\n  - name: identity":                   "b:8: spec.transformations[1]: Duplicate",
		binding + "  transformations:\n  - name: identity\n    config:\n      tokenSecond: 1":    "b:9: spec.transformations[identity].config",
		binding + "  transformations:\n  - name: identity\n    config:\n      tokenSeconds: 1":   "b:9: spec.transformations[identity].config",
		strings.Replace(binding, "{name: team}", "{name: Team}", 1):                              "b:3: the name must be a DNS label",
		strings.Replace(binding, "v1alpha1", "v1", 1):                                            "b:1: must have apiVersion wsync.dev/v1alpha1",
		binding + "  transformations:\n  - name: identity\n    config:\n      tokenSeconds: '1'": "b:9: spec.transformations[identity].config.tokenSeconds: must be a whole number",
		binding + "---\n" + binding:                                                              "b:7: a second WorkspaceBinding",
		pod:                                                                                      "there is no WorkspaceBinding in b",
	} {
		if got := run(t, text, pod); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestRender(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(token))
	const usesVariables = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {wsync.dev/variables: "true"}}, data: {key: "${a}-${b}"}}`
	const variablesFrom = "  variablesFrom: [{configMapRef: {namespace: admin, name: facts}}]"
	for name, test := range map[string]struct {
		more           string
		objects        []string
		want, unwanted string
	}{
		"an account is assumed": {objects: []string{pod}, want: "secretName: wsync-token-default", unwanted: "refused"},
		"an account is read": {
			objects: []string{pod, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}"},
			want:    "each side makes this object for itself", unwanted: "wsync-token-",
		},
		"the URL is the status's": {more: "status: {workspace: 'https://w.example', newer: 1}", objects: []string{pod}, want: "value: w.example", unwanted: "stands in"},
		"a node port is requested": {
			objects: []string{"{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: 10.0.0.9, ports: [{port: 80, nodePort: 30080}]}}"},
			want:    "nodePort: 30080", unwanted: "10.0.0.9",
		},
		"an unlisted resource": {objects: []string{"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: l}}"}, want: "f:1: Lease l: not synced: leases.coordination.k8s.io is not among", unwanted: "kind:"},
		"a system namespace":   {objects: []string{"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: kube-system}}"}, want: "system namespace", unwanted: "kind:"},
		"an unselected namespace": {
			objects: []string{pod, "{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
				"{apiVersion: wsync.dev/v1alpha1, kind: SyncTarget, metadata: {name: default}, spec: {namespaceSelector: {matchLabels: {a: b}}}}"},
			want: "does not match the namespaceSelector", unwanted: "kind:",
		},
		"a misspelt kind": {objects: []string{strings.Replace(pod, "Pod", "pod", 1)}, want: "f:1: Kubernetes has no kind pod in v1", unwanted: "kind:"},
		"a bad name":      {objects: []string{strings.Replace(pod, "name: p", "name: My Pod", 1)}, want: `"My Pod" is not a valid name`, unwanted: "kind:"},
		"a refusal":       {objects: []string{pod, "{apiVersion: v1, kind: ConfigMap, metadata: {name: wsync-root-ca.crt}}"}, want: "f:3: ConfigMap wsync-root-ca.crt is refused", unwanted: "null\n"},
		"a token Secret": {
			objects: []string{"{apiVersion: v1, kind: Secret, metadata: {name: s}, type: kubernetes.io/service-account-token, data: {token: b3BhcXVl}}"},
			want:    "token: (hidden)", unwanted: "b3BhcXVl",
		},
		"a token in a Secret": {objects: []string{"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {t: " + token + "}}"}, want: "t: (hidden)", unwanted: encoded},
		"a token elsewhere":   {objects: []string{"{apiVersion: v1, kind: ConfigMap, metadata: {name: s}, data: {t: Bearer " + token + "}}"}, want: "Bearer (hidden)", unwanted: token},
		"variables": {
			more: variablesFrom,
			objects: []string{usesVariables, "{apiVersion: v1, kind: ConfigMap, metadata: {name: facts, namespace: admin}, data: {a: one}}",
				"{apiVersion: wsync.dev/v1alpha1, kind: SyncTarget, metadata: {name: default}, spec: {variables: {b: two}}}"},
			want: "key: one-two", unwanted: "name: facts",
		},
		"a missing source": {more: variablesFrom, objects: []string{usesVariables}, want: "add it to the inputs", unwanted: "kind:"},
		"a CRD": {
			more: "  resources: [geese.example.com]",
			objects: []string{"{apiVersion: example.com/v1, kind: Goose, metadata: {name: g}, spec: {containers: [{name: c}]}}",
				`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: geese.example.com}, spec: {
  group: example.com, scope: Cluster, names: {kind: Goose, plural: geese}}}`},
			want: "geese.example.com/g", unwanted: "namespace:",
		},
	} {
		if got := run(t, binding+test.more, test.objects...); !strings.Contains(got, test.want) || strings.Contains(got, test.unwanted) {
			t.Errorf("%s: want %q and no %q in:\n%s", name, test.want, test.unwanted, got)
		}
	}
}
