package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

var (
	// Ten of these are more than smallBudget.
	largeValue  = strings.Repeat("x", 110<<10)
	smallBudget = fields.Map{"budget": fields.Map{"bytes": "1Mi"}}
	overBudget  = expect.Reason("Ready", "OverBudget")
)

func (s script) flood(namespace string, count int, manifest func() fields.Map) (keys []apiserver.Key) {
	for i := range count {
		keys = append(keys, world.In(namespace, apiserver.ConfigMaps, fmt.Sprintf("flood-%02d", i)))
		s.Apply(keys[i], manifest())
	}
	return keys
}

func large() fields.Map { return world.ConfigMap(largeValue) }

func TestABindingOverItsBudgetStopsTakingMoreAndRecovers(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(smallBudget)
		s.Apply(settings, world.ConfigMap("first"))
		s.cluster.await(settings)
		expectNoDeletion := s.watchWrites(func(e audit.Event) bool { return e.Verb == "delete" })
		flood := s.flood(world.Main, 14, large)
		last := flood[len(flood)-1]
		s.awaitBinding(overBudget, expect.Says("Ready", "1Mi, mostly taken by configmaps"))
		s.workspace.await(s.East.Target(), overBudget)
		s.awaitWarning(last, "OverBudget", "spec.budget.bytes")

		// What is synced stays in step, and other resources go on.
		s.Apply(settings, world.ConfigMap("second"))
		s.Apply(app, world.Deployment("app", 1, "app"))
		s.cluster.await(settings, hasValue("second"))
		s.workspace.await(app, expect.Is(".status.readyReplicas", "1"))

		// Now the flood comes first in the list. One that has a copy still gets in, but not with any size.
		s.WhileDown(func() { s.Apply(settings, large()) })
		s.cluster.await(settings, hasValue(largeValue))
		s.Apply(settings, world.ConfigMap(strings.Repeat(largeValue, 5)))
		s.awaitWarning(settings, "OverBudget", "")
		s.pause()
		s.cluster.get(settings, hasValue(largeValue))
		s.cluster.absent(last)
		expectNoDeletion()

		for _, key := range flood[:11] {
			s.Delete(key)
		}
		s.cluster.await(last, hasValue(largeValue))
		s.cluster.await(settings, hasValue(strings.Repeat(largeValue, 5)))
		s.cluster.awaitGone(flood[0])
		s.awaitBinding(expect.Condition("Ready", "True"), holding(0), expect.Condition("Synced", "True"))
	})
}

func TestAWorkloadWaitsForAnOriginalThatIsOverBudget(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(smallBudget)
		flood := s.flood(world.Main, 12, large)
		s.awaitBinding(overBudget)
		job := world.Job("succeed")
		fields.Set(job, []any{fields.Map{"name": "flood", "configMap": fields.Map{"name": flood[11].Name}}}, "spec", "template", "spec", "volumes")
		s.Apply(migrate, job)
		s.awaitWarning(migrate, "Waiting", flood[11].Name)
		s.cluster.absent(migrate)
		s.configure(fields.Map{"budget": nil})
		s.workspace.await(migrate, isComplete)
	})
}

func TestWhatIsNotSelectedTakesNoBudget(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(smallBudget)
		other := namespaceNamed(world.Other)
		flood := s.flood(other.Name, 20, large)
		s.Apply(settings, large())
		s.cluster.await(settings, hasValue(largeValue))
		s.pause()
		s.awaitBinding(expect.Condition("Ready", "True"))

		for _, key := range flood[1:] {
			s.Delete(key)
		}
		s.workspace.patch(other, fields.Map{"metadata": fields.Map{"labels": fields.Map{s.East.Name: "selects"}}})
		s.cluster.await(flood[0], hasValue(largeValue))
	})
}

// Marks stay in a stand-in, so these fill the budget until the cache stops.
func TestACacheStopsWhenNotEvenStandInsFit(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(smallBudget)
		s.Apply(settings, world.ConfigMap("first"))
		s.cluster.await(settings)
		flood := s.flood(world.Main, 20, func() fields.Map {
			return world.WithMetadata(world.ConfigMap(""), fields.Map{"annotations": fields.Map{history.Mark + "ballast": largeValue}})
		})
		stopped := []expect.Expectation{overBudget, expect.Has(".status.resources[*].error", "over its budget")}
		s.awaitBinding(stopped...)
		s.WhileDown(func() {})
		s.pause()
		s.awaitBinding(stopped...)
		s.cluster.get(settings)

		for _, key := range flood {
			s.Delete(key)
		}
		s.Apply(settings, world.ConfigMap("second"))
		s.cluster.await(settings, hasValue("second"))
		s.awaitBinding(expect.Condition("Ready", "True"))
	})
}

