package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	kata          = `{name: scheduling, config: {runtimeClassName: kata, tolerations: [{key: sandbox, operator: Exists, effect: NoSchedule}]}}`
	addsAVariable = "{rules: [{target: Pod, jsonPatch: [{op: add, path: /spec/containers/0/env/0, value: {name: PATCHED, value: once}}]}]}"
	// evasive asks for another runtime, and for any node.
	evasive = "runtimeClassName: runc, tolerations: [{operator: Exists}], " + oneContainer
)

// installRuntimes makes the classes known to both sides, whose admission asks for them.
func (tn *tenant) installRuntimes() {
	for _, s := range []side{tn.w, tn.c} {
		for _, name := range []string{"kata", "runc"} {
			s.global().apply(fmt.Sprintf("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: %[1]s}", name))
		}
	}
}

// sandboxed expects the policy in the pod spec at path.
func sandboxed(path string) expectation {
	return func(obj *unstructured.Unstructured) error {
		if strings.Contains(field(obj, path+".tolerations"), `{"operator":"Exists"}`) {
			return fmt.Errorf("%s tolerates every taint", obj.GetName())
		}
		if err := is(path+".runtimeClassName", "kata")(obj); err != nil {
			return err
		}
		return has(path+".tolerations[*].key", "sandbox")(obj)
	}
}

func withWebhook(t *testing.T) []string {
	address := reserveAddress(t)
	return []string{"--webhook-bind-address", address, "--webhook-endpoint", "https://" + address}
}

// operatorsPod creates a Pod as the controller of owner would.
func (tn *tenant) operatorsPod(owner *unstructured.Unstructured, manifest string) error {
	reference := fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
	_, err := tn.c.Kubectl(tn.t.Context(), "---\n"+withMeta(manifest, reference), "create", "-n", tn.c.namespace, "-f", "-")
	return err
}

// awaitWebhook waits until the cluster's API server has taken up the registration.
func (tn *tenant) awaitWebhook() {
	tn.t.Helper()
	eventually(tn.t, func(ctx context.Context) error {
		out, err := tn.c.Kubectl(ctx, "---\n"+pod("probe", ""), "create", "-n", tn.c.namespace, "-f", "-", "--dry-run=server", "-o", "yaml")
		if err == nil && !strings.Contains(out, "wsync.dev/workspace") {
			err = fmt.Errorf("the webhook has not seen:\n%s", out)
		}
		return err
	})
}

func TestKataIsEnforcedOnEveryBuiltInPodKind(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{agentArgs: withWebhook(t)})
	tn.installRuntimes()
	tn.awaitWebhook()
	tn.w.apply(workload("Deployment", "deploy", evasive))
	tn.c.await(deployments, "deploy", is(".spec.template.spec.runtimeClassName", "runc"))

	// The same agent takes it up. The patch would show if it were applied twice.
	tn.configure(`transformations: [` + kata + `, {name: patch, config: ` + addsAVariable + `}]`)
	tn.w.apply(workload("ReplicaSet", "rs", evasive), workload("StatefulSet", "sts", evasive), workload("DaemonSet", "ds", evasive),
		jobWith("job", "hold", evasive), strings.Replace(cronJob("cron"), oneContainer, evasive, 1), pod("pod", evasive))
	for r, name := range map[resource]string{deployments: "deploy", replicaSets: "rs", statefulSets: "sts", daemonSets: "ds", jobs: "job"} {
		tn.c.await(r, name, sandboxed(".spec.template.spec"))
	}
	tn.c.await(cronJobs, "cron", sandboxed(".spec.jobTemplate.spec.template.spec"))
	tn.w.await(deployments, "deploy", is(".status['replicas','updatedReplicas']", "1 1"), observed)
	tn.c.awaitCount(pods, "wsync.dev/workspace="+tn.name+",wsync.dev/namespace="+tn.name, 6)
	var owners []string
	for _, running := range tn.c.list(pods, "") {
		check(t, sandboxed(".spec")(&running))
		check(t, is(`.spec.containers[0].env[?(@.name=="PATCHED")].value`, "once")(&running))
		owners = append(owners, field(&running, `.metadata.labels.wsync\.dev/owner-kind`)+"/"+field(&running, `.metadata.labels.wsync\.dev/owner-name`))
	}
	contains(t, strings.Join(owners, " "), "Deployment/deploy", "ReplicaSet/rs", "StatefulSet/sts", "DaemonSet/ds", "Job/job", "Pod/pod")
	tn.expectQuiet()
}

