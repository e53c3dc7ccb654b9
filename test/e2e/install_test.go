package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// No container runs here. These tests run the command of each of the chart's pods
// as a process, with a token of the pod's ServiceAccount.

const (
	chartDir   = "../../contrib/chart"
	bindingCRD = "workspacebindings.wsync.dev"
	agentUser  = "system:serviceaccount:wsync-system:wsync"
)

var (
	webhookConfigurations = gvr("admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations")
	resourceQuotas        = gvr("", "v1", "resourcequotas")
)

// installation is a tenant with a cluster of its own, as the chart is for a whole one.
type installation struct {
	*tenant
	system side
}

func prepareInstallation(t *testing.T, workspace *testbed.Server) installation {
	everything := writeFile(t, "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [{level: Metadata, users: ['"+agentUser+"']}]}")
	own, err := testbed.StartCluster(t.Context(), filepath.Join(runDir, uniqueName()), testbed.Options{APIServerArgs: []string{"--audit-policy-file=" + everything}})
	check(t, err)
	t.Cleanup(own.Stop)
	tn := prepareTenant(t, setup{cluster: own, workspace: workspace.Endpoint})
	return installation{tn, tn.c.in("wsync-system")}
}

func (in installation) run(args ...string) testbed.Result {
	in.t.Helper()
	return wsync(in.t, "", append(args, "--kubeconfig", in.c.Kubeconfig)...)
}

func accountToken(s side, account string) string {
	s.t.Helper()
	token, err := s.Client.CoreV1().ServiceAccounts(s.namespace).CreateToken(s.t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(s.t, err)
	return token.Status.Token
}

// podCommand returns the arguments of a workload's container, and its account's kubeconfig.
func (in installation) podCommand(workload *unstructured.Unstructured) (args []string, kubeconfig string) {
	in.t.Helper()
	kubeconfig, err := in.c.KubeconfigFor(accountToken(in.system, field(workload, ".spec.template.spec.serviceAccountName")))
	check(in.t, err)
	return strings.Fields(field(workload, ".spec.template.spec.containers[0].args[*]")), kubeconfig
}

// playAgent differs from the pod in its addresses, which are on loopback.
func (in installation) playAgent(more ...string) {
	in.t.Helper()
	args, kubeconfig := in.podCommand(in.system.get(deployments, "wsync"))
	in.setup.cluster.AgentKubeconfig = kubeconfig
	in.agent = in.anotherAgent(slices.Concat(args[1:], withWebhook(in.t), []string{"--binding-selector="}, more)...)
	in.c.global().await(webhookConfigurations, "wsync")
	in.awaitReady()
	in.c.namespace = in.mapped(in.name)
}

// helm runs a command that has a hook. A quota keeps the stand-in for a kubelet
// from ending the hook's Job, until its command has been run.
func (in installation) helm(hook string, args ...string) {
	in.t.Helper()
	in.system.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pause}, spec: {hard: {pods: '0'}}}")
	in.system.await(resourceQuotas, "pause", isNot(".status.used.pods", ""))
	done := make(chan error, 1)
	go func() {
		_, err := in.c.Helm(in.t.Context(), append(args, "--namespace=wsync-system")...)
		done <- err
	}()
	var job *unstructured.Unstructured
	eventually(in.t, func(ctx context.Context) (err error) {
		if len(done) > 0 {
			in.t.Fatalf("helm ended before its hook: %v", <-done)
		}
		job, err = in.system.client(jobs).Get(ctx, hook, metav1.GetOptions{})
		return err
	})
	command, kubeconfig := in.podCommand(job)
	result := wsync(in.t, "", append(command, "--kubeconfig", kubeconfig)...)
	if check(in.t, result.Err()); strings.Contains(result.Stderr, "warning") {
		in.t.Fatal(result.Stderr)
	}
	in.system.delete(resourceQuotas, "pause")
	check(in.t, <-done)
}

const runsSchema = ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.runs.type"

