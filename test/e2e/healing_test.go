package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed"
)

const admitted = `.metadata.annotations.wsync\.dev/admitted`

// replacePod deletes an app's only pod in the cluster, and returns the one that takes its place.
func (tn *tenant) replacePod(app string) *unstructured.Unstructured {
	tn.t.Helper()
	old := tn.c.shared().AwaitAny(pods, "app="+app)
	tn.c.delete(pods, old.GetName())
	return tn.c.shared().AwaitAny(pods, "app="+app, replaced(old), is(".metadata.deletionTimestamp", ""))
}

// tryApply is for a write in the cluster that may be refused.
func (tn *tenant) tryApply(manifest string) error {
	return tn.c.ApplyIn(tn.t.Context(), tn.c.namespace, "---\n"+manifest)
}

// withTemplateLabel gives a manifest's pod template one more label.
func withTemplateLabel(manifest, label string) string {
	if with := strings.Replace(manifest, "template: {metadata: {labels: {", "template: {metadata: {labels: {"+label+", ", 1); with != manifest {
		return with
	}
	if with := strings.Replace(manifest, "metadata: {annotations: {testbed", "metadata: {labels: {"+label+"}, annotations: {testbed", 1); with != manifest {
		return with
	}
	return strings.Replace(manifest, "template: {", "template: {metadata: {labels: {"+label+"}}, ", 1)
}

func replicationController(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ReplicationController, metadata: {name: %s}, spec: {selector: {app: %[1]s}, template: {metadata: {labels: {app: %[1]s}}, spec: {%s}}}}", name, oneContainer)
}

func TestCopiesPodsStartWhileNobodyAnswers(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{agentArgs: withWebhook(t)})
	tn.awaitWebhook()
	tn.w.apply(deployment("deploy"), workload("ReplicaSet", "rs", ""), workload("StatefulSet", "sts", ""), workload("DaemonSet", "ds", ""),
		replicationController("rc"), withTemplateLabel(withSpec(job("job", "hold"), "suspend: true"), "app: job"))
	tn.c.await(jobs, "job")
	tn.c.apply(deployment("operators"))
	tn.c.awaitCount(pods, "", 6)

	tn.agent.Kill()
	tn.c.kubectl("delete", "pods", "-l", "app=operators", "--wait=false")
	tn.c.patch(jobs, "job", "spec: {suspend: false}")
	tn.c.shared().AwaitAny(pods, "app=job", running)
	for _, app := range []string{"deploy", "rs", "sts", "ds", "rc"} {
		check(t, has(".spec.volumes", "wsync-token-")(tn.replacePod(app)))
	}
	// An admin can still edit a copy, and its pods stay a copy's.
	tn.c.kubectl("set", "image", "deployment/deploy", "main=app:2")
	tn.c.shared().AwaitAny(pods, "app=deploy", is(".spec.containers[0].image", "app:2"))

	tn.c.await(deployments, "operators", says("ReplicaFailure", "failed calling webhook"))
}

// The test plays an operator that passes on whatever labels, annotations and owners a tenant asks for.
func TestNoMarkGetsAnOperatorsPodPastThePolicy(t *testing.T) {
	t.Parallel()
	const trace = "wsync.dev/owner-kind: Deployment"
	tn := newTenant(t, setup{agentArgs: withWebhook(t), spec: "transformations: [" + kata + "]"})
	tn.installRuntimes()
	tn.awaitWebhook()
	asCopy := func(name, manifest string) string {
		return withMeta(manifest, fmt.Sprintf("labels: {wsync.dev/binding: %s}, annotations: {wsync.dev/original: deployments.apps/%s}", tn.name, name))
	}
	forgeries := func(suffix string) []string {
		all := []string{replicationController("rc" + suffix), jobWith("job"+suffix, "hold", evasive), cronJob("cron" + suffix)}
		for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"} {
			all = append(all, workload(kind, strings.ToLower(kind)+suffix, evasive))
		}
		for i := range all {
			all[i] = withTemplateLabel(all[i], trace)
		}
		return all
	}
	tn.w.apply(deployment("real"))
	realCopy := tn.c.await(deployments, "real")

	// An agent would delete a forged copy, so only a replica that serves no binding is left to answer.
	check(t, tn.agent.Stop())
	webhook := tn.anotherAgent("--webhook-only")
	tn.awaitWebhook()
	tn.c.apply(forgeries("")...)
	tn.c.apply(asCopy("traced", withTemplateLabel(workload("Deployment", "traced", evasive), trace)), asCopy("untraced", workload("Deployment", "untraced", evasive)))
	check(t, tn.operatorsPod(realCopy, withMeta(pod("owned", "runtimeClassName: kata, tolerations: [{operator: Exists}], "+oneContainer), "labels: {"+trace+"}")))
	tn.c.get(cronJobs, "cron", is(".spec.jobTemplate.spec.template"+admitted, "true"))
	tn.c.awaitCount(pods, "app!=real", 9)
	for _, made := range tn.c.list(pods, "app!=real") {
		check(t, sandboxed(".spec")(&made))
	}
	// A pod that its controller would not select is refused, and not made again and again.
	tn.c.apply(strings.ReplaceAll(workload("ReplicaSet", "selective", ""), "{app: selective}", "{"+trace+"}"))
	tn.c.await(replicaSets, "selective", says("ReplicaFailure", "select by another label"))
	// An operator that writes its template again rolls nothing.
	tn.c.apply(forgeries("")...)
	tn.c.kubectl("patch", "deployment", "deployment", "--type=json", "-p", `[{"op": "remove", "path": "/spec/template/metadata/annotations"}]`)
	tn.c.get(deployments, "deployment", is(".metadata.generation", "1"))

	check(t, webhook.Stop())
	takenOver := fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: default, uid: %s}]", tn.c.get(serviceAccounts, "default").GetUID())
	for _, manifest := range append(forgeries("-late"),
		asCopy("untraced", withTemplateLabel(workload("Deployment", "untraced", evasive), trace)),
		withMeta(workload("Deployment", "real", evasive), takenOver),
		withMeta(pod("late", evasive), "labels: {"+trace+"}"),
	) {
		contains(t, fmt.Sprint(tn.tryApply(manifest)), "failed calling webhook")
	}
	_, err := tn.c.Kubectl(t.Context(), "", "-n", tn.c.namespace, "patch", "deployment", "traced", "-p", `{"spec": {"template": {"metadata": {"annotations": {"wsync.dev/admitted": ""}}}}}`)
	contains(t, fmt.Sprint(err), "failed calling webhook")
	// What is marked can be scaled, and gets no pod.
	tn.c.patch(deployments, "traced", "spec: {replicas: 2}")
	tn.c.await(deployments, "traced", says("ReplicaFailure", "failed calling webhook"))
}

