package e2e

import (
	"fmt"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func TestGenerationsAreTranslated(t *testing.T) {
	t.Parallel()
	for _, hasStatus := range []bool{true, false} {
		t.Run(fmt.Sprint("status subresource ", hasStatus), func(t *testing.T) {
			t.Parallel()
			w := newWidgets(t)
			w.hasStatus = hasStatus
			tn := widgetTenant(t, w, setup{})
			// report does what a controller does that has seen the copy at generation.
			report := func(generation int64, phase string) {
				var subresource []string
				if hasStatus {
					subresource = []string{"status"}
				}
				tn.c.patch(w.v1(), "w", fmt.Sprintf("status: {observedGeneration: %d, phase: %s, ready: false}", generation, phase), subresource...)
			}
			tn.whileDown(func() {
				for size := range 5 {
					tn.w.apply(w.object("w", fmt.Sprint("size: ", size)))
				}
			})
			first := tn.c.await(w.v1(), "w", is(".spec.size", "4"), is(".metadata.generation", "1"))
			report(first.GetGeneration(), "First")
			seen := tn.w.await(w.v1(), "w", is(".status.phase", "First"), is(".status.ready", "false"), observed)

			tn.w.apply(w.object("w", "size: 9"))
			second := tn.c.await(w.v1(), "w", is(".spec.size", "9"))
			report(first.GetGeneration(), "Behind")
			tn.w.await(w.v1(), "w", is(".status.phase", "Behind"), is(".status.observedGeneration", fmt.Sprint(seen.GetGeneration())))
			writes := tn.watchWrites()
			report(second.GetGeneration(), "Second")
			tn.w.await(w.v1(), "w", is(".status.phase", "Second"), observed)
			tn.expectQuiet()
			none(t, writes().Where(func(e audit.Event) bool { return e.Namespace == tn.c.namespace }))
		})
	}
}

func TestRolloutStatusEndsWithTheClustersRollout(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	// Its pods wait for a ConfigMap.
	blocked := workload("Deployment", "web", oneContainer+", volumes: [{name: v, configMap: {name: later}}]")
	tn.whileDown(func() {
		for i := range 5 {
			tn.w.apply(withSpec(blocked, fmt.Sprint("revisionHistoryLimit: ", i)))
		}
	})
	tn.w.await(deployments, "web", observed, is(".metadata.generation", "5"), is(".status.updatedReplicas", "1"))
	contains(t, tn.w.kubectl("rollout", "status", "deployment/web", "--watch=false"), "Waiting")
	tn.w.apply(configMap("later", ""))
	contains(t, tn.w.kubectl("rollout", "status", "deployment/web", "--timeout=90s"), "successfully rolled out")
	tn.c.get(deployments, "web", is(".status.availableReplicas", "1"))
}

func TestClusterScopedKind(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	w.scope = "Cluster"
	tn := widgetTenant(t, w, setup{})
	tn.w.global().apply(w.object("w", "size: 1"))
	tn.c.global().await(w.v1(), "w", is(".spec.size", "1"))
	tn.c.global().patch(w.v1(), "w", "status: {phase: Up}", "status")
	tn.w.global().await(w.v1(), "w", is(".status.phase", "Up"))
	tn.w.global().delete(w.v1(), "w")
	tn.c.global().awaitGone(w.v1(), "w")
}

func TestCRDLeavesTheClusterAndReturns(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{spec: `propagateDeletions: ["*"]`})
	tn.w.apply(w.object("w", "size: 1"))
	original := tn.w.get(w.v1(), "w")
	tn.c.await(w.v1(), "w", has(".metadata.finalizers", "wsync.dev/"))
	tn.c.global().delete(crds, w.name())
	tn.c.global().awaitGone(crds, w.name())
	tn.awaitBinding(reason("Ready", "ResourcesFailing"), says("Ready", w.name()+": the cluster does not serve"))
	tn.w.awaitWarning("w", "ResourceUnavailable", "does not serve")
	tn.w.apply(configMap("others", "go on"))
	tn.c.await(configMaps, "others")

	w.install(tn.c)
	tn.c.await(w.v1(), "w")
	tn.awaitReady()
	tn.w.get(w.v1(), "w", untouched(original))
}

func TestVersionsSwitchWhileRunning(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := prepareTenant(t, setup{bindArgs: []string{"--resources", w.name()}})
	w.serving("v1beta1", "v1").install(tn.w)
	w.serving("v1", "v2").install(tn.c)
	tn.bind()
	tn.startAgent()
	version := fmt.Sprintf(`.status.resources[?(@.name==%q)].version`, w.name())
	tn.awaitBinding(condition("Ready", "True"), is(version, "v1"))
	tn.c.namespace = tn.mapped(tn.name)
	tn.w.apply(w.object("w", "size: 1"))
	made := tn.c.await(w.v1(), "w")

	w.serving("v1beta1", "-v1", "v2").install(tn.w)
	w.serving("-v1", "v2").install(tn.c)
	tn.awaitBinding(condition("Ready", "True"), is(version, "v2"))
	tn.w.patch(w.at("v2"), "w", "spec: {size: 2}")
	tn.c.await(w.at("v2"), "w", is(".spec.size", "2"), untouched(made))
}

func TestMissingRightIsNamed(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := newTenant(t, setup{})
	w.install(tn.w)
	w.install(tn.c)
	// Listed by hand, so the agent has no right to it.
	tn.configure("resources: [configmaps, " + w.name() + "]")
	tn.awaitBinding(reason("Ready", "ResourcesFailing"), says("Ready", `cannot list resource "widgets"`))
	tn.w.apply(w.object("w", "size: 1"), configMap("cm", ""))
	tn.c.await(configMaps, "cm")
	tn.bind()
	tn.c.await(w.v1(), "w")
	tn.awaitBinding(condition("Ready", "True"), is(".spec.resources[*]", "configmaps "+w.name()))
}

func TestRemovedResourceKeepsItsCopiesWithoutFinalizers(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "hold"))
	made := tn.c.await(jobs, "run", has(".metadata.finalizers", "wsync.dev/"))
	tn.configure("resources: [configmaps]")
	tn.c.await(jobs, "run", untouched(made), is(".metadata.finalizers", ""))
}
