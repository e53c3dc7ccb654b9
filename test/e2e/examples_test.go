package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestKataExample(t *testing.T) {
	t.Parallel()
	binding := contribFile(t, "kata/binding.yaml")
	rendered := wsync(t, "", "render", "-f", contribFile(t, "kata/workloads.yaml"), "--binding", binding, "-o", "json")
	check(t, rendered.Err())
	var copies unstructured.UnstructuredList
	check(t, copies.UnmarshalJSON([]byte(rendered.Stdout)))
	podSpecs := map[string]string{"Deployment": ".spec.template.spec", "CronJob": ".spec.jobTemplate.spec.template.spec", "Pod": ".spec"}
	if len(copies.Items) != len(podSpecs) {
		t.Fatalf("got %d copies", len(copies.Items))
	}
	for _, made := range copies.Items {
		spec := podSpecs[made.GetKind()]
		for _, expect := range []expectation{
			is(spec+".runtimeClassName", "kata"), is(spec+".nodeSelector", `{"katacontainers.io/kata-runtime":"true"}`),
			is(spec+".nodeName", ""), is(spec+".tolerations[*]", ""),
		} {
			check(t, expect(&made))
		}
	}

	// Applied before or after bind, as its README says, it is a binding that works.
	for _, first := range []bool{true, false} {
		tn := prepareTenant(t, setup{})
		manifest := strings.ReplaceAll(read(t, binding), "team-a", tn.name)
		if first {
			tn.c.kubectl("apply", "-f", writeFile(t, manifest+"  syncTarget: "+tn.name))
			tn.bind()
		} else {
			tn.bind()
			tn.c.kubectl("apply", "-f", writeFile(t, manifest))
		}
		tn.startAgent()
		tn.awaitReady()
		tn.w.apply(workload("Deployment", "web", "runtimeClassName: runc, "+oneContainer))
		tn.c.in(tn.mapped(tn.name)).await(deployments, "web", is(".spec.template.spec.runtimeClassName", "kata"))
	}
}

func TestArgoCDApplicationPointsAtItsWorkspace(t *testing.T) {
	t.Parallel()
	secretText, applicationText, _ := strings.Cut(read(t, contribFile(t, "argocd/application.yaml")), "\n---\n")
	var secret, application unstructured.Unstructured
	check(t, yaml.UnmarshalStrict([]byte(secretText), &secret))
	check(t, yaml.UnmarshalStrict([]byte(applicationText), &application))
	check(t, is(".spec.destination.name", field(&secret, ".stringData.name"))(&application))
	check(t, is(".metadata.namespace", secret.GetNamespace())(&application))
	if !json.Valid([]byte(field(&secret, ".stringData.config"))) {
		t.Error("the Secret's config is not JSON")
	}
}

func TestArgoCDHealthChecks(t *testing.T) {
	t.Parallel()
	runner := filepath.Join(t.TempDir(), "argocd-health")
	if out, err := exec.CommandContext(t.Context(), "go", "-C", "../tools/argocd-health", "build", "-o", runner).CombinedOutput(); err != nil {
		t.Fatalf("building the Lua runner: %v\n%s", err, out)
	}
	tn := prepareTenant(t, setup{spec: only("services", "persistentvolumeclaims")})
	system := tn.c.in("default")
	system.apply(configMap(tn.name, ""))
	system.kubectl("patch", "configmap", tn.name, "--type", "merge", "--patch-file", contribFile(t, "argocd/health.yaml"))
	scripts, _, err := unstructured.NestedStringMap(system.get(configMaps, tn.name).Object, "data")
	check(t, err)

	healthIs := func(want string) expectation {
		return func(obj *unstructured.Unstructured) error {
			encoded, err := obj.MarshalJSON()
			check(t, err)
			cmd := exec.CommandContext(t.Context(), runner, scripts["resource.customizations.health.wsync.dev_"+obj.GetKind()])
			cmd.Stdin = strings.NewReader(string(encoded))
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.HasPrefix(string(out), want) {
				t.Fatalf("want %q, got %q and %v, for %s", want, out, err, encoded)
			}
			return nil
		}
	}
	both := func(once expectation, binding, target string) {
		t.Helper()
		tn.c.global().await(bindings, tn.name, once, healthIs(binding))
		tn.w.global().await(targets, tn.name, once, healthIs(target))
	}

	tn.bind()
	both(is(".status", ""), "Progressing", "Progressing")
	tn.startAgent()
	tn.w.apply(claim("data"))
	both(is(".status.counts.synced", "1"), "Healthy Syncing", "Healthy Syncing")
	tn.w.apply(refusedService("web"))
	both(condition("Synced", "False"), "Healthy ObjectsFailing: services", "Degraded ObjectsFailing: services")
	tn.inLongOutage(func() {
		tn.w.delete(claims, "data")
		tn.w.awaitGone(claims, "data")
		tn.c.global().patch(bindings, tn.name, "spec: {variables: {a: b}}")
		tn.c.global().get(bindings, tn.name, healthIs("Progressing"))
	})
	both(condition("Held", "True"), "Degraded Unwitnessed", "Degraded Unwitnessed")
	tn.admin("release", "--delete", "--yes")
	tn.awaitBinding(condition("Held", "False"))
	tn.configure("transformations: [{name: misspelt}]")
	both(reason("Ready", "InvalidBinding"), "Degraded InvalidBinding", "Degraded InvalidBinding")
}
