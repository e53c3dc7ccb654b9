package e2e

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// finishRun lets the pod of the held Job "run" end.
func (tn *tenant) finishRun() {
	tn.t.Helper()
	tn.c.awaitCount(pods, "job-name=run", 1)
	tn.c.patch(pods, tn.c.list(pods, "job-name=run")[0].GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
}

func TestJobCleanedUpByTTLWhileDownNeverRunsAgain(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(withMeta(withSpec(job("run", "hold"), "ttlSecondsAfterFinished: 0"), `annotations: {wsync.dev/propagate-deletion: "true"}`))
	tn.c.await(jobs, "run")
	writes := tn.watchWrites()
	tn.whileDown(func() {
		tn.finishRun()
		tn.c.await(jobs, "run", isNot(".metadata.deletionTimestamp", ""))
	})
	tn.c.awaitGone(jobs, "run")
	tn.settle()
	tn.expectMadeOnce(jobs, "run")
	tn.w.absent(jobs, "run")
	up := writes().Where(on(jobs, "run"), audit.Event.Succeeded, func(e audit.Event) bool { return e.Namespace == tn.name })
	if n := len(up); n < 2 || !up[n-1].Deleted() || !strings.Contains(string(up[n-2].Request), `"Complete"`) {
		t.Fatalf("want the final status and then the deletion, got:\n%s", up)
	}
}

func TestJobSelectors(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("plain", "succeed"), `{apiVersion: batch/v1, kind: Job, metadata: {name: manual}, spec: {manualSelector: true,
  selector: {matchLabels: {mine: "yes"}}, template: {metadata: {labels: {mine: "yes"}}, spec: {restartPolicy: Never, `+oneContainer+`}}}}`)
	tn.w.await(jobs, "plain", condition("Complete", "True"))
	made := tn.c.get(jobs, "plain")
	tn.c.get(jobs, "plain", has(".spec.selector", string(made.GetUID())))
	tn.w.await(jobs, "manual", condition("Complete", "True"))
	tn.c.get(jobs, "manual", is(".spec.selector.matchLabels", `{"mine":"yes"}`))
}

func TestFailedJobEndsAsFailed(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "fail"))
	tn.w.await(jobs, "run", condition("Failed", "True"), is(".status.failed", "1"))
}

// Before Kubernetes 1.31 a Job failed with no FailureTarget, and with its pods
// still counted. No cluster of today stores that, so this gives it to the
// workspace as the agent would.
func TestOlderClustersJobStatusIsAccepted(t *testing.T) {
	t.Parallel()
	tn := prepareTenant(t, setup{})
	tn.w.apply(job("run", "fail"))
	older := map[string]any{
		"startTime": "2024-01-01T00:00:00Z", "failed": int64(1), "ready": int64(1), "terminating": int64(1),
		"conditions": []any{map[string]any{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}},
	}
	write := func() error {
		original := tn.w.get(jobs, "run")
		original.Object["status"] = older
		_, err := tn.w.client(jobs).UpdateStatus(t.Context(), original, metav1.UpdateOptions{})
		return err
	}
	if err := write(); !apierrors.IsInvalid(err) {
		t.Fatalf("the workspace should refuse the status as it is, got %v", err)
	}
	kinds.For(jobs.GroupResource()).FitStatus(older, nil)
	check(t, write())
	tn.w.get(jobs, "run", condition("Failed", "True"), reason("Failed", "BackoffLimitExceeded"))
}

func TestRunningJobSurvivesLabelsAndPluginChanges(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "hold"), pod("bare", ""), deployment("web"))
	tn.w.await(jobs, "run", is(".status.active", "1"))
	tn.w.await(pods, "bare", is(".status.phase", "Running"))
	run, bare, web := tn.c.get(jobs, "run"), tn.c.get(pods, "bare"), tn.c.await(deployments, "web")

	tn.w.patch(pods, "bare", "metadata: {labels: {first: label}}")
	tn.c.await(pods, "bare", is(".metadata.labels.first", "label"))
	tn.w.kubectl("set", "image", "pod/bare", "main=app:2")
	bare = tn.c.await(pods, "bare", untouched(bare), is(".spec.containers[0].image", "app:2"))

	tn.configure("transformations: [{name: identity, config: {tokenSeconds: 7200}}]")
	tn.c.await(deployments, "web", isNot(".spec.template", field(web, ".spec.template")))
	tn.w.patch(jobs, "run", "{metadata: {labels: {added: later}}, spec: {activeDeadlineSeconds: 9999}}")
	tn.w.patch(pods, "bare", "metadata: {labels: {added: later}}")
	tn.c.await(jobs, "run", untouched(run), is(".metadata.labels.added", "later"), is(".spec.activeDeadlineSeconds", "9999"), is(".spec.template", field(run, ".spec.template")))
	tn.c.await(pods, "bare", untouched(bare), is(".metadata.labels.added", "later"), is(".spec", field(bare, ".spec")))
	tn.awaitBinding(condition("Synced", "True"), is(".status.counts.synced", "3"))
}

func TestPodGoesWithoutAKubelet(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	// With a node's name, the workspace waits for that node's kubelet.
	tn.w.apply(pod("free", ""), pod("pinned", "nodeName: testbed, "+oneContainer))
	tn.w.await(pods, "free", is(".status.phase", "Running"))
	tn.w.await(pods, "pinned", is(".status.phase", "Running"))
	tn.w.delete(pods, "pinned")
	tn.w.awaitGone(pods, "pinned")
	tn.c.absent(pods, "pinned")
	tn.w.global().delete(namespaces, tn.name)
	tn.w.global().awaitGone(namespaces, tn.name)
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}

func TestCustomRunIsStartedOnce(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{spec: "runs: [" + w.name() + "], propagateDeletions: []"})
	tn.w.apply(w.object("run", "size: 1"))
	tn.c.await(w.v1(), "run")
	tn.c.patch(w.v1(), "run", "status: {phase: Running}", "status")
	tn.c.delete(w.v1(), "run")
	tn.w.await(w.v1(), "run", is(".status.phase", "Failed"), reason("Failed", "RunLost"))
	tn.w.awaitWarning("run", "RunLost", "not started again")
	tn.expectQuiet()
	tn.expectMadeOnce(w.v1(), "run")
}

func TestDebugContainerIsRefusedVisibly(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(pod("bare", ""))
	made := tn.c.await(pods, "bare")
	tn.w.patch(pods, "bare", "spec: {ephemeralContainers: [{name: debug, image: busybox}]}", "ephemeralcontainers")
	tn.w.awaitWarning("bare", "Refused", "debug containers")
	tn.c.get(pods, "bare", untouched(made), is(".spec.ephemeralContainers", ""))
}
