package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

var (
	otherCluster = shared("other-cluster", testbed.StartCluster)
	copyStatuses = gvr("wsync.dev", "v1alpha1", "copystatuses")
)

// fleet is one workspace with two clusters, whose targets select the same namespaces.
type fleet struct {
	t          *testing.T
	east, west *tenant
}

func newFleet(t *testing.T, workspace *testbed.Endpoint, resources string) fleet {
	t.Helper()
	return fleetWith(newTenant(t, setup{workspace: workspace, spec: resources + ", variables: {site: east}"}), resources)
}

// fleetWith binds another cluster to a tenant's workspace.
func fleetWith(east *tenant, resources string) fleet {
	t, workspace := east.t, east.setup.workspace
	t.Helper()
	west := prepareTenant(t, setup{
		workspace: workspace, cluster: otherCluster(t), spec: resources + ", variables: {site: west}",
		bindArgs: []string{"--namespace-selector", "tenant=" + east.name},
	})
	west.bind()
	west.startAgent()
	west.awaitReady()
	return fleet{t, east, west}
}

func (f fleet) both() []*tenant { return []*tenant{f.east, f.west} }

// namespace makes one that both targets select.
func (f fleet) namespace(suffix, annotations string) side {
	f.t.Helper()
	w := f.east.w.in(f.east.name + "-" + suffix)
	w.global().apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {tenant: %s}, annotations: {%s}}}", w.namespace, f.east.name, annotations))
	w.await(serviceAccounts, "default")
	return w
}

func (tn *tenant) clusterSide(w side) side { tn.t.Helper(); return tn.c.in(tn.mapped(w.namespace)) }

func home(w side, expectations ...expectation) string {
	w.t.Helper()
	return field(w.global().await(namespaces, w.namespace, append(expectations, isNot(mark("target"), ""))...), mark("target"))
}

func (tn *tenant) onTarget(command string, args ...string) testbed.Result {
	tn.t.Helper()
	return wsync(tn.t, "", append([]string{command, tn.name, "--kubeconfig", tn.w.Kubeconfig}, args...)...)
}

// creations counts, by name, the objects of a resource that were ever made in both clusters.
func (f fleet) creations(r resource) map[string]int {
	f.t.Helper()
	counts := map[string]int{}
	for _, tn := range f.both() {
		events, err := tn.c.Audit.All()
		check(f.t, err)
		for _, e := range events.Where(audit.Event.Created, on(r, ""), func(e audit.Event) bool { return strings.HasPrefix(e.Namespace, tn.name) }) {
			counts[e.Name]++
		}
	}
	return counts
}

func (f fleet) expectQuiet() {
	f.t.Helper()
	f.west.settle()
	writes := f.west.watchWrites()
	f.east.expectQuiet()
	f.west.expectQuiet()
	none(f.t, writes())
}

func TestEachJobRunsOnceOnTwoClusters(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainHub(t).Endpoint, only("jobs.batch", "cronjobs.batch"))
	spaces := []side{f.namespace("all", "wsync.dev/placement: all")}
	for i := range 4 {
		spaces = append(spaces, f.namespace(fmt.Sprint(i), ""))
	}
	for i := range 20 {
		spaces[i%len(spaces)].apply(job(fmt.Sprint("build-", i), "succeed"))
	}
	spaces[0].apply(cronJob("nightly"))
	for i := range 20 {
		spaces[i%len(spaces)].await(jobs, fmt.Sprint("build-", i), condition("Complete", "True"))
	}
	var homes []string
	for _, w := range spaces {
		homes = append(homes, home(w))
	}
	if !slices.Contains(homes, f.east.name) || !slices.Contains(homes, f.west.name) {
		t.Errorf("the namespaces are not spread: %v", homes)
	}
	f.expectQuiet()
	made := f.creations(jobs)
	for i := range 20 {
		if name := fmt.Sprint("build-", i); made[name] != 1 {
			t.Errorf("%s was made %d times", name, made[name])
		}
	}
	if n := f.creations(cronJobs)["nightly"]; n != 1 {
		t.Errorf("the CronJob was made %d times", n)
	}

	// A run ends where it began, even if the tenant moves the claim by hand.
	w := f.namespace("moved", "wsync.dev/target: "+f.east.name)
	w.apply(job("long", "hold"))
	w.await(jobs, "long", is(".status.active", "1"))
	c := f.east.clusterSide(w)
	w.global().patch(namespaces, w.namespace, "metadata: {annotations: {wsync.dev/target: "+f.west.name+"}}")
	f.west.clusterSide(w)
	f.west.settle()
	c.patch(pods, c.awaitOne(pods, "job-name=long").GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
	w.await(jobs, "long", condition("Complete", "True"))
	c.awaitGone(jobs, "long")
	if n := f.creations(jobs)["long"]; n != 1 {
		t.Errorf("the moved Job was made %d times", n)
	}
}