func TestOperatorThatTakesOverACopyGetsNoPodPastThePolicy(t *testing.T) {
	t.Parallel()
	const (
		marked = ".spec.template" + admitted
		roam   = `{"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}}`
		add    = `{"spec": {"template": {"spec": {"hostname": "operators", "tolerations": [{"operator": "Exists"}]}}}}`
	)
	tn := newTenant(t, setup{agentArgs: withWebhook(t), spec: "transformations: [" + kata + "]"})
	tn.installRuntimes()
	tn.awaitWebhook()
	asOperator := func(args ...string) {
		t.Helper()
		tn.c.kubectl(append(args, "--as=system:serviceaccount:operators:db", "--as-group=system:masters")...)
	}
	tn.w.apply(deployment("repaired"), deployment("added"), deployment("owned"), deployment("restarted"))
	tn.c.awaitCount(pods, "", 4)
	first := tn.c.get(deployments, "repaired")

	// Only a replica that repairs nothing is left to answer.
	check(t, tn.agent.Stop())
	webhook := tn.anotherAgent("--webhook-only")
	tn.awaitWebhook()
	asOperator("patch", "deployment", "repaired", "-p", roam)
	asOperator("patch", "deployment", "added", "-p", add)
	asOperator("rollout", "restart", "deployment/restarted")
	// An operator that has a user's name is known once it names an owner.
	tn.c.kubectl("patch", "deployment", "owned", "-p", roam)
	tn.c.get(deployments, "owned", is(marked, ""))
	tn.c.patch(deployments, "owned", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: default, uid: %s, controller: true}]}",
		tn.c.get(serviceAccounts, "default").GetUID()))
	for _, app := range []string{"repaired", "added", "owned"} {
		check(t, sandboxed(".spec")(tn.c.shared().AwaitAny(pods, "app="+app, is(admitted, "true"))))
	}
	restarted := tn.c.get(deployments, "restarted", is(marked, ""))

	// Only a ReplicaSet is let off for having its owner's pod spec, and only if that is a copy's.
	tn.c.apply(withSpec(workload("Deployment", "untraced", evasive), "paused: true"))
	for kind, owner := range map[string]*unstructured.Unstructured{"ReplicaSet": tn.c.get(deployments, "untraced"), "StatefulSet": restarted} {
		spec, err := json.Marshal(fields.Get(owner.Object, "spec", "template", "spec"))
		check(t, err)
		check(t, tn.operatorsPod(owner, withTemplateLabel(withSpec(workload(kind, "child", string(spec[1:len(spec)-1])), "replicas: 0"), "wsync.dev/owner-kind: Deployment")))
	}
	tn.c.get(replicaSets, "child", is(marked, "true"))
	tn.c.get(statefulSets, "child", is(marked, "true"))

	// One write repairs a copy and takes the mark away, unless something of the operator's stays.
	check(t, webhook.Stop())
	check(t, tn.agent.Restart())
	tn.c.await(deployments, "repaired", sandboxed(".spec.template.spec"), is(".spec.template", field(first, ".spec.template")), observed)
	tn.c.awaitCount(replicaSets, "app=repaired", 2)
	tn.c.await(deployments, "added", sandboxed(".spec.template.spec"), is(".spec.template.spec.hostname", "operators"), is(marked, "true"))
	// While a copy has a controller that is no copy, its pods go through the plugins even without the mark.
	tn.c.await(deployments, "owned", sandboxed(".spec.template.spec"), is(marked, ""), observed, is(".status.updatedReplicas", "1"), is(".status.replicas", "1"))
	tn.c.awaitCount(pods, "app=owned", 1)
	check(t, is(admitted, "true")(tn.replacePod("owned")))
}

