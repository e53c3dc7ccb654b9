package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

var (
	admissionPolicies       = gvr("admissionregistration.k8s.io", "v1", "validatingadmissionpolicies")
	admissionPolicyBindings = gvr("admissionregistration.k8s.io", "v1", "validatingadmissionpolicybindings")
)

const (
	podContainers = ".spec.template.spec.containers"
	waitFlag      = "--timeout=90s"
)

// twoContainers starts with a comment, or kubectl would take it for JSON.
func twoContainers(name, image string) string {
	return "# YAML\n" + workload("Deployment", name, fmt.Sprintf(
		"containers: [{name: main, image: %q, args: [serve], ports: [{containerPort: 80}]}, {name: side, image: side:1}]", image))
}

// intact expects all that twoContainers set.
func intact(image string) []expectation {
	return []expectation{
		is(podContainers+"[*].image", image+" side:1"),
		is(podContainers+"[0].args[*]", "serve"),
		is(podContainers+"[0].ports[*].containerPort", "80"),
	}
}

// tryStrategicPatch names one of two containers in a dry run, as the given client.
func (s side) tryStrategicPatch(ctx context.Context, name, manager string) (*unstructured.Unstructured, error) {
	return s.client(deployments).Patch(ctx, name, types.StrategicMergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"other:1"}]}}}}`),
		metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: manager})
}

// dropsListItems asks the server itself, under a name that no policy knows. If so,
// it waits for the agent's policy to take effect.
func (tn *tenant) dropsListItems() bool {
	tn.t.Helper()
	unsynced := tn.w.in("default")
	unsynced.apply(twoContainers("probe", "app:1"))
	patched, err := unsynced.tryStrategicPatch(tn.t.Context(), "probe", "e2e")
	check(tn.t, err)
	if field(patched, podContainers+"[*].name") == "main side" {
		return false
	}
	eventually(tn.t, func(ctx context.Context) error {
		_, err := unsynced.tryStrategicPatch(ctx, "probe", "kubectl-set")
		return refusedAsLossy(err)
	})
	return true
}

func refusedAsLossy(err error) error {
	if got := fmt.Sprint(err); !strings.Contains(got, "wsync-lists-") || !strings.Contains(got, "--server-side") {
		return fmt.Errorf("want a refusal by the policy that names --server-side, got %s", got)
	}
	return nil
}

func TestKCPClients(t *testing.T) {
	t.Parallel()
	tn := kcpTenant(t, setup{})
	lossy := tn.dropsListItems()
	t.Log("this kcp drops list items:", lossy)

	tn.run("the policy is there only if needed", func(_ *testing.T, tn *tenant) {
		for _, r := range []resource{admissionPolicies, admissionPolicyBindings} {
			if lossy {
				tn.w.global().get(r, "wsync-lists-"+tn.name)
			} else {
				tn.w.global().get(r, "wsync-writes")
				tn.w.global().absent(r, "wsync-lists-"+tn.name)
			}
		}
		tn.w.in("wsync-system").awaitCount(deployments, "", 0)
	})
	tn.run("apply", func(t *testing.T, tn *tenant) {
		changeImage(tn, lossy, "applied", "apply", "-f", writeFile(t, twoContainers("applied", "app:2")))
	})
	tn.run("set image", func(_ *testing.T, tn *tenant) {
		changeImage(tn, lossy, "set", "set", "image", "deployment/set", "main=app:2")
	})
	tn.run("get and explain", getAndExplain)
	tn.run("schemas", func(_ *testing.T, tn *tenant) { schemasAnswerAsAServer(tn) })
	tn.run("edits reach the copy", editsReachTheCopy)
	tn.run("Jobs' defaults", jobsGetTheClustersDefaults)
	tn.run("field selectors and columns", selectAndList)
	tn.run("rollout undo", undoRollout)
	tn.run("Deployment rollout", func(_ *testing.T, tn *tenant) { scaleAndRestart(tn, "Deployment", deployments) })
	tn.run("StatefulSet rollout", func(_ *testing.T, tn *tenant) { scaleAndRestart(tn, "StatefulSet", statefulSets) })
	tn.run("create job from a CronJob", func(_ *testing.T, tn *tenant) {
		tn.w.apply(cronJob("nightly"))
		tn.w.kubectl("create", "job", "now", "--from=cronjob/nightly")
		tn.w.kubectl("wait", "job/now", "--for=condition=Complete", waitFlag)
		tn.expectMadeOnce(jobs, "now")
	})
	tn.run("quantities as numbers", func(t *testing.T, tn *tenant) {
		manifest := workload("Deployment", "numbers", "containers: [{name: main, image: app:1, resources: {requests: {cpu: 0.5}, limits: {cpu: 2, memory: 64Mi}}}]")
		tn.w.kubectl("apply", "-f", writeFile(t, "# YAML\n"+manifest))
		tn.c.await(deployments, "numbers", is(podContainers+"[0].resources", `{"limits":{"cpu":"2","memory":"64Mi"},"requests":{"cpu":"500m"}}`))
	})
	tn.run("helm", func(_ *testing.T, tn *tenant) { helmLifeCycle(tn, "server", false) })
	tn.run("helm on the client side", func(_ *testing.T, tn *tenant) { helmLifeCycle(tn, "client", lossy, "--server-side=false") })
	tn.run("Helm 3", func(_ *testing.T, tn *tenant) { helm3WaitsAndUpgrades(tn, lossy) })
	tn.run("orphaning while the agent is away", orphanWhileAway)
}

// changeImage runs a kubectl command that sends a strategic merge patch.
func changeImage(tn *tenant, lossy bool, name string, command ...string) {
	t := tn.t
	tn.w.kubectl("apply", "-f", writeFile(t, twoContainers(name, "app:1")))
	tn.c.await(deployments, name, intact("app:1")...)
	_, err := tn.w.Kubectl(t.Context(), "", append(command, "--namespace="+tn.name)...)
	if lossy {
		check(t, refusedAsLossy(err))
		tn.w.get(deployments, name, intact("app:1")...)
		tn.w.kubectl("apply", "--server-side", "-f", writeFile(t, twoContainers(name, "app:2")))
	} else {
		check(t, err)
	}
	tn.w.get(deployments, name, intact("app:2")...)
	tn.c.await(deployments, name, intact("app:2")...)
}

func getAndExplain(t *testing.T, tn *tenant) {
	tn.w.kubectl("create", "deployment", "shown", "--image=app:1")
	tn.w.apply(service("shown", "ports: [{port: 80}]"), pod("shown", ""), job("shown", "succeed"), cronJob("shown"))
	tn.w.kubectl("wait", "deployment/shown", "--for=condition=Available", waitFlag)
	contains(t, tn.w.kubectl("get", "deploy"), "shown", "READY", "AVAILABLE")
	contains(t, tn.w.kubectl("get", "all"), "deployment.apps/shown", "service/shown", "pod/shown", "job.batch/shown", "cronjob.batch/shown")
	contains(t, tn.w.kubectl("explain", "deployment.spec.replicas"), "<integer>", "Number of desired pods")
	contains(t, tn.w.kubectl("explain", "job.spec.template.spec.containers.image"), "<string>", "Container image name")
}

func scaleAndRestart(tn *tenant, kind string, r resource) {
	name := "rolled-" + r.Resource
	ref := r.Resource + "/" + name
	tn.w.apply(strings.Replace(twoContainers(name, "app:1"), "Deployment", kind, 1))
	tn.w.kubectl("rollout", "status", ref, waitFlag)
	tn.c.get(r, name, is(".status.readyReplicas", "1"))

	tn.w.kubectl("scale", ref, "--replicas=2")
	tn.w.kubectl("rollout", "status", ref, waitFlag)
	tn.c.get(r, name, is(".status.readyReplicas", "2"))

	tn.w.kubectl("rollout", "restart", ref)
	tn.w.kubectl("rollout", "status", ref, waitFlag)
	restarted := has(".spec.template.metadata.annotations", "restartedAt")
	tn.c.get(r, name, append(intact("app:1"), restarted, observed, is(".status.updatedReplicas", "2"))...)
}

// helmLifeCycle takes the chart of helm create from install to uninstall. If
// refused is set, the upgrade must work only on the server side.
func helmLifeCycle(tn *tenant, release string, refused bool, flags ...string) {
	t, chart, name := tn.t, filepath.Join(tn.t.TempDir(), "chart"), release+"-chart"
	helm := func(args ...string) error {
		_, err := tn.w.Helm(t.Context(), append(args, "--namespace="+tn.name)...)
		return err
	}
	deploy := func(command, tag string, flags ...string) error {
		return helm(append([]string{command, release, chart, "--set=image.tag=" + tag, "--wait", waitFlag}, flags...)...)
	}
	running := func(tag string) []expectation {
		return []expectation{
			is(podContainers+"[0].image", "nginx:"+tag), is(podContainers+"[0].ports[0].name", "http"),
			observed, is(".status['replicas','updatedReplicas','readyReplicas']", "1 1 1"),
		}
	}
	check(t, helm("create", chart))
	check(t, deploy("install", "one", flags...))
	tn.c.get(deployments, name, running("one")...)
	tn.c.await(services, name)

	err := deploy("upgrade", "two", flags...)
	if refused {
		check(t, refusedAsLossy(err))
		tn.w.get(deployments, name, running("one")...)
		err = deploy("upgrade", "two", "--server-side=true")
	}
	check(t, err)
	tn.c.get(deployments, name, running("two")...)

	check(t, helm("uninstall", release, "--wait", waitFlag))
	for _, r := range []resource{deployments, services, serviceAccounts} {
		tn.c.awaitGone(r, name)
	}
}