func TestDeploymentOnBothClusters(t *testing.T) {
	t.Parallel()
	for name, workspace := range map[string]func(*testing.T) *testbed.Endpoint{
		"plain": func(t *testing.T) *testbed.Endpoint { return plainHub(t).Endpoint },
		"kcp":   kcpHub,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, workspace(t), only("configmaps", "deployments.apps", "replicasets.apps"))
			w := f.namespace("all", "wsync.dev/placement: all")
			// In each cluster its pods wait for a ConfigMap of that cluster's.
			w.apply(configMap("for-east", ""), deployment("plain"), withMeta(
				workload("Deployment", "web", oneContainer+`, volumes: [{name: v, configMap: {name: "for-${site}"}}]`), `annotations: {wsync.dev/variables: "true"}`))
			w.await(deployments, "web", is(".status.updatedReplicas", "2"), is(".status.availableReplicas", "1"), condition("Available", "False"))
			w.awaitOne(copyStatuses, "wsync.dev/target="+f.west.name+",wsync.dev/owner-name=web", is(".rolledOut", "false"), is(".status.updatedReplicas", "1"))
			contains(t, w.kubectl("rollout", "status", "deployment/web", "--watch=false"), "Waiting")
			w.apply(configMap("for-west", ""))
			contains(t, w.kubectl("rollout", "status", "deployment/web", "--timeout=90s"), "successfully rolled out")
			for _, tn := range f.both() {
				tn.clusterSide(w).get(deployments, "web", is(".status.availableReplicas", "1"))
				// Both clusters give this ReplicaSet the same name.
				w.awaitOne(replicaSets, "app=plain,wsync.dev/mirror="+tn.name, showing(tn.clusterSide(w).awaitOne(replicaSets, "app=plain")), is(".status.availableReplicas", "1"))
			}
			w.await(deployments, "plain", is(".status.availableReplicas", "2"))
			f.expectQuiet()

			// The home dies, and the other goes on.
			dead, alive := f.east, f.west
			if home(w) == f.west.name {
				dead, alive = alive, dead
			}
			dead.whileDown(func() {
				w.patch(deployments, "web", "spec: {replicas: 3}")
				w.await(deployments, "web", observed, is(".status.availableReplicas", "3"), says("wsync.dev/Stale", dead.name))
			})
			w.await(deployments, "web", observed, is(".status.availableReplicas", "6"), condition("wsync.dev/Stale", ""))

			w.global().patch(namespaces, w.namespace, "metadata: {annotations: {wsync.dev/placement: one}}")
			w.await(deployments, "web", is(".status.availableReplicas", "3"))
			w.awaitCount(copyStatuses, "", 0)
			alive.c.global().awaitCount(namespaces, "wsync.dev/binding="+alive.name+",kubernetes.io/metadata.name!="+f.east.c.namespace, 0)
		})
	}
}

