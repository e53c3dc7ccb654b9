package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// ref writes a reference to an object in this side's namespace. kind is GROUP/KIND.
func (s side) ref(kind, name string) string {
	return strings.Replace(kind, "/", "/namespaces/"+s.namespace+"/", 1) + "/" + name
}

func dependingOn(manifest string, refs ...string) string {
	return withMeta(manifest, fmt.Sprintf("annotations: {wsync.dev/depends-on: %q}", strings.Join(refs, ",")))
}

func inWave(manifest string, wave int, group string) string {
	return withMeta(manifest, fmt.Sprintf(`annotations: {wsync.dev/wave: "%d", wsync.dev/wave-group: %q}`, wave, group))
}

// stuckUntil is a Deployment whose pods wait for a ConfigMap.
func stuckUntil(name, configMap string) string {
	return workload("Deployment", name, oneContainer+", volumes: [{name: v, configMap: {name: "+configMap+"}}]")
}

// secondNamespace returns both sides of another namespace of the tenant's.
func (tn *tenant) secondNamespace() (w, c side) {
	tn.t.Helper()
	w = tn.addNamespace(tn.name + "-second")
	return w, tn.c.in(tn.mapped(w.namespace))
}

// first waits for the audit log to have a request by anybody in this namespace.
func (s side) first(matches ...func(audit.Event) bool) (found audit.Event) {
	s.t.Helper()
	eventually(s.t, func(context.Context) error {
		all, err := s.Audit.All()
		if err != nil {
			return err
		}
		if all = all.Where(append(matches, func(e audit.Event) bool { return e.Namespace == s.namespace })...); len(all) == 0 {
			return fmt.Errorf("the audit log has no such request in %s", s.namespace)
		}
		found = all[0]
		return nil
	})
	return found
}

func inSequence(t *testing.T, events ...audit.Event) {
	t.Helper()
	if !slices.IsSortedFunc(events, func(a, b audit.Event) int { return a.Received.Compare(b.Received) }) {
		t.Fatalf("these should have happened in this order:\n%s", audit.Events(events))
	}
}

func TestThreeStagesAppliedInReverse(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{})
	shop, shopCopies := tn.secondNamespace()
	database, operator := "Widget."+w.group+" "+tn.name+"/database", "Deployment.apps "+tn.name+"/operator"

	shop.apply(dependingOn(deployment("app"), tn.w.ref(w.group+"/Widget", "database")))
	shop.awaitWarning("app", "Waiting", "waiting for "+database+", which does not exist")
	tn.w.apply(withMeta(w.object("database", "size: 1"), "annotations: {config.kubernetes.io/depends-on: "+tn.w.ref("apps/Deployment", "operator")+"}"))
	tn.w.apply(stuckUntil("operator", "licence"))
	tn.w.await(deployments, "operator", is(".status.updatedReplicas", "1"))
	chain := database + ", which waits for " + operator + ", which is not healthy: Available: 0/1"
	shop.awaitWarning("app", "Waiting", chain)
	contains(t, tn.explained("deploy/app", "-n", shop.namespace), "Copy:     none", "not synced", "Waiting: waiting for "+chain,
		"  - "+database+", which waits for\n  - "+operator+", which is not healthy")
	tn.c.absent(w.v1(), "database")

	tn.w.apply(configMap("licence", ""))
	tn.c.await(w.v1(), "database")
	shop.awaitWarning("app", "Waiting", database+", which has no status yet")

	// The test is the operator, and gets half-way while the agent is dead.
	tn.agent.Kill()
	tn.c.patch(w.v1(), "database", `status: {conditions: [{type: Ready, status: "False", message: restoring}]}`, "status")
	check(t, tn.agent.Start())
	shop.awaitWarning("app", "Waiting", database+", which is not healthy: restoring")
	shopCopies.absent(deployments, "app")
	tn.c.patch(w.v1(), "database", `status: {conditions: [{type: Ready, status: "True"}]}`, "status")
	contains(t, shop.kubectl("rollout", "status", "deployment/app", "--timeout=90s"), "successfully rolled out")
	inSequence(t,
		tn.c.first(audit.Event.Created, on(deployments, "operator")),
		tn.c.first(audit.Event.Created, on(configMaps, "licence")),
		tn.c.first(audit.Event.Created, on(w.v1(), "database")),
		shopCopies.first(audit.Event.Created, on(deployments, "app")))
	tn.awaitBinding(condition("Synced", "True"))
	contains(t, tn.explained("deploy/app", "-n", shop.namespace), "State:    synced", "all that comes before it is healthy")
	tn.expectQuiet()

	// Deleted in the order of the files, they go in reverse, and the operator is
	// there to remove its finalizer.
	tn.c.patch(w.v1(), "database", "metadata: {finalizers: [example.com/backup]}")
	tn.w.delete(deployments, "operator")
	tn.w.delete(w.v1(), "database")
	shop.delete(deployments, "app")
	tn.c.await(w.v1(), "database", isNot(".metadata.deletionTimestamp", ""))
	if left := shopCopies.list(pods, ""); len(left) > 0 {
		t.Errorf("the application's pod %s outlives its database", left[0].GetName())
	}
	tn.awaitBinding(says("Synced", "waiting for "+database+", which comes after it, to be deleted first"))
	tn.c.get(deployments, "operator", is(".metadata.deletionTimestamp", ""))
	tn.c.patch(w.v1(), "database", "metadata: {finalizers: null}")
	tn.c.awaitGone(deployments, "operator")
	tn.awaitBinding(condition("Synced", "True"))
}

