package confine

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/transformations"
)

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// transform returns the result as JSON, or the error's text.
func transform(t *testing.T, config, resource, object string) string {
	t.Helper()
	return transformOver(t, config, resource, object, "")
}

// transformOver is for an object whose copy is in the cluster, unless applied is empty.
func transformOver(t *testing.T, config, resource, object, applied string) string {
	t.Helper()
	plugin, err := Plugin().New(transformations.Settings{Binding: "team", Config: toJSON(t, config)})
	if err != nil {
		return "error: " + err.Error()
	}
	obj := &transformations.Object{Unstructured: &unstructured.Unstructured{}, Resource: schema.ParseGroupResource(resource), WorkspaceNamespace: "shop"}
	if err := json.Unmarshal(toJSON(t, object), &obj.Object); err != nil {
		t.Fatal(err)
	}
	if applied != "" {
		obj.Applied = &unstructured.Unstructured{}
		if err := json.Unmarshal(toJSON(t, applied), &obj.Applied.Object); err != nil {
			t.Fatal(err)
		}
	}
	obj.SetNamespace("team-shop-x")
	if err := plugin.Transform(obj); err != nil {
		return "error: " + err.Error()
	}
	encoded, _ := json.Marshal(obj.Object)
	return string(encoded)
}

func affinity(term string) string {
	return "spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {" + term + "}}]}}}"
}

func TestRefusedUnlessAllowed(t *testing.T) {
	const hosts = `ingressHosts: ["*.a.example.com", a.example.com]`
	for _, c := range []struct{ resource, object, strict, allowing string }{
		{"pods", "spec: {volumes: [{name: v, nfs: {server: s}}]}", "", "allowVolumeTypes: [nfs]"},
		{"cronjobs.batch", "spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: v, iscsi: {}}]}}}}}", "allowVolumeTypes: [nfs]", "allowVolumeTypes: [iscsi]"},
		{"pods", "spec: {volumes: [{name: v, projected: {sources: [{podCertificate: {}}]}}]}", "", "allowVolumeTypes: [podCertificate]"},
		{"pods", "spec: {volumes: [{name: v, csi: {driver: d}}]}", "allowCSIDrivers: [other]", "allowCSIDrivers: [d]"},
		{"pods", "spec: {volumes: [{name: v, csi: {driver: d}, nfs: {}}]}", "allowCSIDrivers: [d]", "allowVolumeTypes: [csi, nfs]"},
		{"serviceaccounts", "metadata: {annotations: {eks.amazonaws.com/role-arn: role/a-1}}", "allowCloudRoles: [role/a]", `allowCloudRoles: ["role/a-*"]`},
		{"deployments.apps", "spec: {template: {metadata: {annotations: {iam.amazonaws.com/role: r}}}}", "", "allowCloudRoles: [r]"},
		{"persistentvolumeclaims", "spec: {volumeName: theirs}", "", "allowNamedVolumes: true"},
		{"persistentvolumeclaims", "spec: {dataSourceRef: {namespace: theirs}}", "", "allowNamedVolumes: true"},
		{"statefulsets.apps", "spec: {volumeClaimTemplates: [{spec: {selector: {matchLabels: {a: b}}}}]}", "", "allowNamedVolumes: true"},
		{"pipelineruns.tekton.dev", "spec: {workspaces: [{volumeClaimTemplate: {spec: {volumeName: theirs}}}]}", "", "allowNamedVolumes: true"},
		{"workflows.argoproj.io", "spec: {volumeClaimTemplates: [{spec: {volumeName: theirs}}]}", "", "allowNamedVolumes: true"},
		{"cronworkflows.argoproj.io", "spec: {workflowSpec: {volumeClaimTemplates: [{spec: {volumeName: theirs}}]}}", "", "allowNamedVolumes: true"},
		{"pods", "spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {volumeName: theirs}}}}]}", "", "allowNamedVolumes: true"},
		{"poddisruptionbudgets.policy", "spec: {maxUnavailable: 0}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {maxUnavailable: 0%}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {maxUnavailable: '00%'}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {minAvailable: 100%}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {minAvailable: 99%}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {minAvailable: 1}", "allowBlockingBudgets: false", ""},
		{"poddisruptionbudgets.policy", "spec: {selector: {}}", "allowBlockingBudgets: false", ""},
		{"services", "spec: {externalIPs: [192.0.2.1]}", "", "allowExternalIPs: true"},
		{"pods", "spec: {priorityClassName: system-node-critical}", "", "allowSystemPriority: true"},
		{"pods", affinity("namespaces: [kube-system]"), "", "allowCrossNamespaceAffinity: true"},
		{"pods", affinity(`namespaceSelector: {matchLabels: {a: ""}}`), "", "allowCrossNamespaceAffinity: true"},
		{"pods", affinity("namespaceSelector: {matchLabels: {wsync.dev/binding: other}}"), "", "allowCrossNamespaceAffinity: true"},
		{"ingresses.networking.k8s.io", "spec: {rules: [{host: x.y.a.example.com}, {host: a.example.com}]}", "ingressHosts: []", hosts},
		{"ingresses.networking.k8s.io", "spec: {rules: [{host: xa.example.com}]}", hosts, "ingressHosts: [xa.example.com]"},
		{"ingresses.networking.k8s.io", `spec: {tls: [{hosts: ["*.example.com"]}]}`, hosts, `ingressHosts: ["*.example.com"]`},
		{"ingresses.networking.k8s.io", "spec: {rules: [{http: {}}]}", hosts, ""},
		{"ingresses.networking.k8s.io", "spec: {defaultBackend: {}}", hosts, ""},
	} {
		if got := transform(t, c.strict, c.resource, c.object); !strings.Contains(got, "which the binding does not allow") {
			t.Errorf("%s with {%s} should be refused, got %s", c.object, c.strict, got)
		}
		if got := transform(t, c.allowing, c.resource, c.object); strings.HasPrefix(got, "error") {
			t.Errorf("%s with {%s} should pass, got %s", c.object, c.allowing, got)
		}
	}
}

