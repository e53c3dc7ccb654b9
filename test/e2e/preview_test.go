package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/test/testbed/audit"
)

const previewedSpec = `variables: {region: eu-west}, transformations: [
  {name: scheduling, config: {nodeSelector: {pool: tenants}, tolerations: [{key: tenants, operator: Exists}]}},
  {name: images, config: {pullSecrets: [mirror]}},
  {name: metadata, config: {labels: {set: {billing: team}}}}]`

func TestRenderMatchesTheAgent(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: previewedSpec})
	writes := tn.watchWrites()
	tn.w.apply(deployment("web"), job("once", "hold"), cronJob("yearly"), service("web", "ports: [{port: 80}]"),
		withMeta(configMap("facts", "${region}"), `annotations: {wsync.dev/variables: "true"}`))
	binding := writeFile(t, tn.c.kubectl("get", "workspacebinding", tn.name, "-o", "yaml"))

	for r, name := range map[resource]string{deployments: "web", jobs: "once", cronJobs: "yearly", services: "web", configMaps: "facts"} {
		tn.c.await(r, name, is(".metadata.labels.billing", "team"))
		original, err := tn.w.get(r, name).MarshalJSON()
		check(t, err)
		result := wsync(t, string(original), "render", "-f", "-", "--binding", binding)
		check(t, result.Err())
		var rendered, applied map[string]any
		check(t, yaml.Unmarshal([]byte(result.Stdout), &rendered))

		var made audit.Events
		eventually(t, func(context.Context) error {
			if made = writes().Where(audit.Event.Created, on(r, name)); len(made) == 0 {
				return errors.New("the audit log has no creation of " + name)
			}
			return nil
		})
		check(t, json.Unmarshal(made[0].Request, &applied))
		unstructured.RemoveNestedField(applied, "metadata", "resourceVersion")
		unstructured.RemoveNestedField(applied, "metadata", "annotations", "wsync.dev/hashes")
		unstructured.RemoveNestedField(applied, "metadata", "annotations", "wsync.dev/applied")
		if !reflect.DeepEqual(rendered, applied) {
			want, _ := yaml.Marshal(applied)
			t.Errorf("render printed:\n%s\nbut the agent applied:\n%s", result.Stdout, want)
		}
	}
}

// explained runs explain, which must print no token.
func (tn *tenant) explained(object string, args ...string) string {
	tn.t.Helper()
	result := wsync(tn.t, "", append([]string{"explain", object, "-n", tn.name, "--kubeconfig", tn.c.Kubeconfig}, args...)...)
	check(tn.t, result.Err())
	out := result.Stdout + result.Stderr
	if strings.Contains(out, "eyJhbGciOi") {
		tn.t.Fatalf("explain printed a token for %s", object)
	}
	return out
}

func TestExplain(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: previewedSpec})
	const password = "correct-horse"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	tn.w.apply(deployment("web"),
		withMeta(deployment("greedy"), "annotations: {wsync.dev/identity: cluster}"),
		"{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {hint: "+password+"}}, data: {password: "+encoded+"}}")

	// Where the copy is, and what changed it.
	tn.c.await(deployments, "web")
	for _, kind := range []string{"deploy", "Deployment", "deployments.apps"} {
		contains(t, tn.explained(kind+"/web"), "Copy:     deployments.apps "+tn.c.namespace+"/web", "State:    synced",
			"+++ after identity", "+++ after scheduling", "+        pool: tenants", "Plugin confine changed nothing")
	}
	contains(t, tn.explained("deploy/web", "--from-kubeconfig", tn.w.Kubeconfig), "State:    synced")

	tn.c.await(secrets, "login")
	out := tn.explained("secret/login")
	contains(t, out, "+++ after metadata", "hint: (hidden)")
	if strings.Contains(out, password) || strings.Contains(out, encoded) {
		t.Errorf("explain printed a Secret's value:\n%s", out)
	}

	// Why there is no copy.
	tn.w.awaitWarning("greedy", "Refused", "allowCluster")
	contains(t, tn.explained("deploy/greedy"), "Copy:     none", "not synced", "Refused: plugin identity", "allowCluster")
	contains(t, tn.explained("lease/any"), "leases.coordination.k8s.io is not among the binding's resources")
	other := tn.w.in(scopedName(t))
	tn.w.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + other.namespace + "}}")
	other.apply(configMap("aside", "1"))
	contains(t, tn.explained("cm/aside", "-n", other.namespace, "--binding", tn.name), "does not match the namespaceSelector")

	// Only the agent's report can tell of this one.
	tn.c.apply(configMap("taken", "the admin's"))
	tn.w.apply(configMap("taken", "the tenant's"))
	tn.w.awaitWarning("taken", "NameTaken", "")
	contains(t, tn.explained("cm/taken"), "NameTaken: ")

	missing := wsync(t, "", "explain", "cm/nothing", "-n", tn.name, "--kubeconfig", tn.c.Kubeconfig)
	if missing.ExitCode != 1 {
		t.Errorf("exit code %d for an object that does not exist", missing.ExitCode)
	}
	contains(t, missing.Stderr, "is not in the workspace")

	tn.configure("transformations: [{name: scheduling, config: {nodeSelectr: {}}}]")
	contains(t, tn.explained("deploy/web"), "the binding is not ready", "nodeSelectr")
}