func TestWaves(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: "order: {argoCDSyncWaves: true}"})
	second, secondCopies := tn.secondNamespace()
	// All are there when the agent starts, whichever kind it lists first.
	tn.whileDown(func() {
		tn.w.apply(inWave(configMap("last", "1"), 10, "addons"), inWave(configMap("own", ""), 10, ""), configMap("plain", ""))
		second.apply(inWave(job("middle", "hold"), 2, "addons"), inWave(stuckUntil("first", "go"), -1, "addons"),
			withMeta(configMap("argo", ""), `annotations: {argocd.argoproj.io/sync-wave: "1"}`), inWave(claim("unbound"), 0, ""))
	})
	tn.c.await(configMaps, "own")
	tn.c.await(configMaps, "plain")
	tn.w.awaitWarning("last", "Waiting", "Deployment.apps "+second.namespace+"/first (wave -1 of group addons), which is not healthy")
	second.awaitWarning("argo", "Waiting", "/unbound (wave 0), which is not healthy: PVC is not Bound")
	contains(t, tn.explained("cm/last"), "  - Deployment.apps "+second.namespace+"/first (wave -1 of group addons)")
	secondCopies.absent(jobs, "middle")
	secondCopies.absent(configMaps, "argo")

	// What leaves a wave holds it no longer.
	second.patch(claims, "unbound", "metadata: {annotations: {wsync.dev/wave: null}}")
	secondCopies.await(configMaps, "argo")

	second.apply(configMap("go", ""))
	tn.w.awaitWarning("last", "Waiting", "/middle (wave 2 of group addons), which has not completed")
	tn.c.absent(configMaps, "last")
	secondCopies.awaitCount(pods, "job-name=middle", 1)
	secondCopies.patch(pods, secondCopies.list(pods, "job-name=middle")[0].GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
	made := tn.c.await(configMaps, "last")

	// A member that is replaced keeps holding; one that is deleted for good does not.
	second.apply(inWave(job("check", "fail"), 5, ""))
	secondCopies.await(jobs, "check")
	second.apply(inWave(configMap("argo", "checked"), 6, ""))
	second.awaitWarning("argo", "Waiting", "/check (wave 5), which has failed")
	second.delete(jobs, "check")
	second.apply(inWave(job("check", "hold"), 5, ""))
	second.awaitWarning("argo", "Waiting", "/check (wave 5), which has not completed")
	secondCopies.get(configMaps, "argo", is(".data.key", ""))
	second.delete(jobs, "check")
	secondCopies.await(configMaps, "argo", is(".data.key", "checked"))

	// A lower wave that arrives late stops nothing, and holds the next update.
	tn.w.apply(inWave(stuckUntil("late", "go"), 0, "addons"))
	tn.c.await(deployments, "late")
	tn.w.apply(inWave(configMap("last", "2"), 10, "addons"))
	tn.w.awaitWarning("last", "Waiting", "/late (wave 0 of group addons)")
	tn.c.get(configMaps, "last", untouched(made), is(".data.key", "1"))
	tn.w.apply(configMap("go", ""))
	tn.c.await(configMaps, "last", untouched(made), is(".data.key", "2"))
}

func TestUpdatesWaitForTheCurrentGeneration(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{proxied: true, spec: fmt.Sprintf(`order: {health: [{resource: %s, expression: "object.status.phase == 'Up'"}]}`, w.name())})
	app := func(replicas int) string {
		return dependingOn(withSpec(deployment("app"), fmt.Sprint("replicas: ", replicas)), tn.w.ref(w.group+"/Widget", "db"))
	}
	report := func(generation int, phase string) {
		tn.c.patch(w.v1(), "db", fmt.Sprintf("status: {observedGeneration: %d, phase: %s}", generation, phase), "status")
	}
	tn.w.apply(w.object("db", "size: 1"), app(1))
	tn.c.await(w.v1(), "db")
	report(1, "Starting")
	tn.w.awaitWarning("app", "Waiting", "which does not meet the binding's health rule")
	tn.c.absent(deployments, "app")
	report(1, "Up")
	made := tn.c.await(deployments, "app")
	tn.w.await(deployments, "app", observed, is(".status.availableReplicas", "1"))

	// What runs stays, and is kept in repair.
	report(1, "Down")
	tn.w.await(w.v1(), "db", is(".status.phase", "Down"))
	tn.c.patch(deployments, "app", "spec: {replicas: 5}")
	tn.c.await(deployments, "app", untouched(made), is(".spec.replicas", "1"))
	tn.awaitBinding(condition("Synced", "True"))
	report(1, "Up")
	tn.w.await(w.v1(), "db", is(".status.phase", "Up"))

	// The dependant's change overtakes that of its dependency.
	tn.wProxy.Set(proxy.Stall(), func(r proxy.Request) bool { return r.Verb == "watch" && r.Resource == "widgets" })
	tn.w.apply(w.object("db", "size: 2"), app(2))
	tn.w.awaitWarning("app", "Waiting", "the latest change of Widget.")
	tn.wProxy.Clear()
	tn.w.awaitWarning("app", "Waiting", "which has a spec that its controller has yet to observe")
	tn.awaitBinding(has(".status.failing[*].message", "yet to observe"))
	contains(t, tn.explained("deploy/app"), "not synced", "Order:    a write of the copy waits for")

	// Meanwhile status goes up, for the old generation.
	tn.c.patch(deployments, "app", `status: {collisionCount: 7}`, "status")
	tn.w.await(deployments, "app", is(".status.collisionCount", "7"), is(".status.observedGeneration", "1"))
	tn.c.get(deployments, "app", untouched(made), is(".spec.replicas", "1"))
	report(2, "Up")
	tn.w.await(deployments, "app", observed, is(".status.availableReplicas", "2"))

	tn.configure(fmt.Sprintf(`order: {health: [{resource: %s, expression: "self.ready"}]}`, w.name()))
	tn.awaitBinding(reason("Ready", "InvalidBinding"), says("Ready", "spec.order.health[0].expression: at 1:1: undeclared reference"))
}