func TestResults(t *testing.T) {
	for _, c := range []struct{ config, object, want string }{
		{"", affinity("namespaces: [shop]"), `"namespaces":["team-shop-x"]`},
		{"", affinity("namespaceSelector: {}"), `"namespaceSelector":{"matchLabels":{"wsync.dev/binding":"team"}}`},
		{"", "spec: {volumes: [{name: v, emptyDir: {}, nfs: null}]}", `"emptyDir":{}`},
		{"allowNfs: true", "", `error: unknown field "allowNfs"`},
		{`ingressHosts: ["*example.com"]`, "", "error: ingressHosts[0]"},
	} {
		if got := transform(t, c.config, "pods", c.object); !strings.Contains(got, c.want) {
			t.Errorf("%s with {%s}: want %s in %s", c.object, c.config, c.want, got)
		}
	}
}

func TestBudgetsThatAllowAnEvictionPass(t *testing.T) {
	for _, spec := range []string{"maxUnavailable: 1", "maxUnavailable: 1%", "minAvailable: 0", "minAvailable: 0%"} {
		if got := transform(t, "allowBlockingBudgets: false", "poddisruptionbudgets.policy", "spec: {"+spec+"}"); strings.HasPrefix(got, "error") {
			t.Errorf("%s: %s", spec, got)
		}
	}
}

func TestClaimTemplatesPickNoNodeThatTheCopyDoesNot(t *testing.T) {
	for resource, shape := range map[string]string{
		"statefulsets.apps":       "spec: {volumeClaimTemplates: [%s]}",
		"deployments.apps":        "spec: {template: {spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: %s}}]}}}",
		"pods":                    "spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: %s}}]}",
		"pipelineruns.tekton.dev": "spec: {workspaces: [{volumeClaimTemplate: %s}]}",
	} {
		on := func(node string) string {
			return fmt.Sprintf(shape, "{metadata: {annotations: {note: kept, volume.kubernetes.io/selected-node: "+node+"}}}")
		}
		plain := fmt.Sprintf(shape, "{metadata: {annotations: {note: kept}}}")
		for applied, want := range map[string]string{"": plain, plain: plain, on("other"): plain, on("control-plane"): on("control-plane")} {
			got := transformOver(t, "allowNamedVolumes: true", resource, on("control-plane"), applied)
			if want := toJSON(t, "metadata: {namespace: team-shop-x}, "+want); got != string(want) {
				t.Errorf("%s over {%s}:\n got %s\nwant %s", resource, applied, got, want)
			}
		}
	}
}