func TestDrainLeavesTheOtherClusterUntouched(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainHub(t).Endpoint, only("deployments.apps", "statefulsets.apps", "persistentvolumeclaims", "jobs.batch", "cronjobs.batch"))
	leaving, staying := f.namespace("leaving", "wsync.dev/target: "+f.east.name), f.namespace("staying", "wsync.dev/target-selector: wsync.dev/target="+f.west.name)
	everywhere := f.namespace("all", "wsync.dev/placement: all")
	leaving.apply(deployment("web"), claim("files"), job("long", "hold"), strings.Replace(cronJob("nightly"), "suspend: true", "suspend: false", 1),
		withSpec(statefulSetWithClaim("db"), "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"))
	staying.apply(deployment("web"))
	everywhere.apply(deployment("web"))
	old, other, shared := f.east.clusterSide(leaving), f.west.clusterSide(staying), f.west.clusterSide(everywhere)
	files, data := old.await(claims, "files"), old.await(claims, "data-db-0", isNot(".metadata.ownerReferences", ""))
	// No controller lets go of the claim of a pod that is no more.
	old.apply(bornOf(claim("data-db-7"), old.get(statefulSets, "db")))
	surplus := old.get(claims, "data-db-7")
	leaving.await(jobs, "long", is(".status.active", "1"))
	staying.await(deployments, "web", is(".status.availableReplicas", "1"))
	everywhere.await(deployments, "web", is(".status.availableReplicas", "2"))
	f.west.settle()
	writes := f.west.watchWrites()

	check(t, f.east.onTarget("cordon").Err())
	f.east.w.global().await(targets, f.east.name, is(".spec.cordoned", "true"), observed)
	for i := range 3 {
		home(f.namespace(fmt.Sprint("new-", i), ""), is(mark("target"), f.west.name))
	}

	check(t, f.east.onTarget("drain", "--wait=false").Err())
	old.await(cronJobs, "nightly", is(".spec.suspend", "true"))
	leaving.apply(job("next", "succeed"))
	leaving.awaitWarning("next", "Waiting", "starts no more runs")
	eventually(t, func(context.Context) error {
		if result := f.east.onTarget("drain", "--timeout=1500ms"); result.Err() == nil || !strings.Contains(result.Stderr, "jobs.batch/long") {
			return fmt.Errorf("the drain does not wait for the Job: %s", result.Stderr)
		}
		return nil
	})
	old.patch(pods, old.awaitOne(pods, "job-name=long").GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
	check(t, f.east.onTarget("drain", "--timeout=90s").Err())

	moved := f.west.clusterSide(leaving)
	moved.await(deployments, "web")
	moved.await(cronJobs, "nightly", is(".spec.suspend", "false"))
	leaving.await(jobs, "next", condition("Complete", "True"))
	for r, name := range map[resource]string{deployments: "web", statefulSets: "db", jobs: "long", cronJobs: "nightly"} {
		old.awaitGone(r, name)
		leaving.get(r, name)
	}
	leaving.get(jobs, "long", condition("Complete", "True"))
	if overview := wsync(t, "", "status", f.east.name, "--kubeconfig", leaving.Kubeconfig).Stdout; strings.Contains(overview, "namespace "+leaving.namespace+" is") {
		t.Errorf("the drained target is said to have the namespace:\n%s", overview)
	}
	everywhere.await(deployments, "web", is(".status.availableReplicas", "1"))
	old.await(claims, "files", untouched(files), heldFor("Moved"))
	f.east.settle()
	old.get(claims, "data-db-0", untouched(data))
	old.get(claims, "data-db-7", untouched(surplus))
	old.delete(claims, "data-db-7")
	if made := f.creations(jobs); made["long"] != 1 || made["next"] != 1 {
		t.Errorf("the Jobs were made %v times", made)
	}
	none(t, writes().Where(func(e audit.Event) bool { return e.Namespace == other.namespace || e.Namespace == shared.namespace }))

	check(t, f.east.onTarget("drain", "--delete-claims", "--yes").Err())
	old.global().awaitGone(namespaces, old.namespace)
	leaving.get(claims, "files")
	check(t, f.east.onTarget("uncordon").Err())
	everywhere.await(deployments, "web", is(".status.availableReplicas", "2"))
	home(leaving, is(mark("target"), f.west.name))
}