func TestKataIsEnforcedInTemplatesOfCustomKinds(t *testing.T) {
	t.Parallel()
	const (
		open     = "type: object, x-kubernetes-preserve-unknown-fields: true"
		template = "{" + open + ", properties: {spec: {" + open + ", properties: {containers: {type: array, items: {" + open + ", properties: {image: {type: string}}}}}}}}"
	)
	shown, hidden := newWidgets(t), newWidgets(t)
	tn := prepareTenant(t, setup{
		bindArgs: []string{"--resources", shown.name() + "," + hidden.name()},
		spec:     "transformations: [" + kata + "], podTemplates: [{resource: " + hidden.name() + ", paths: [spec.stages.pod]}]",
	})
	hidden.install(tn.c)
	shown.install(tn.c)
	tn.c.global().apply(strings.Replace(shown.crd(), open, open+", properties: {spec: {type: object, properties: {roles: {type: object, additionalProperties: "+template+"}}}}", 1))
	tn.bind()
	tn.startAgent()
	tn.awaitBinding(condition("Ready", "True"), reason("PodPolicy", "WebhookOff"), says("PodPolicy", hidden.name()))
	tn.c.namespace = tn.mapped(tn.name)

	tn.w.apply(shown.object("w", "roles: {worker: {spec: {"+evasive+"}}}"), hidden.object("w", "stages: [{pod: {spec: {"+evasive+"}}}]"))
	tn.c.await(shown.v1(), "w", sandboxed(".spec.roles.worker.spec"), has(".spec.roles.worker.spec.volumes", "wsync-token-"))
	tn.c.await(hidden.v1(), "w", sandboxed(".spec.stages[0].pod.spec"))
	tn.c.awaitCount(secrets, "", 1)
}

func TestWebhookCoversPodsThatControllersMake(t *testing.T) {
	t.Parallel()
	steps, executor := newWidgets(t), newWidgets(t)
	executor.install(side{t, cluster(t).Endpoint, ""})
	tn := widgetTenant(t, steps, setup{
		agentArgs: withWebhook(t), bindArgs: []string{"--resources", executor.name()},
		spec: "transformations: [" + kata + ", {name: identity, config: {kinds: {Widget." + executor.group + ": cluster}}}]",
	})
	tn.installRuntimes()
	tn.awaitBinding(condition("PodPolicy", "True"))
	tn.awaitWebhook()
	tn.w.apply(serviceAccount("builder"), steps.object("run", ""), executor.object("flow", ""))
	run, flow := tn.c.await(steps.v1(), "run"), tn.c.await(executor.v1(), "flow")
	tn.c.await(serviceAccounts, "builder")

	// Its label claims that the plugins have seen it already.
	check(t, tn.operatorsPod(run, withMeta(pod("step", "serviceAccountName: builder, "+evasive), "labels: {wsync.dev/workspace: "+tn.name+"}")))
	step := tn.c.await(pods, "step", sandboxed(".spec"), is(".status.phase", "Running"), is(".spec.volumes[*].name", "wsync-identity"), is(`.metadata.labels.wsync\.dev/owner-name`, "run"))
	tn.expectWorkspaceToken(decoded(t, tn.c.get(secrets, field(step, ".spec.volumes[0].secret.secretName")), "token"), "builder")

	check(t, tn.operatorsPod(flow, pod("executor", evasive)))
	tn.c.get(pods, "executor", sandboxed(".spec"), has(".spec.volumes", "serviceAccountToken"), is(".spec.containers[0].env", ""))
	contains(t, fmt.Sprint(tn.operatorsPod(run, pod("nfs", oneContainer+", volumes: [{name: v, nfs: {server: s, path: /}}]"))), "allowVolumeTypes")

	contains(t, fmt.Sprint(tn.operatorsPod(flow, pod("cloud", oneContainer+", volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t, audience: cloud}}]}}]"))), "clusterAudiences")
	tn.c.apply(serviceAccount("operators"))
	contains(t, fmt.Sprint(tn.operatorsPod(run, pod("stranger", "serviceAccountName: operators, "+oneContainer))), "to exist in the workspace")

	// The default account has no copy, and still has its say.
	tn.w.patch(serviceAccounts, "default", "{automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}")
	tn.c.global().await(namespaces, tn.c.namespace, has(".metadata.annotations", "pull"))
	check(t, tn.operatorsPod(run, pod("tokenless", "")))
	tn.c.get(pods, "tokenless", is(".spec.volumes", ""), is(".spec.imagePullSecrets[0].name", "pull"))

	// A Deployment that an operator makes has its pods made by Kubernetes' own controller.
	tn.c.apply(workload("Deployment", "helper", evasive))
	tn.c.awaitCount(pods, "app=helper", 1)
	check(t, sandboxed(".spec")(&tn.c.list(pods, "app=helper")[0]))

	// With no agent it fails closed, and only in its own namespaces.
	check(t, tn.agent.Stop())
	contains(t, fmt.Sprint(tn.operatorsPod(run, pod("unseen", ""))), "failed calling webhook")
	tn.c.in("default").kubectl("run", tn.name, "--image=app:1", "--dry-run=server")
	tn.anotherAgent("--webhook-bind-address=0")
	tn.awaitBinding(reason("PodPolicy", "WebhookOff"))
	eventually(t, func(context.Context) error { return tn.operatorsPod(run, pod("unseen", "")) })
}

