package e2e

import "testing"

func TestKCPEveryDefaultResource(t *testing.T) {
	t.Parallel()
	syncEveryDefault(kcpHubTenant(t, setup{}))
}

// kcp lets through much that a plain API server would refuse or prevent.
func TestKCPWithoutBuiltInChecks(t *testing.T) {
	t.Parallel()
	tn := kcpTenant(t, setup{spec: only("deployments.apps", "pods", "persistentvolumeclaims")})

	tn.run("an edit that only the cluster refuses is reported and deletes nothing", func(_ *testing.T, tn *tenant) {
		tn.w.apply(deployment("web"))
		tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
		original, made := tn.w.get(deployments, "web"), tn.c.get(deployments, "web")
		tn.w.expectRefusal("immutable", "patch", "deployment/web", "--type=merge", "-p", "spec: {selector: {matchLabels: {app: next}}, template: {metadata: {labels: {app: next}}}}")
		tn.w.apply(workload("Deployment", "web", "containers: [{name: main, image: app:1, volumeMounts: [{name: missing, mountPath: /a}]}]"))
		tn.w.awaitWarning("web", "Rejected", "missing")
		tn.settle()
		tn.c.get(deployments, "web", untouched(made), is(".metadata.generation", "1"), is(".status.readyReplicas", "1"))
		tn.w.get(deployments, "web", untouched(original), is(".status.observedGeneration", "1"))

		tn.w.apply(deployment("web"))
		tn.w.await(deployments, "web", observed)
		tn.awaitBinding(condition("Synced", "True"))
		tn.expectMadeOnce(deployments, "web")
	})

	tn.run("a status with null fields is accepted", func(_ *testing.T, tn *tenant) {
		tn.w.apply(pod("nulls", ""))
		tn.c.await(pods, "nulls", condition("Ready", "True"), has(".status.conditions", `"lastProbeTime":null`))
		tn.w.await(pods, "nulls", condition("Ready", "True"))
		tn.expectQuiet()
	})

	tn.run("deleting the CRD of claims deletes no claim", func(_ *testing.T, tn *tenant) {
		tn.w.apply(claim("data"))
		tn.w.await(claims, "data", is(".status.phase", "Pending"))
		made := tn.c.await(claims, "data")
		imported := tn.w.global().get(crds, "persistentvolumeclaims.core")
		tn.w.global().delete(crds, imported.GetName())
		tn.c.await(claims, "data", isNot(`.metadata.labels.wsync\.dev/held`, ""))
		tn.w.global().await(crds, imported.GetName(), replaced(imported))
		tn.awaitReady()
		tn.settle()
		tn.c.get(claims, "data", untouched(made), isNot(`.metadata.labels.wsync\.dev/held`, ""))
	})
}