func TestFaultsInTheOrderHoldOnlyTheirMembers(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	cm := func(name string) string { return tn.w.ref("/ConfigMap", name) }
	other := tn.w.in(scopedName(t))
	tn.w.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + other.namespace + "}}")
	other.apply(configMap("aside", ""), job("aside", "succeed"))
	tn.w.apply(
		dependingOn(configMap("hen", ""), cm("egg")), dependingOn(configMap("egg", ""), cm("hen")),
		dependingOn(configMap("omelette", ""), cm("egg")),
		dependingOn(configMap("garbled", ""), "cm/free"),
		dependingOn(configMap("unknown", ""), tn.w.ref("apps/Deploymnet", "web")),
		dependingOn(configMap("unscoped", ""), "/ConfigMap/free"),
		dependingOn(configMap("astray", ""), other.ref("/ConfigMap", "aside")),
		dependingOn(configMap("after-run", ""), other.ref("batch/Job", "aside")),
		dependingOn(configMap("sound", ""), cm("free"), "/Namespace/"+tn.name, tn.w.ref("/ServiceAccount", "default")),
		withMeta(configMap("free", ""), `annotations: {argocd.argoproj.io/sync-wave: "not read without the binding's word"}`))
	tn.c.await(configMaps, "sound")
	contains(t, tn.explained("cm/sound"), "all that comes before it is healthy")
	for name, want := range map[string][2]string{
		"hen":       {"InvalidOrder", fmt.Sprintf("it is in a cycle: ConfigMap %[1]s/hen waits for ConfigMap %[1]s/egg, which waits for ConfigMap %[1]s/hen", tn.name)},
		"egg":       {"InvalidOrder", "it is in a cycle"},
		"omelette":  {"Waiting", "/egg, which cannot start: it is in a cycle"},
		"garbled":   {"InvalidOrder", `wsync.dev/depends-on: "cm/free" is neither`},
		"unknown":   {"InvalidOrder", "/web, which is of no kind that the binding syncs"},
		"unscoped":  {"InvalidOrder", "needs a namespace: write /namespaces/NAMESPACE/ConfigMap/free"},
		"astray":    {"Waiting", "will never be healthy in this cluster, as this target does not serve its namespace"},
		"after-run": {"Waiting", "has not started, and is in a namespace that this target does not serve"},
	} {
		tn.w.awaitWarning(name, want[0], want[1])
		_, order, _ := strings.Cut(tn.explained("cm/"+name), "\nOrder:")
		contains(t, order, want[1])
		tn.c.absent(configMaps, name)
	}
	tn.awaitBinding(condition("Ready", "True"), is(".status.counts.failing", "8"))

	tn.w.apply(inWave(deployment("web"), 0, ""))
	tn.w.awaitCount(replicaSets, "app=web", 1)
	mirror := tn.w.list(replicaSets, "app=web")[0].GetName()
	tn.w.apply(dependingOn(configMap("mistaken", ""), tn.w.ref("apps/ReplicaSet", mirror)), inWave(configMap("next", ""), 1, ""))
	tn.w.awaitWarning("mistaken", "InvalidOrder", mirror+", which is a mirror")
	tn.c.await(configMaps, "next")

	tn.w.apply(configMap("egg", ""))
	tn.c.await(configMaps, "hen")
	tn.c.await(configMaps, "omelette")

	// As another cluster's agent would report it.
	const now = `"2026-01-01T00:00:00Z"`
	other.patch(jobs, "aside", `status: {startTime: `+now+`, completionTime: `+now+`, succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`, "status")
	tn.c.await(configMaps, "after-run")

	tn.w.global().patch(namespaces, other.namespace, "metadata: {labels: {tenant: "+tn.name+"}}")
	tn.c.await(configMaps, "astray")
}