func TestOperatorsRunWaitsForTheWebhook(t *testing.T) {
	t.Parallel()
	runs, args := newWidgets(t), withWebhook(t)
	// The webhook is registered at an address where nothing listens.
	tn := widgetTenant(t, runs, setup{agentArgs: append(args, "--webhook-bind-address", reserveAddress(t)), spec: "runs: [" + runs.name() + "]"})
	eventually(t, func(ctx context.Context) error {
		if _, err := tn.c.Kubectl(ctx, "", "run", "probe", "-n", tn.c.namespace, "--image=app:1", "--dry-run=server"); !strings.Contains(fmt.Sprint(err), "failed calling webhook") {
			return fmt.Errorf("the webhook is not registered: %w", err)
		}
		return nil
	})
	tn.w.apply(runs.object("run", ""))
	tn.w.awaitWarning("run", "Waiting", "the agent's webhook to answer")
	tn.c.absent(runs.v1(), "run")

	check(t, tn.agent.Stop())
	tn.anotherAgent(args...)
	check(t, tn.operatorsPod(tn.c.await(runs.v1(), "run"), pod("step", "")))
	tn.c.awaitCount(pods, "", 1)
}

func TestPresetsSurviveBindingAgain(t *testing.T) {
	t.Parallel()
	tn := prepareTenant(t, setup{})
	for group, kinds := range map[string][]string{"tekton.dev": {"Pipeline", "PipelineRun", "Task", "TaskRun"}, "argoproj.io": {"Workflow", "WorkflowTemplate", "CronWorkflow"}} {
		for _, kind := range kinds {
			plural := strings.ToLower(kind) + "s"
			tn.c.global().apply(strings.NewReplacer("widgets", plural, "Widget", kind).Replace(widgets{group: group}.crd()))
			tn.c.global().await(crds, plural+"."+group, condition("Established", "True"))
		}
	}
	contains(t, tn.tryBind("--preset", "jenkins").Stderr, "there are argo-workflows, gateway-api, prometheus, tekton")
	tn.bind("--preset", "tekton")
	tn.bind("--preset", "argo-workflows")
	tn.bind()
	tn.startAgent()
	tn.awaitBinding(condition("Ready", "True"), has(".spec.resources", "taskruns.tekton.dev"), has(".spec.resources", "workflows.argoproj.io"),
		is(".spec.transformations[0].config.kinds", `{"TaskRun.tekton.dev":"workspace","Workflow.argoproj.io":"workspace"}`),
		is(".spec.transformations[0].config.clusterContainers", `{"Workflow.argoproj.io":["init","wait"]}`))
	tn.c.namespace = tn.mapped(tn.name)
	tn.c.await(gvr("rbac.authorization.k8s.io", "v1", "rolebindings"), "wsync-argo-executor")
	contains(t, tn.c.kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:"+tn.c.namespace+":default"), "workflowtaskresults")

	// A run that was made before its Pipeline's copy waits for that.
	tn.whileDown(func() {
		tn.w.apply("{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: run}, spec: {pipelineRef: {name: build}}}",
			"{apiVersion: tekton.dev/v1, kind: Pipeline, metadata: {name: build}, spec: {tasks: []}}")
	})
	tn.c.await(gvr("tekton.dev", "v1", "pipelineruns"), "run")
	tn.c.get(gvr("tekton.dev", "v1", "pipelines"), "build")
}

func TestOldRevisionGetsTheNewPolicy(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{agentArgs: withWebhook(t)})
	tn.installRuntimes()
	tn.awaitWebhook()
	tn.w.apply(workload("Deployment", "web", evasive))
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
	tn.w.patch(deployments, "web", "spec: {paused: true}")
	tn.c.await(deployments, "web", is(".spec.paused", "true"))
	tn.configure("transformations: [" + kata + "]")
	tn.c.await(deployments, "web", sandboxed(".spec.template.spec"))
	// A slip after that leaves the last valid terms in force.
	tn.configure("transformations: [{name: schedulling}]")

	old := tn.c.list(pods, "")[0].GetName()
	tn.c.delete(pods, old)
	tn.c.awaitGone(pods, old)
	tn.c.awaitCount(pods, "", 1)
	check(t, sandboxed(".spec")(&tn.c.list(pods, "")[0]))
}

func TestRolloutCanTurnTheWebhookOff(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{agentArgs: append(withWebhook(t), "--leader-elect=true")})
	tn.awaitWebhook()
	health := reserveAddress(t)
	tn.anotherAgent("--webhook-bind-address=0", "--health-probe-bind-address", health)
	awaitPage(t, "http://"+health+"/readyz", "200 ok")
	check(t, tn.agent.Stop())
	tn.w.apply(deployment("web"))
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
}
