package e2e

import "testing"

func TestRemovedZeroValuesReturn(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(deployment("web"), configMap("cm", ""))
	tn.c.await(deployments, "web")
	tn.c.await(configMaps, "cm")
	tn.c.patch(deployments, "web", "spec: {template: {spec: {automountServiceAccountToken: null}}}")
	tn.c.patch(configMaps, "cm", "data: {key: null}")
	tn.c.await(deployments, "web", is(".spec.template.spec.automountServiceAccountToken", "false"))
	tn.c.await(configMaps, "cm", is(".data", `{"key":""}`))
}

func TestEditsThatCannotBeMergedAreUndone(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(service("web", "ports: [{name: http, port: 80}]"), workload("Deployment", "web", "containers: [{name: main, image: app:1, env: [{name: A, value: a}]}]"))
	tn.c.await(services, "web")
	tn.c.await(deployments, "web")
	tn.c.patch(services, "web", "{metadata: {annotations: {theirs: stays}}, spec: {ports: [{name: http, port: 81}]}}")
	tn.c.kubectl("patch", "deployment/web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"main","env":[{"name":"A","value":null,"valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}]}]}}}}`)
	tn.c.await(services, "web", is(".spec.ports[*].port", "80"), is(".metadata.annotations.theirs", "stays"))
	tn.c.await(deployments, "web", has(".spec.template.spec.containers[0].env", `{"name":"A","value":"a"}`))
}

func TestCopyThatLosesAMarkIsKept(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "hold"), configMap("cm", ""))
	tn.w.await(jobs, "run", is(".status.active", "1"))
	for r, name := range map[resource]string{jobs: "run", configMaps: "cm"} {
		made := tn.c.await(r, name)
		for _, mark := range []string{"labels: {wsync.dev/binding: null}", "annotations: {wsync.dev/original: null}", "annotations: {wsync.dev/original-uid: null}"} {
			tn.c.patch(r, name, "metadata: {"+mark+"}")
			tn.c.await(r, name, untouched(made), is(".metadata['labels','annotations']", field(made, ".metadata['labels','annotations']")))
		}
	}
	tn.finishRun()
	tn.w.await(jobs, "run", condition("Complete", "True"))
}

func TestRepeatedListItems(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	for name, container := range map[string]string{
		"env":   "env: [{name: A, value: first}, {name: A, value: last}]",
		"ports": "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]",
	} {
		_, err := tn.w.Kubectl(t.Context(), "---\n"+workload("Deployment", name, "containers: [{name: main, image: app:1, "+container+"}]"), "create", "-n", tn.name, "-f", "-")
		check(t, err)
	}
	tn.c.await(deployments, "env", is(`.spec.template.spec.containers[0].env[?(@.name=="A")].value`, "last"))
	tn.w.awaitWarning("ports", "Rejected", "containerPort=80")
}
