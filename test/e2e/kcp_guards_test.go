package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

// bindExport gives the workspace Deployments and PodDisruptionBudgets from a new provider.
func (s side) bindExport() (provider *testbed.Endpoint) {
	provider = kcpWorkspace(s.t, uniqueName())
	schema := func(r resource) string {
		spec := importedCRD(s.t, cluster(s.t).Endpoint, r).Spec
		encoded, err := json.Marshal(spec.Versions[0].Schema.OpenAPIV3Schema)
		check(s.t, err)
		return fmt.Sprintf(`{apiVersion: apis.kcp.io/v1alpha1, kind: APIResourceSchema, metadata: {name: v1.%[1]s.%[2]s}, spec: {
  group: %[2]s, scope: Namespaced, names: {plural: %[1]s, singular: %[3]s, kind: %[4]s, listKind: %[4]sList},
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: %[5]s}]}}`,
			r.Resource, r.Group, spec.Names.Singular, spec.Names.Kind, encoded)
	}
	side{s.t, provider, ""}.apply(schema(deployments), schema(budgets), `{apiVersion: apis.kcp.io/v1alpha1,
  kind: APIExport, metadata: {name: compute}, spec: {latestResourceSchemas: [v1.deployments.apps, v1.poddisruptionbudgets.policy]}}`)
	eventually(s.t, func(ctx context.Context) error {
		return s.Apply(ctx, fmt.Sprintf(`{apiVersion: apis.kcp.io/v1alpha1, kind: APIBinding, metadata: {name: compute},
  spec: {reference: {export: {path: %q, name: compute}}}}`, provider.Path))
	})
	s.global().await(gvr("apis.kcp.io", "v1alpha1", "apibindings"), "compute", is(".status.phase", "Bound"))
	return provider
}

// asAgent runs kubectl as a dry run with the agent's account.
func (tn *tenant) asAgent(args ...string) error {
	token := tn.w.in("wsync-system").shared().Token("wsync-agent-" + tn.name)
	_, err := tn.w.Kubectl(tn.t.Context(), "", append(args, "--token="+token, "--dry-run=server")...)
	return err
}

func fenced(err error) bool { return strings.Contains(fmt.Sprint(err), "a wsync agent may") }

func (tn *tenant) awaitFence(inForce bool) {
	tn.t.Helper()
	eventually(tn.t, func(context.Context) error {
		if err := tn.asAgent("label", "namespace", "default", "a=b"); fenced(err) != inForce || !inForce && err != nil {
			return errors.Join(fmt.Errorf("want the write fence in force: %t", inForce), err)
		}
		return nil
	})
}

// followRemedy runs the command that the condition Guards gives for a provider.
func (tn *tenant) followRemedy(provider *testbed.Endpoint) {
	tn.t.Helper()
	message := field(tn.w.global().get(targets, tn.name), expect.ConditionPath("Guards", "message"))
	commands := regexp.MustCompile("`kubectl (get [^|]*) \\| kubectl --kubeconfig PROVIDER ([^`]*)`").FindStringSubmatch(message)
	if commands == nil {
		tn.t.Fatalf("no remedy in %q", message)
	}
	_, err := provider.Kubectl(tn.t.Context(), tn.w.kubectl(strings.Fields(commands[1])...), strings.Fields(commands[2])...)
	check(tn.t, err)
}

// kcp 0.26 applies a workspace's policies to kinds from an APIBinding, and newer kcp does not.
func TestGuardsAreProvedForEachSourceOfAPIs(t *testing.T) {
	t.Parallel()
	tn := prepareTenant(t, setup{workspace: kcpWorkspace(t, uniqueName()), spec: only("poddisruptionbudgets.policy")})
	provider := tn.w.bindExport()
	tn.bind()
	tn.awaitFence(true)
	err := tn.asAgent("create", "deployment", "web", "--image=app:1", "--namespace=default")
	providersOnly := !fenced(err)
	if providersOnly {
		check(t, err)
	}
	t.Log("this kcp applies only the provider's policies:", providersOnly)
	guards := func(expectations ...expectation) {
		t.Helper()
		tn.awaitBinding(append(expectations, condition("Ready", "True"))...)
		tn.w.global().await(targets, tn.name, expectations...)
	}
	unguarded := func(why string, parts ...string) {
		t.Helper()
		expectations := []expectation{condition("Guards", "False"), reason("Guards", why)}
		for _, part := range parts {
			expectations = append(expectations, says("Guards", part))
		}
		guards(expectations...)
		contains(t, tn.admin("status"), append(parts, "Unguarded")...)
	}

	// An earlier bind gave no right to policies where it imported nothing.
	roles := tn.w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "wsync-agent-"+tn.name, metav1.GetOptions{})
	check(t, err)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return rule.APIGroups[0] == admissionPolicies.Group })
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	check(t, err)
	tn.startAgent()
	tn.awaitReady()
	tn.w.global().await(targets, tn.name, says("Guards", "lacks the rights to install or try the admission policy wsync-lists-"+tn.name+" for poddisruptionbudgets.policy"))
	guards(condition("Guards", "False"), says("Guards", "wsync bind"))

	check(t, tn.tryBind().Err())
	if providersOnly {
		unguarded("NotInForce", "wsync-writes is not in force for poddisruptionbudgets.policy, so", "wsync-lists-"+tn.name+" is not in force for poddisruptionbudgets.policy, so")
		writes := tn.watchWrites()
		tn.whileDown(func() {})
		tn.settle()
		none(t, writes().Where(audit.Event.Succeeded))
		tn.followRemedy(provider)
	}
	guards(condition("Guards", "True"))

	check(t, tn.tryBind("--resources=deployments.apps,services").Err())
	if providersOnly {
		unguarded("NotInForce", "wsync-lists-"+tn.name+" is not in force for deployments.apps, so")
		tn.followRemedy(provider)
	}
	guards(condition("Guards", "True"))
	tn.c.namespace = tn.mapped(tn.name)
	changeImage(tn, tn.dropsListItems(), "set", "set", "image", "deployment/set", "main=app:2")
	tn.w.await(deployments, "set", observed, is(".status['replicas','updatedReplicas','availableReplicas']", "1 1 1"))
	contains(t, tn.admin("status", "--wait"), "Healthy")
	tn.expectQuiet()

	tn.whileDown(func() {
		tn.w.global().delete(admissionPolicyBindings, "wsync-writes")
		tn.awaitFence(false)
	})
	unguarded("NotInForce", "wsync-writes is not in force for namespaces, services", "run `wsync bind` again")
	check(t, tn.tryBind().Err())
	guards(condition("Guards", "True"))
}
