package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

func (s side) evict(name string) error {
	return s.Client.PolicyV1().Evictions(s.namespace).Evict(s.t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}})
}

func budget(name string, available int) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}", name, available)
}

// pauseDisruptionController has the cluster refuse that controller's writes to one budget.
func (tn *tenant) pauseDisruptionController(name string) {
	tn.t.Helper()
	tn.c.global().apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [policy], apiVersions: [v1], operations: [UPDATE], resources: [poddisruptionbudgets/status], resourceNames: [%s]}]},
  validations: [{expression: "request.namespace != '%s' || request.userInfo.username == 'system:apiserver'", message: paused}]}}`, tn.name, name, tn.c.namespace),
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, tn.name))
	eventually(tn.t, func(ctx context.Context) error {
		_, err := tn.c.client(budgets).Patch(ctx, name, types.MergePatchType, []byte(`{"status": {"expectedPods": 9}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		if got := fmt.Sprint(err); !strings.Contains(got, "paused") {
			return fmt.Errorf("the policy is not in force: %s", got)
		}
		return nil
	})
}

func TestEvictionsKeepToTheBudget(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, spec: only("pods", "statefulsets.apps", "poddisruptionbudgets.policy")})
	allows := func(count string) expectation { return is(".status.disruptionsAllowed", count) }

	tn.run("while the cluster's controller lags", func(t *testing.T, tn *tenant) {
		tn.w.apply(withSpec(workload("StatefulSet", "web", ""), "replicas: 3"), budget("web", 2))
		tn.w.await(budgets, "web", allows("1"))
		for i := range 3 {
			tn.w.await(pods, fmt.Sprint("web-", i), condition("Ready", "True"))
		}
		first, second := tn.c.get(pods, "web-0"), tn.c.get(pods, "web-1")
		tn.pauseDisruptionController("web")

		// Neither before the eviction has reached the cluster, nor afterwards, is another granted.
		expectRefusals := func() {
			t.Helper()
			tn.settle()
			for _, name := range []string{"web-1", "web-2"} {
				if err := tn.w.evict(name); !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
					t.Fatalf("evicting %s: got %v, want the budget's refusal", name, err)
				}
			}
		}
		tn.cProxy.Set(proxy.Stall(), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Resource == pods.Resource })
		check(t, tn.w.evict("web-0"))
		expectRefusals()
		tn.cProxy.Clear()
		tn.c.await(pods, "web-0", replaced(first))
		tn.c.get(budgets, "web", allows("0"))
		expectRefusals()
		tn.c.get(pods, "web-1", untouched(second))
	})

	tn.run("that the workspace does not know", func(t *testing.T, tn *tenant) {
		tn.w.apply(workload("StatefulSet", "db", ""), withMeta(pod("bare", ""), "labels: {app: db}"))
		tn.w.await(pods, "db-0", condition("Ready", "True"))
		tn.w.await(pods, "bare", condition("Ready", "True"))
		source, bare := tn.c.get(pods, "db-0"), tn.c.get(pods, "bare")
		tn.c.apply(budget("db", 2))
		tn.c.await(budgets, "db", observed, is(".status.currentHealthy", "2"))

		check(t, tn.w.evict("db-0"))
		check(t, tn.w.evict("bare"))
		tn.w.awaitWarning("db-0", "EvictionRefused", "needs 2 healthy pods")
		tn.w.await(pods, "db-0", showing(source))
		tn.awaitBinding(says("Synced", "refuses its eviction"))
		tn.c.get(pods, "bare", untouched(bare))

		// A Pod that has no original any more goes once it may.
		tn.c.delete(budgets, "db")
		tn.c.awaitGone(pods, "bare")
		tn.c.get(pods, "db-0", untouched(source))
	})
}

func TestNodeDrainDoesNotWaitForTheAgent(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: only("pods")})
	tn.w.apply(pod("seen", ""), pod("unseen", ""))
	for _, name := range []string{"seen", "unseen"} {
		tn.c.await(pods, name, is(".status.phase", "Running"), is(".metadata.finalizers", ""))
	}
	tn.w.patch(pods, "unseen", "metadata: {labels: {edited: later}}")
	tn.c.await(pods, "unseen", is(".metadata.labels.edited", "later"), is(".metadata.finalizers", ""))

	check(t, tn.c.client(pods).Delete(t.Context(), "seen", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	tn.w.awaitGone(pods, "seen")
	tn.whileDown(func() {
		check(t, tn.c.evict("unseen"))
		tn.c.awaitGone(pods, "unseen")
	})
	tn.w.await(pods, "unseen", is(".status.phase", "Failed"), is(".status.reason", "RunLost"))
	tn.expectMadeOnce(pods, "unseen")
}