// ageCRD makes the CRD look as if an earlier release of manager had applied it.
func (in installation) ageCRD(manager string) {
	in.t.Helper()
	in.c.kubectl("patch", "crd", bindingCRD, "--field-manager="+manager, "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/runs"}]`)
}

func (in installation) expectNoRefusals() {
	in.t.Helper()
	events, err := in.c.Audit.All()
	check(in.t, err)
	if len(events.Where(func(e audit.Event) bool { return e.Verb == "watch" })) == 0 {
		in.t.Fatal("the audit log has none of the agent's reads")
	}
	if refused := events.Where(func(e audit.Event) bool { return e.Code == http.StatusForbidden }); len(refused) > 0 {
		in.t.Fatalf("the chart's rights are not enough:\n%s", refused)
	}
}

// expectSurvival checks that workloads outlive uninstall, and are taken up again by reinstall.
func (in installation) expectSurvival(uninstall, reinstall func()) {
	in.t.Helper()
	in.awaitWebhook()
	in.w.apply(job("run", "hold"), job("done", "succeed"), deployment("kept"), pod("bare", ""))
	in.w.await(jobs, "done", condition("Complete", "True"))
	in.w.await(jobs, "run", is(".status.active", "1"))
	in.w.await(deployments, "kept", is(".status.readyReplicas", "1"))
	in.c.await(pods, "bare", is(".status.phase", "Running"))
	kept, running := in.c.get(deployments, "kept"), in.c.list(pods, "")

	uninstall()
	in.system.absent(deployments, "wsync")
	in.system.absent(deployments, "wsync-webhook")
	in.system.get(deployments, "wsync-dns")
	in.system.absent(secrets, "wsync.tls")
	in.c.global().absent(clusterRoles, "wsync")
	in.c.global().absent(webhookConfigurations, "wsync")
	in.c.global().get(crds, bindingCRD)
	if left := in.c.kubectl("get", "jobs,pods", "-o", "jsonpath={..finalizers}"); strings.Contains(left, "wsync.dev") {
		in.t.Fatalf("finalizers are left: %s", left)
	}
	check(in.t, in.agent.Stop())
	in.c.apply(pod("no-webhook", ""))

	reinstall()
	in.playAgent()
	in.c.await(jobs, "run", has(".metadata.finalizers", "wsync.dev"))
	in.finishRun()
	in.w.await(jobs, "run", condition("Complete", "True"))
	in.c.get(deployments, "kept", untouched(kept), is(".metadata.generation", "1"))
	for i := range running {
		in.c.get(pods, running[i].GetName(), untouched(&running[i]))
	}
	in.expectMadeOnce(jobs, "run")
	in.expectMadeOnce(jobs, "done")
}

func TestInstallGivesJustEnoughRights(t *testing.T) {
	t.Parallel()
	in, listed, late, unlisted := prepareInstallation(t, plainHub(t)), newWidgets(t), newWidgets(t), newWidgets(t)
	for _, w := range []widgets{listed, late, unlisted} {
		w.install(in.c)
	}
	in.bind("--resources", listed.name())
	in.c.global().patch(namespaces, "wsync-system", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	installed := in.run("install")
	check(t, installed.Err())
	contains(t, installed.Stderr, "applied deployments.apps wsync-system/wsync")
	in.system.get(deployments, "wsync", is(".status.readyReplicas", "2"))
	in.system.awaitCount(pods, "", 6)
	for _, pod := range in.system.list(pods, "") {
		check(t, is(".spec.priority", "2000000000")(&pod)) // twice what an admin's class can have
	}

	in.c.global().patch(bindings, in.name, `spec: {namespaces: {max: 9, templates: [
  {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: logs}, rules: [{apiGroups: [""], resources: [pods/log], verbs: [get]}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: logs}, roleRef: {kind: Role, name: logs}, subjects: [{kind: ServiceAccount, name: default}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: support}]}]}}`)
	in.bind()
	in.playAgent("--leader-elect=true")
	in.awaitWebhook()
	for _, right := range []string{"list " + unlisted.name(), "patch nodes", "create persistentvolumes", "create clusterroles", "list leases", "patch mutatingwebhookconfigurations/other"} {
		answer, _ := in.c.Kubectl(t.Context(), "", append([]string{"auth", "can-i", "--as", agentUser, "-n", in.c.namespace}, strings.Fields(right)...)...)
		contains(t, right+": "+answer, ": no")
	}

	doomed := in.addNamespace(in.name + "-doomed")
	doomed.apply(configMap("cm", ""), serviceAccount("sa"), claim("data"), service("web", "ports: [{port: 80}]"), cronJob("cron"), job("job", "succeed"),
		deployment("web"), workload("StatefulSet", "sts", ""), workload("DaemonSet", "ds", ""), listed.object("widget", "size: 1"))
	doomed.await(jobs, "job", condition("Complete", "True"))
	doomed.await(statefulSets, "sts", is(".status.readyReplicas", "1"))
	in.awaitBinding(is(".status.counts.synced", "10"))
	in.addNamespace(in.name + "-shared")
	gone, shared := in.mapped(doomed.namespace), in.c.in(in.mapped(in.name+"-shared"))
	shared.apply(unlisted.object("admins", ""))
	in.w.global().delete(namespaces, doomed.namespace)
	in.w.global().delete(namespaces, in.name+"-shared")
	in.c.global().await(namespaces, shared.namespace, heldFor("NotEmpty"))
	in.awaitBinding(has(".status.held", unlisted.name()+"/admins"))
	in.c.global().awaitGone(namespaces, gone)
	in.expectNoRefusals()

	in.c.kubectl("patch", "workspacebinding", in.name, "--type=json", "-p", fmt.Sprintf(`[{"op": "add", "path": "/spec/resources/-", "value": %q}]`, late.name()))
	// The workspace is prepared for it, and the cluster is not.
	check(t, in.tryBind("--resources", listed.name()+","+late.name(), "-o", "-").Err())
	in.awaitBinding(condition("Ready", "False"), says("Ready", late.name()), has(".status.resources", "run `wsync bind` again, or add it to the chart's resources"))
	in.bind()
	in.awaitReady()

	in.expectSurvival(func() {
		contains(t, in.run("uninstall").Stderr, "nothing was changed")
		check(t, in.run("uninstall", "--yes").Err())
	}, func() {
		in.helm("wsync-crd", "install", "wsync", chartDir, "--create-namespace", "--take-ownership", "--force-conflicts")
	})
	contains(t, in.run("install").Stderr, "use `helm upgrade`")
	contains(t, in.run("uninstall", "--yes").Stderr, "use `helm uninstall`")
	in.admin("unbind", "--yes")
	in.c.global().absent(clusterRoles, "wsync-binding-"+in.name)

	// Once the namespaces that stayed have gone, no pod needs the DNS server any more.
	in.system.awaitCount(services, "wsync.dev/nameserver", 1)
	in.c.global().delete(namespaces, shared.namespace)
	in.c.global().delete(namespaces, in.c.namespace)
	in.admin("unbind", "--yes")
	in.helm("wsync-uninstall", "uninstall", "wsync")
	left := in.system.kubectl("get", "deploy,pdb,quota,sa,role,rolebinding,clusterrole,clusterrolebinding", "-l", "app.kubernetes.io/name=wsync", "-o", "name")
	if left != "" {
		t.Errorf("the uninstall left:\n%s", left)
	}
}

func TestHelmInstallsUpgradesAndUninstalls(t *testing.T) {
	long(t)
	t.Parallel()
	in := prepareInstallation(t, plainHub(t))
	in.c.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: wsync-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	values := writeFile(t, fmt.Sprintf(`bindings: {%s: {syncTarget: %[1]s, namespaces: {templates: [{apiVersion: v1, kind: LimitRange, metadata: {name: limits}}]}}}`, in.name))
	in.helm("wsync-crd", "install", "wsync", chartDir, "-f", values)
	in.applyPrinted(in.w, "workspace")
	in.supplySecret()
	in.playAgent()

	contains(t, in.tryBind("--resources", "roles.rbac.authorization.k8s.io").Stderr, "comes from the chart's values")
	in.ageCRD("helm")
	check(t, in.tryBind().Err())
	in.c.global().get(crds, bindingCRD, is(runsSchema, ""))
	in.helm("wsync-crd", "upgrade", "wsync", chartDir, "-f", values, "--set", "agent.replicas=1")
	in.c.global().get(crds, bindingCRD, is(runsSchema, "array"))
	in.expectNoRefusals()

	in.expectSurvival(func() { in.helm("wsync-uninstall", "uninstall", "wsync") }, func() {
		check(t, in.run("install", "-f", values, "--set", "bindings.dropped.syncTarget=other").Err())
		contains(t, in.run("install", "-f", values).Stderr, "deleted workspacebindings.wsync.dev dropped")
	})

	in.system.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: '0'}}}")
	in.system.await(resourceQuotas, "full", isNot(".status.used.pods", ""))
	eventually(t, func(context.Context) error {
		if stuck := in.run("install", "-f", values, "--image", "wsync:next", "--timeout=2s"); stuck.ExitCode != 1 || !strings.Contains(stuck.Stderr, "exceeded quota") {
			return fmt.Errorf("a stuck rollout ended with %d:\n%s", stuck.ExitCode, stuck.Stderr)
		}
		return nil
	})

	// Without an agent, its webhook would refuse every pod.
	check(t, in.agent.Stop())
	check(t, in.run("install", "--set", "agent.enabled=false", "--wait=false").Err())
	in.c.global().absent(webhookConfigurations, "wsync")
}

// applyPrinted does as the docs say: kubectl cannot apply an object along with its
// new CRD, so it may take a second try.
func (tn *tenant) applyPrinted(s side, half string) {
	tn.t.Helper()
	printed := wsync(tn.t, "", "bind", tn.name, "--print", half, "--sync-target-name", tn.name, "--namespace-selector", "tenant="+tn.name)
	check(tn.t, printed.Err())
	file := writeFile(tn.t, printed.Stdout)
	if _, err := s.Kubectl(tn.t.Context(), "", "apply", "-f", file); err != nil {
		contains(tn.t, err.Error(), "ensure CRDs are installed first")
		s.kubectl("wait", "--for=condition=Established", "crd", "--all")
	}
	_, err := s.Kubectl(tn.t.Context(), "", "apply", "-f", file)
	check(tn.t, err)
}

func (tn *tenant) supplySecret() {
	tn.t.Helper()
	token := tn.w.in("wsync-system").kubectl("create", "token", "wsync-agent-"+tn.name, "--duration=2160h")
	kubeconfig, err := tn.w.KubeconfigFor(strings.TrimSpace(token))
	check(tn.t, err)
	tn.c.in("wsync-system").kubectl("create", "secret", "generic", tn.name, "--from-file=kubeconfig="+kubeconfig)
}

// bindArgoWhileAdminEdits checks that a preset undoes no edit, even one that comes
// between bind's read and its write.
func (in installation) bindArgoWhileAdminEdits() {
	in.t.Helper()
	for _, kind := range []string{"Workflow", "WorkflowTemplate", "CronWorkflow"} {
		plural := strings.ToLower(kind) + "s"
		in.c.global().apply(strings.NewReplacer("widgets", plural, "Widget", kind).Replace(widgets{group: "argoproj.io"}.crd()))
		in.c.global().await(crds, plural+".argoproj.io", condition("Established", "True"))
	}
	slow := startProxy(in.t, in.c.Endpoint)
	slow.Set(proxy.Stall(), func(r proxy.Request) bool { return r.Verb == "patch" && r.Resource == bindings.Resource })
	var editing sync.WaitGroup
	editing.Go(func() {
		defer slow.Clear()
		if err := testbed.Eventually(in.t.Context(), patience, func(ctx context.Context) error {
			if slow.Hits() == 0 {
				return errors.New("bind has not patched the binding")
			}
			_, err := in.c.global().client(bindings).Patch(ctx, in.name, types.MergePatchType, []byte(`{"spec": {"transformations": [{"name": "images"}]}}`), metav1.PatchOptions{})
			return err
		}); err != nil {
			in.t.Error(err)
		}
	})
	bound := in.tryBind("--preset", "argo-workflows", "--to-kubeconfig", slow.Kubeconfig)
	editing.Wait()
	check(in.t, bound.Err())
	in.c.global().get(bindings, in.name, is(".spec.transformations[*].name", "images identity"))
}

func TestInstallAndBindByKubectlAlone(t *testing.T) {
	long(t)
	t.Parallel()
	in := prepareInstallation(t, ownWorkspace(t))
	printed := wsync(t, "", "install", "--print", "--set", "rbac.inventory=false")
	check(t, printed.Err())
	_, err := in.c.Kubectl(t.Context(), printed.Stdout, "apply", "-f", "-")
	check(t, err)
	in.applyPrinted(in.w, "workspace")
	in.applyPrinted(in.c, "cluster")
	in.supplySecret()
	in.playAgent()
	in.w.apply(job("run", "succeed"))
	in.w.await(jobs, "run", condition("Complete", "True"))
	in.expectNoRefusals()

	in.bindArgoWhileAdminEdits()
	in.awaitReady()
	in.c.await(gvr("rbac.authorization.k8s.io", "v1", "rolebindings"), "wsync-argo-executor")

	in.addNamespace(in.name + "-unseen")
	unseen := in.mapped(in.name + "-unseen")
	in.w.global().delete(namespaces, in.name+"-unseen")
	in.c.global().await(namespaces, unseen, heldFor("NotEmpty"))
	in.awaitBinding(has(".status.held", "set the chart's rbac.inventory"))
	in.admin("release", "--delete", "--yes")
	in.c.global().awaitGone(namespaces, unseen)

	// Git has no drift to mend.
	_, err = in.c.Kubectl(t.Context(), printed.Stdout, "diff", "-f", "-")
	check(t, err)
	check(t, in.run("uninstall", "--yes").Err())
	in.system.absent(deployments, "wsync")

	in.ageCRD("wsync-bind")
	in.helm("wsync-crd", "install", "wsync", chartDir, "--skip-crds", "--take-ownership", "--force-conflicts")
	in.c.global().get(crds, bindingCRD, is(runsSchema, "array"))
}
