package e2e

import (
	"fmt"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func TestUnwitnessedDeletions(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(deployment("web"), claim("data"), claim("seen"), workload("StatefulSet", "db", ""))
	tn.awaitBinding(is(".status.counts.synced", "4"))
	tn.w.delete(claims, "seen")
	tn.c.awaitGone(claims, "seen")
	data := tn.c.get(claims, "data")
	tn.inLongOutage(func() {
		tn.w.delete(deployments, "web")
		tn.w.delete(statefulSets, "db")
		tn.w.delete(claims, "data")
		tn.w.awaitGone(claims, "data")
		tn.w.apply(claim("data"))
	})
	tn.c.awaitGone(deployments, "web")
	tn.awaitBinding(condition("Held", "True"), is(".status.counts.held", "2"), condition("Ready", "True"))
	tn.c.get(claims, "data", untouched(data), heldFor("Unwitnessed"))
	tn.w.awaitWarning("data", "Unwitnessed", "wsync release")
	contains(t, tn.admin("release"), "persistentvolumeclaims", "statefulsets.apps", "Unwitnessed")
	if wsync(t, "", "release", tn.name, "--delete", "--kubeconfig", tn.c.Kubeconfig).ExitCode != 1 {
		t.Fatal("release went ahead unconfirmed")
	}
	tn.c.get(statefulSets, "db", heldFor("Unwitnessed"), is(`.metadata.annotations.wsync\.dev/release`, ""))

	tn.admin("release", "--delete", "--yes")
	tn.c.awaitGone(statefulSets, "db")
	tn.c.await(claims, "data", replaced(data), heldFor(""))
	tn.awaitBinding(condition("Held", "False"))
	contains(t, tn.admin("release"), "Nothing waits")
}

func TestMassDeletion(t *testing.T) {
	t.Parallel()
	// The fewest deletions, of the most copies, that pass the default limits.
	const total, deleted = 41, 21
	tn := newTenant(t, setup{})
	tn.awaitBinding(is(".spec.massDeletion.count", "20"), is(".spec.massDeletion.percent", "50"))
	for i := range total {
		tn.w.apply(configMap(fmt.Sprint("cm", i), ""))
	}
	tn.c.awaitCount(configMaps, "test", total)
	tn.inLongOutage(func() {
		for i := range deleted {
			tn.w.delete(configMaps, fmt.Sprint("cm", i))
		}
	})
	tn.awaitBinding(reason("Held", "MassDeletion"), is(".status.counts.held", fmt.Sprint(deleted)))
	tn.c.awaitCount(configMaps, "wsync.dev/held", deleted)
	tn.admin("release", "--delete", "--yes")
	tn.c.awaitCount(configMaps, "test", total-deleted)
	tn.awaitBinding(condition("Held", "False"))
}

func TestPruningWhileDownNeedsNoAdmin(t *testing.T) {
	long(t)
	t.Parallel()
	const runs = 200
	tn := newTenant(t, setup{})
	for i := range runs {
		// With no completions a Job finishes without a pod.
		tn.w.apply(withSpec(job(fmt.Sprint("run", i), "succeed"), "completions: 0"))
	}
	for i := range runs {
		tn.w.await(jobs, fmt.Sprint("run", i), condition("Complete", "True"))
	}
	tn.inLongOutage(func() {
		tn.w.kubectl("delete", "--raw", "/apis/batch/v1/namespaces/"+tn.name+"/jobs?propagationPolicy=Background")
	})
	tn.c.awaitCount(jobs, "", 0)
	tn.awaitBinding(condition("Held", "False"), is(".status.counts.synced", "0"))
}

func TestPrunedRunTakesItsPodsAndClaims(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(jobWith("run", "succeed", oneContainer+`, volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]`))
	tn.w.await(jobs, "run", condition("Complete", "True"))
	tn.c.awaitCount(claims, "", 1)
	tn.w.delete(jobs, "run")
	for _, r := range []resource{jobs, pods, claims} {
		tn.c.awaitCount(r, "", 0)
	}
	tn.expectMadeOnce(jobs, "run")

	// It still counts for its dependants, and explain knows that.
	tn.w.apply(dependingOn(configMap("after-run", ""), tn.w.ref("batch/Job", "run")))
	tn.c.await(configMaps, "after-run")
	contains(t, tn.explained("cm/after-run"), "all that comes before it is healthy")
}

func TestNamespaceWithOthersObjectsIsHeld(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(deployment("web"), service("web", "ports: [{port: 80}]"))
	tn.c.await(services, "web")
	tn.c.apply(configMap("admins", ""))
	tn.w.global().delete(namespaces, tn.name)
	tn.awaitBinding(reason("Held", "NotEmpty"), says("Held", "has configmaps/admins"))
	tn.c.absent(deployments, "web")
	tn.c.get(configMaps, "admins")
	tn.admin("release", "--delete", "--yes")
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}

func TestNamespaceMadeAgainAfterAWipeGetsOldClaimsByAdoption(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(everyDefault[statefulSets])
	made := tn.c.await(claims, "data-it-0")
	tn.w.delete(statefulSets, "it")
	tn.c.awaitGone(statefulSets, "it")
	// A mirror that is terminating needs the agent, and would keep its namespace.
	tn.c.awaitGone(pods, "it-0")
	tn.settle()
	tn.w.awaitGone(pods, "it-0")
	tn.whileDown(func() {
		tn.w.global().delete(namespaces, tn.name)
		tn.w.global().awaitGone(namespaces, tn.name)
		tn.addNamespace(tn.name).apply(everyDefault[statefulSets])
		tn.w.global().delete(targets, tn.name)
		tn.bind()
	})
	tn.awaitBinding(reason("Held", "TargetReplaced"))
	tn.admin("release", "--adopt", "--yes")
	tn.w.await(statefulSets, "it", observed)
	tn.awaitBinding(condition("Held", "False"), condition("Synced", "True"))
	tn.c.get(claims, "data-it-0", untouched(made))
}

func TestDeselectedNamespaceIsHeldAndReturns(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	expectUntouched := tn.populate()
	tn.w.global().patch(namespaces, tn.name, "metadata: {labels: {tenant: null}}")
	tn.awaitBinding(reason("Held", "Deselected"), is(".status.counts.held", "4"))
	tn.addNamespace(tn.name)
	tn.awaitBinding(condition("Held", "False"), is(".status.counts.synced", "4"))
	expectUntouched()
}

func TestDeletedTargetHoldsEverything(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	expectUntouched := tn.populate()
	tn.w.global().delete(targets, tn.name)
	tn.w.delete(claims, "data")
	tn.awaitBinding(reason("Ready", "TargetMissing"), condition("Held", "True"))
	tn.bind()
	tn.awaitBinding(reason("Held", "TargetReplaced"))
	tn.w.global().await(targets, tn.name, says("Ready", "wsync release"))
	expectUntouched()

	// What still has its original is not deleted, whatever the answer.
	web := tn.c.get(deployments, "web")
	tn.admin("release", "--delete", "--yes")
	tn.c.awaitGone(claims, "data")
	tn.awaitReady()
	tn.c.await(deployments, "web", untouched(web), is(`.metadata.annotations.wsync\.dev/release`, ""))
}

func inCluster(tn *tenant) func(audit.Event) bool {
	return func(e audit.Event) bool { return e.Namespace == tn.c.namespace || e.Name == tn.c.namespace }
}

func TestWipedWorkspaceIsRestoredSlowlyAndAdopted(t *testing.T) {
	long(t)
	t.Parallel()
	server := ownWorkspace(t)
	tn := newTenant(t, setup{workspace: server.Endpoint})
	expectUntouched := tn.populate()
	tn.w.apply(job("done", "succeed"), job("pruned", "succeed"))
	tn.w.await(jobs, "done", condition("Complete", "True"))
	tn.w.await(jobs, "pruned", condition("Complete", "True"))
	tn.w.delete(jobs, "pruned")
	tn.c.awaitGone(jobs, "pruned")

	writes := tn.watchWrites()
	check(t, server.Wipe(t.Context()))
	tn.awaitBinding(condition("Ready", "False"), says("Ready", "if the workspace was wiped"))
	tn.bind()
	tn.awaitBinding(reason("Held", "TargetReplaced"), says("Held", "wiped"))
	// A backup has no status, and still has the Job that was pruned since.
	tn.addNamespace(tn.name).apply(configMap("cm", "restored"), job("pruned", "succeed"))
	contains(t, tn.admin("release"), "All writes are held", "persistentvolumeclaims")
	none(t, writes().Where(inCluster(tn)))

	tn.admin("release", "--adopt", "--yes")
	tn.c.await(configMaps, "cm", is(".data.key", "restored"))
	tn.awaitBinding(reason("Held", "AwaitingRestore"), is(".status.counts.held", "4"))
	tn.w.apply(deployment("web"), claim("data"), job("run", "hold"), job("done", "succeed"))
	tn.w.await(jobs, "done", condition("Complete", "True"))
	tn.w.await(jobs, "pruned", reason("Failed", "RunLost"))
	tn.w.await(deployments, "web", observed, is(".status.readyReplicas", "1"))
	tn.awaitBinding(condition("Held", "False"), condition("Synced", "True"))
	expectUntouched()
	for _, name := range []string{"run", "done", "pruned"} {
		tn.expectMadeOnce(jobs, name)
	}
	tn.expectWorkspaceToken(decoded(t, tn.c.get(secrets, tn.tokenSecret("web")), "token"), "default")
}

func TestRestoredSnapshotHoldsEverythingAndRerunsNothing(t *testing.T) {
	long(t)
	t.Parallel()
	server := ownWorkspace(t)
	// No periodic beat falls within the test, so it is the pruning that leaves one.
	tn := newTenant(t, setup{workspace: server.Endpoint, agentArgs: []string{"--heartbeat-interval=1h"}})
	expectUntouched := tn.populate()
	tn.w.apply(withSpec(job("pruned", "succeed"), "suspend: true"))
	tn.w.await(jobs, "pruned", condition("Suspended", "True"))
	snapshot, err := server.Snapshot()
	check(t, err)
	tn.w.patch(jobs, "pruned", "spec: {suspend: false}")
	tn.w.await(jobs, "pruned", condition("Complete", "True"))
	tn.w.apply(configMap("cm", "newer"), configMap("younger", ""))
	tn.c.await(configMaps, "cm", is(".data.key", "newer"))
	younger := tn.c.await(configMaps, "younger")
	tn.w.delete(jobs, "pruned")
	tn.c.awaitGone(jobs, "pruned")

	writes := tn.watchWrites()
	check(t, server.Restore(t.Context(), snapshot))
	tn.awaitBinding(reason("Held", "WorkspaceRestored"))
	// The hold outlasts both the agent and the binding.
	tn.whileDown(func() {
		tn.c.global().delete(bindings, tn.name)
		tn.bind()
	})
	tn.awaitBinding(reason("Held", "WorkspaceRestored"))
	none(t, writes().Where(inCluster(tn)))
	tn.admin("unbind", "--keep-workloads", "--yes")
	writes = tn.watchWrites()
	tn.bind()
	tn.awaitBinding(reason("Held", "WorkspaceRestored"))
	none(t, writes().Where(inCluster(tn)))

	tn.admin("release", "--adopt", "--yes")
	tn.c.await(configMaps, "cm", is(".data.key", "old"))
	tn.c.await(configMaps, "younger", untouched(younger), heldFor("AwaitingRestore"))
	tn.w.await(jobs, "pruned", reason("Failed", "RunLost"))
	tn.w.apply(job("fresh", "succeed"))
	tn.w.await(jobs, "fresh", condition("Complete", "True"))
	tn.expectMadeOnce(jobs, "pruned")
	expectUntouched()
}
