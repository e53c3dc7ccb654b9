package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

var (
	scaled     = inMain(apiserver.Deployments, "scaled")
	autoscaler = inMain(apiserver.Autoscalers, "scaled")
)

func autoscalerOf(target apiserver.Key, least int) fields.Map {
	return fields.Map{"spec": fields.Map{
		"minReplicas": int64(least), "maxReplicas": int64(3),
		"scaleTargetRef": fields.Map{"apiVersion": "apps/v1", "kind": apiserver.Named(target.Resource).Kind, "name": target.Name},
	}}
}

func expectReplicas(w *world.World, key apiserver.Key, want int64) {
	for side, obj := range map[string]*apiserver.Object{"original": w.Tenant.Get(key), "copy": w.East.Copy(key)} {
		if got := fields.Int(obj.Content, "spec", "replicas"); got != want {
			w.Failf("the %s of %s has %d replicas, and should have %d", side, key, got, want)
		}
	}
}

func TestOriginalFollowsItsAutoscaler(t *testing.T) {
	scenario{
		given: func(w *world.World) { w.Apply(scaled, world.Deployment(scaled.Name, 1, "app")) },
		when:  func(w *world.World) { w.Apply(autoscaler, autoscalerOf(scaled, 2)) },
		then:  func(w *world.World) { expectReplicas(w, scaled, 2) },
	}.run(t)
}

func TestTenantsCountCountsWithinAnAutoscalersBounds(t *testing.T) {
	scenario{
		given: func(w *world.World) {
			w.Apply(scaled, world.Deployment(scaled.Name, 1, "app"))
			w.Apply(autoscaler, autoscalerOf(scaled, 2))
		},
		when: func(w *world.World) { w.Apply(scaled, world.Deployment(scaled.Name, 3, "app")) },
		then: func(w *world.World) { expectReplicas(w, scaled, 3) },
	}.run(t)
}

func TestCountOutlastsAnAutoscalerThatGoesAtOnce(t *testing.T) {
	scenario{
		given: func(w *world.World) {
			w.Apply(scaled, world.Deployment(scaled.Name, 1, "app"))
			w.Apply(autoscaler, autoscalerOf(scaled, 1))
		},
		when: func(w *world.World) {
			w.Apply(autoscaler, autoscalerOf(scaled, 3))
			w.Await("the scale-up", func() bool { return fields.Int(w.East.Copy(scaled).Content, "spec", "replicas") == 3 })
			w.Delete(autoscaler)
		},
		then: func(w *world.World) { expectReplicas(w, scaled, 3) },
	}.run(t)
}

func TestWhatOneClusterFilledInDoesNotReachTheNext(t *testing.T) {
	runScript(t, func(s script) {
		web, data := world.In(world.Moving, apiserver.Deployments, "web"), world.In(world.Moving, apiserver.Claims, "data")
		s.West.Configure(fields.Map{"resources": []any{"configmaps", "persistentvolumeclaims", "deployments.apps"}})
		s.West.Agent.Start()
		s.Apply(web, world.Deployment(web.Name, 1, "app"))
		s.Apply(data, world.Claim())
		s.Apply(world.In(world.Moving, apiserver.Autoscalers, "web"), autoscalerOf(web, 3))
		s.workspace.await(web, expect.Is(".spec.replicas", "3"), expect.Has(`.metadata.annotations.wsync\.dev/filled`, "spec.replicas"))
		volume := expect.Field(s.workspace.await(data, expect.IsNot(".spec.volumeName", "")), ".spec.volumeName")
		s.Drain()
		s.EndDrain()
		west := clusterSide(s.World, s.West)
		west.await(data, expect.IsNot(".spec.volumeName", ""), expect.IsNot(".spec.volumeName", volume))
		west.await(web, expect.Is(".spec.replicas", "1"))
		s.workspace.await(web, expect.Is(".spec.replicas", "1"))
	})
}

func TestFightBacksOffAndIsNamed(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(settings, world.ConfigMap("ours"))
		s.cluster.await(settings)
		for range 600 {
			s.cluster.patch(settings, world.ConfigMap("theirs"))
			s.Advance(100 * time.Millisecond)
		}
		if repairs := s.cluster.writes(settings).Where(audit.Event.ByAgent, audit.Event.Succeeded); len(repairs) > 12 {
			s.cluster.fail("a minute's fight has taken %d writes", len(repairs))
		}
		s.awaitWarning(settings, "Contested", ".data.value")
		s.Apply(settings, world.ConfigMap("edited"))
		s.Advance(time.Second)
		s.cluster.get(settings, hasValue("edited"))
		s.awaitBinding(expect.Condition("Synced", "True"))
	})
}