func TestSourcesCountAgainstTheBudget(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(smallBudget)
		deployment := world.Deployment("app", 14, "app")
		fields.Set(deployment, largeValue, "spec", "template", "metadata", "annotations", "ballast")
		s.Apply(app, deployment)
		s.awaitBinding(overBudget, expect.Says("Ready", "mostly taken by pods"))
		s.cluster.until("all pods", func() bool { return len(s.East.Admin.List(apiserver.Pods, s.East.Mapped(world.Main))) == 14 })
		s.workspace.patch(app, fields.Map{"spec": fields.Map{"replicas": int64(1)}})
		s.workspace.until("one mirror", func() bool {
			return len(s.East.Admin.List(apiserver.Pods, s.East.Mapped(world.Main))) == 1 && len(s.Tenant.List(apiserver.Pods, world.Main)) == 1
		})
		s.awaitBinding(expect.Condition("Ready", "True"))
	})
}

// The stand-ins of these pods alone are more than twice the budget.
func TestTooManyPodsDoNotShutOutTheEditThatRemovesThem(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(fields.Map{"budget": fields.Map{"bytes": "64Ki"}})
		pods := func(count int) func() bool {
			return func() bool { return len(s.East.Admin.List(apiserver.Pods, s.East.Mapped(world.Main))) == count }
		}
		s.Apply(app, world.Deployment("app", 150, "app"))
		s.cluster.until("all pods", pods(150))
		s.awaitBinding(overBudget)
		s.WhileDown(func() { s.workspace.patch(app, fields.Map{"spec": fields.Map{"replicas": int64(1)}}) })
		s.cluster.until("one pod", pods(1))
		s.awaitBinding(expect.Condition("Ready", "True"))
	})
}

func TestADependencyOnARunThatIsCachedAsAStandIn(t *testing.T) {
	runScript(t, func(s script) {
		s.West.Configure(fields.Map{"resources": []any{"jobs.batch"}})
		s.West.Agent.Start()
		elsewhere := world.In(world.Other, history.Jobs, "migrate")
		s.Apply(elsewhere, world.Job("succeed"))
		s.workspace.await(elsewhere, isComplete)
		s.Apply(settings, world.WithMetadata(world.ConfigMap(""), fields.Map{
			"annotations": fields.Map{history.Mark + "depends-on": "batch/namespaces/" + world.Other + "/Job/migrate"},
		}))
		s.cluster.await(settings)
	})
}

func TestFillingInKeepsTheAnnotationOfKubectl(t *testing.T) {
	runScript(t, func(s script) {
		pvc := inMain(history.Claims, "data")
		s.Apply(pvc, world.WithMetadata(world.Claim(), fields.Map{"annotations": fields.Map{corev1.LastAppliedConfigAnnotation: "{}"}}))
		s.workspace.await(pvc, expect.IsNot(`.metadata.annotations.wsync\.dev/filled`, ""))
		s.workspace.get(pvc, expect.Is(`.metadata.annotations.kubectl\.kubernetes\.io/last-applied-configuration`, "{}"))
	})
}

func TestNamespacesCountAgainstTheBudget(t *testing.T) {
	runScript(t, func(s script) {
		s.configure(fields.Map{"budget": fields.Map{"bytes": "128Ki"}})
		const count = 40
		for i := range count {
			s.Apply(namespaceNamed(fmt.Sprint("many-", i)), world.WithMetadata(fields.Map{}, fields.Map{"labels": fields.Map{s.East.Name: "selects"}}))
			s.Advance(time.Second)
		}
		s.awaitBinding(overBudget)
		last := namespaceNamed(fmt.Sprint("many-", count-1))
		s.cluster.absent(last)
		s.configure(fields.Map{"budget": nil})
		s.cluster.await(last)
	})
}