func TestANamespaceThatStopsMatchingIsHandedOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainHub(t).Endpoint, only("configmaps", "persistentvolumeclaims", "jobs.batch", "cronjobs.batch", "deployments.apps")+`, propagateDeletions: ["*"]`)
	w := f.namespace("moving", "wsync.dev/target-selector: wsync.dev/target="+f.east.name)
	w.apply(job("migrate", "succeed"), dependingOn(deployment("app"), w.ref("batch/Job", "migrate")), claim("files"), job("long", "hold"), configMap("gate", ""),
		dependingOn(strings.Replace(cronJob("nightly"), "suspend: true", "suspend: false", 1), w.ref("/ConfigMap", "gate")))
	old := f.east.clusterSide(w)
	app, files := w.await(deployments, "app", observed, is(".status.availableReplicas", "1")), old.await(claims, "files")
	w.await(jobs, "long", is(".status.active", "1"))
	old.await(cronJobs, "nightly")
	// Neither a run that the other cluster has never seen, nor a dependency that has gone, is in the way.
	w.delete(jobs, "migrate")
	w.delete(configMaps, "gate")
	old.awaitGone(configMaps, "gate")
	f.west.whileDown(func() {})
	writes := f.east.watchWrites()

	w.global().patch(namespaces, w.namespace, "metadata: {annotations: {wsync.dev/target-selector: wsync.dev/target="+f.west.name+"}}")
	old.await(cronJobs, "nightly", is(".spec.suspend", "true"))
	f.east.settle()
	home(w, is(mark("target"), f.east.name))
	old.patch(pods, old.awaitOne(pods, "job-name=long").GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
	f.west.clusterSide(w).await(deployments, "app")
	old.awaitGone(deployments, "app")
	old.await(claims, "files", heldFor("Moved"))
	w.get(deployments, "app", untouched(app))
	w.get(jobs, "long", condition("Complete", "True"))
	none(t, writes().Where(audit.Event.Deleted, func(e audit.Event) bool { return e.Namespace == w.namespace }))

	// The tenant replaces the new, empty claim, and the data stays.
	w.delete(claims, "files")
	f.west.clusterSide(w).awaitGone(claims, "files")
	f.east.settle()
	old.get(claims, "files", untouched(files))
}

func TestALostClusterIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainHub(t).Endpoint, only("deployments.apps", "jobs.batch", "cronjobs.batch"))
	w := f.namespace("all", "wsync.dev/placement: all, wsync.dev/target: "+f.east.name)
	// The CronJob is east's alone, which holds up no wave in the west.
	w.apply(inWave(cronJob("nightly"), 0, "start"))
	f.east.clusterSide(w).await(cronJobs, "nightly")
	w.apply(inWave(deployment("web"), 1, "start"), job("long", "hold"))
	w.await(deployments, "web", is(".status.availableReplicas", "2"))
	w.await(jobs, "long", is(".status.active", "1"))

	check(t, f.east.agent.Stop())
	f.east.admin("unbind", "--keep-workloads", "--yes", "--from-kubeconfig", w.Kubeconfig)
	home(w, is(mark("target"), f.west.name))
	f.west.clusterSide(w).await(cronJobs, "nightly")
	w.await(jobs, "long", condition("Failed", "True"))
	w.await(deployments, "web", is(".status.availableReplicas", "1"))
	w.awaitCount(copyStatuses, "", 0)
	if n := f.creations(jobs)["long"]; n != 1 {
		t.Errorf("the Job was made %d times", n)
	}
}

func TestDrainSaysWhyItCannotGoOn(t *testing.T) {
	t.Parallel()
	resources := only("configmaps", "jobs.batch")
	f := fleetWith(newTenant(t, setup{proxied: true, spec: resources}), resources)
	w := f.namespace("leaving", "wsync.dev/target: "+f.east.name)
	w.apply(job("long", "hold"))
	w.await(jobs, "long", is(".status.active", "1"))
	contains(t, wsync(t, "", "drain", "nowhere", "--kubeconfig", w.Kubeconfig).Stderr, `no target "nowhere"`)

	f.east.whileDown(func() {
		f.east.wProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Path == "/apis/batch/v1" })
	})
	f.east.awaitBinding(says("Ready", "jobs.batch"))
	eventually(t, func(context.Context) error {
		if result := f.east.onTarget("drain", "--timeout=1500ms"); !strings.Contains(result.Stderr, "hands the namespace over: jobs.batch") {
			return fmt.Errorf("the drain does not wait for Jobs: %s", result.Stdout+result.Stderr)
		}
		return nil
	})
	home(w, is(mark("target"), f.east.name))
}
