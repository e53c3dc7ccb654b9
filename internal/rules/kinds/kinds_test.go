package kinds

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func kind(resource string) Kind {
	return For(schema.ParseGroupResource(resource), "builds.example.com")
}

func TestDefaults(t *testing.T) {
	for _, name := range Defaults() {
		if resource, err := Parse(name); err != nil || !BuiltIn(resource) {
			t.Errorf("%s is not built in: %v", name, err)
		}
		if want := name == "pods" || name == "jobs.batch"; (kind(name).Run != nil) != want {
			t.Errorf("%s: run should be %v", name, want)
		}
		if want := name == "persistentvolumeclaims" || name == "statefulsets.apps"; kind(name).Precious != want {
			t.Errorf("%s: precious should be %v", name, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for name, want := range map[string]string{
		"": "plural.group", "Deployment": "plural.group", "apps/deployments": "plural.group",
		"namespaces": "namespaceSelector", "events": "cannot be synced", "synctargets.wsync.dev": "cannot be synced",
	} {
		if _, err := Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestWhatEachSideMakesForItself(t *testing.T) {
	for _, tt := range []struct {
		resource, namespace, name string
		want                      bool
	}{
		{"serviceaccounts", "shop", "default", true},
		{"serviceaccounts", "default", "builder", false},
		{"configmaps", "shop", "kube-root-ca.crt", true},
		{"configmaps", "shop", "default", false},
		{"services", "default", "kubernetes", true},
		{"services", "shop", "kubernetes", false},
	} {
		if kind(tt.resource).Local(tt.namespace, tt.name) != tt.want {
			t.Errorf("wrong answer for %+v", tt)
		}
	}
}

func TestReferences(t *testing.T) {
	for resource, tt := range map[string]struct{ spec, want string }{
		"jobs.batch": {`{template: {spec: {serviceAccount: a, imagePullSecrets: [{name: b}],
			volumes: [{secret: {secretName: c}}, {persistentVolumeClaim: {claimName: d}}, {projected: {sources: [{configMap: {name: e}}]}}],
			initContainers: [{envFrom: [{configMapRef: {name: f}}]}], containers: [{env: [{valueFrom: {secretKeyRef: {name: g}}}]}]}}}`,
			"configmaps/e configmaps/f persistentvolumeclaims/d secrets/b secrets/c secrets/g serviceaccounts/a"},
		"pipelineruns.tekton.dev": {`{pipelineRef: {name: a}, workspaces: [{configMap: {name: b}}]}`, "configmaps/b pipelines.tekton.dev/a"},
		"pipelines.tekton.dev":    {`{tasks: [{taskRef: {name: a}}]}`, "tasks.tekton.dev/a"},
		"workflows.argoproj.io":   {`{workflowTemplateRef: {name: a}}`, "workflowtemplates.argoproj.io/a"},
		"pods":                    {`not an object`, ""},
	} {
		var got []string
		for _, ref := range kind(resource).References(parse(t, "{spec: "+tt.spec+"}").Object) {
			got = append(got, ref.Resource.String()+"/"+ref.Name)
		}
		if slices.Sort(got); strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %v, want %s", resource, got, tt.want)
		}
	}
}

func TestStatefulSetTakesTheClaimsOfItsReplicas(t *testing.T) {
	set := parse(t, `{metadata: {name: db}, spec: {replicas: 2, ordinals: {start: 1}, volumeClaimTemplates: [{metadata: {name: data}}]}}`)
	for name, want := range map[string]bool{
		"data-db-1": true, "data-db-2": true,
		"data-db-0": false, "data-db-3": false, "data-db-01": false, "data-db-2-1": false, "logs-db-1": false, "1": false,
	} {
		if got := kind("statefulsets.apps").ReplicaClaims.Takes(set.Object, name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestHandWrittenRevisionCarriesNoTemplate(t *testing.T) {
	for data, refused := range map[string]bool{"{spec: {template: {}}}": true, "{Spec: {}}": true, "{settings: kept}": false} {
		original := parse(t, "data: "+data)
		if err := kind("controllerrevisions.apps").Prepare(original.Object, original); (err != nil) != refused {
			t.Errorf("%s: got %v", data, err)
		}
	}
}