func TestOldRevisionLosesWhatThePolicyNowTakesAway(t *testing.T) {
	t.Parallel()
	const (
		roaming = "schedulerName: lax, tolerations: [{key: system, operator: Exists}], " + oneContainer
		patches = `{name: patch, config: {rules: [{target: Pod, jsonPatch: [{op: add, path: /spec/containers/0/env/0, value: {name: PATCHED, value: once}}]},
  {match: "resource.endsWith('.apps')", jsonPatch: [{op: add, path: /spec/template/spec/tolerations/-, value: {key: granted, operator: Exists}}]}%s]}}`
		onPool = ", {target: Pod, mergePatch: {spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}]}}}}}"
	)
	tn := newTenant(t, setup{agentArgs: withWebhook(t), spec: "transformations: [" + fmt.Sprintf(patches, "") + "]"})
	tn.awaitWebhook()
	tn.w.apply(workload("Deployment", "deploy", roaming), withSpec(workload("StatefulSet", "sts", roaming), "updateStrategy: {rollingUpdate: {partition: 1}}"))
	tn.w.await(deployments, "deploy", is(".status.readyReplicas", "1"))
	tn.w.await(statefulSets, "sts", is(".status.readyReplicas", "1"))
	tn.w.patch(deployments, "deploy", "spec: {paused: true}")
	tn.c.await(deployments, "deploy", is(".spec.paused", "true"))
	expectNewPods := func(expectations ...expectation) {
		t.Helper()
		for r, name := range map[resource]string{deployments: "deploy", statefulSets: "sts"} {
			tn.c.await(r, name, isNot(".spec.template.spec.schedulerName", "lax"), observed)
			tn.c.get(pods, tn.replacePod(name).GetName(), append(expectations, is(".spec.containers[0].image", "app:1"),
				is(`.spec.containers[0].env[?(@.name=="PATCHED")].value`, "once"), has(".spec.tolerations", "granted"))...)
		}
	}

	// What the tenant changes in a later revision does not reach an earlier one.
	for r, name := range map[resource]string{deployments: "deploy", statefulSets: "sts"} {
		tn.w.patch(r, name, "spec: {template: {spec: {schedulerName: other, tolerations: [], containers: [{name: main, image: 'app:2'}]}}}")
	}
	expectNewPods(is(".spec.schedulerName", "lax"), has(".spec.tolerations", "system"))

	tn.configure("transformations: [{name: scheduling, config: {tolerations: []}}, " + fmt.Sprintf(patches, onPool) + "]")
	tn.c.await(deployments, "deploy", has(".spec.template.spec.affinity", "pool"))
	tn.c.await(statefulSets, "sts", has(".spec.template.spec.affinity", "pool"))
	expectNewPods(is(".spec.schedulerName", "default-scheduler"), is(`.spec.tolerations[?(@.key=="system")]`, ""), has(".spec.affinity", "pool"))
}

func TestWebhookReplicaAnswersAndServesNoBinding(t *testing.T) {
	t.Parallel()
	args, health := withWebhook(t), reserveAddress(t)
	// As in the chart, the agent registers an endpoint that does not lead to itself.
	tn := newTenant(t, setup{agentArgs: slices.Concat(args, []string{"--webhook-bind-address", reserveAddress(t)})})
	webhook, err := testbed.StartAgent(t.Context(), filepath.Join(runDir, tn.name), tn.setup.cluster.AgentKubeconfig,
		append(args, "--webhook-only", "--leader-elect=true", "--binding-selector=tenant="+tn.name, "--health-probe-bind-address", health)...)
	check(t, err)
	t.Cleanup(func() { check(t, webhook.Stop()) })
	tn.awaitWebhook()

	tn.agent.Kill()
	check(t, webhook.Restart())
	awaitPage(t, "http://"+health+"/readyz", "200 ok")
	tn.c.global().patch(bindings, tn.name, "spec: {transformations: [{name: metadata, config: {labels: {set: {policy: new}}}}]}")
	eventually(t, func(ctx context.Context) error {
		out, err := tn.c.Kubectl(ctx, "", "run", "step", "-n", tn.c.namespace, "--image=app:1", "--dry-run=server", "-o", "yaml")
		if err == nil && !strings.Contains(out, "policy: new") {
			err = fmt.Errorf("the pod lacks the new label:\n%s", out)
		}
		return err
	})
	if log := webhook.Log(); strings.Contains(log, "serving a binding") {
		t.Errorf("the webhook's replica has served a binding:\n%s", log)
	}
	contains(t, wsync(t, "", "agent", "--webhook-only", "--kubeconfig", tn.c.Kubeconfig).Stderr, "needs an address")
}
