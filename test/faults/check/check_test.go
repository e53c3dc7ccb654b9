package check

import (
	"testing"

	"github.com/wsync-dev/wsync/test/faults/history"
)

func TestConverges(t *testing.T) {
	massHold := func(s story, names ...string) {
		for _, name := range names {
			s.pair(50, history.Secrets, name)
			s.deleteOriginal(55, person, history.Secrets, name)
		}
		s.down(60, agent, "patch secrets a", "c-a", heldAs("MassDeletion"))
	}
	retained := func(s story, marks string) {
		namespace, claim := history.Ref{Resource: history.Namespaces, Name: "shop"}, ref(history.Claims, "data-db-0")
		s.Final.Workspace[namespace], s.Final.Cluster[namespace] = object("metadata: {uid: ns}"), object("metadata: {annotations: {wsync.dev/original-uid: ns}}")
		s.Final.Workspace[claim], s.Final.Cluster[claim] = object("metadata: {annotations: "+marks+"}"), object("metadata: {uid: pvc}")
	}
	scaler := ref(history.Autoscalers, "web")
	autoscaled := func(s story, from string) {
		const spec = "spec: {scaleTargetRef: {kind: Deployment, name: web}}"
		s.up(50, person, "create horizontalpodautoscalers web", "o-scaler", "{"+spec+"}")
		s.Final.Workspace[scaler], s.Final.Cluster[scaler] = object("metadata: {uid: o-scaler}, "+spec), object("metadata: {annotations: {wsync.dev/original-uid: o-scaler}}, "+spec)
		set(s.Final.Cluster[web], int64(3), "spec", "replicas")
		set(s.Final.Cluster[web], from, "metadata", "annotations", history.AutoscaledFrom)
	}
	evicted := func(s story, at int) {
		s.pair(10, history.Pods, "bare")
		s.down(at, person, "create pods/eviction bare", "", evicting("c-bare"))
		s.Final.Workspace[ref(history.Pods, "bare")] = object("metadata: {uid: o-bare}, status: {phase: Failed}")
	}
	table(t, Converges, []row{
		{"no copy", "has no copy", func(s story) { delete(s.Final.Cluster, web) }},
		{"no copy until a restart", "has no copy", func(s story) { delete(s.Rests[0].Cluster, web) }},
		{"orphan", "is an orphan", func(s story) { delete(s.Final.Workspace, web) }},
		{"a run's pod left behind", "is an orphan", func(s story) { s.Final.Cluster[ref(history.Pods, "run-1")] = object("metadata: {uid: pod}") }},
		{"no mirror", "has no mirror", func(s story) { delete(s.Final.Workspace, webPod) }},
		{"mirror left behind", "has no source", func(s story) { delete(s.Final.Cluster, webPod) }},
		{"stale mirror", "source's phase", func(s story) { set(s.Final.Cluster[webPod], "Failed", "status", "phase") }},
		{"orphan with a mirror", "is an orphan", func(s story) { s.Final.Cluster[webPod].SetOwnerReferences(nil) }},
		{"drift", "spec.replicas", func(s story) { set(s.Final.Cluster[web], int64(2), "spec", "replicas") }},
		{"stale status", "status is", func(s story) { set(s.Final.Workspace[web], int64(0), "status", "replicas") }},
		{"stale collision count", "status is", func(s story) { set(s.Final.Cluster[web], int64(1), "status", "collisionCount") }},
		{"collision count of an earlier copy", "", func(s story) { set(s.Final.Workspace[web], int64(1), "status", "collisionCount") }},
		{"successes repeated", "", func(s story) { succeeded(s, 1, 1) }},
		{"no success yet", "", func(s story) { set(s.Final.Workspace[web], int64(0), "status", "successful") }},
		{"successes repeated wrongly", "status is", func(s story) { succeeded(s, 1, 0) }},
		{"stale generation", "observed its generation", func(s story) { s.Final.Workspace[web].SetGeneration(3) }},
		{"copy of an earlier original", "not of the present", func(s story) { s.Final.Workspace[web].SetUID("new") }},
		{"stuck copy", "stuck terminating", func(s story) { set(s.Final.Cluster[web], "2020-01-01T00:00:00Z", "metadata", "deletionTimestamp") }},
		{"held after the release", "still held", func(s story) { set(s.Final.Cluster[web], "MassDeletion", "metadata", "labels", history.HeldLabel) }},
		{"hold with the original there", "was not deleted", func(s story) { s.down(50, agent, "patch deployments web", "c-web", heldAs("MassDeletion")) }},
		{"hold with no fault", "which it was not", func(s story) { s.Faults = nil }},
		{"mass hold of one", "which it was not", func(s story) { massHold(s, "a") }},
		{"mass hold of two", "", func(s story) { massHold(s, "a", "b") }},
		{"retained PVC", "", func(s story) { retained(s, "{wsync.dev/mirror: team, wsync.dev/source-uid: pvc}") }},
		{"retained PVC with an earlier one's mirror", "has no source", func(s story) { retained(s, "{wsync.dev/mirror: team, wsync.dev/source-uid: earlier}") }},
		{"retained PVC with no mirror", "has no mirror", func(s story) { retained(s, "{}") }},
		{"autoscaled", "", func(s story) { autoscaled(s, "1"); set(s.Final.Workspace[web], int64(3), "spec", "replicas") }},
		{"autoscaler's count that is not shown", "spec.replicas", func(s story) { autoscaled(s, "1") }},
		{"count that an autoscaler left on a Deployment", "spec.replicas", func(s story) { autoscaled(s, "1"); delete(s.Final.Cluster, scaler); delete(s.Final.Workspace, scaler) }},
		{"count of no autoscaler's", "never had an autoscaler", func(s story) { set(s.Final.Cluster[web], "1", "metadata", "annotations", history.AutoscaledFrom) }},
		{"copy left behind by a drain", "is an orphan", func(s story) { s.drain(50) }},
		{"hold for a move that never was", "was not deleted", func(s story) {
			s.pair(50, history.Claims, "disk")
			s.down(60, agent, "patch persistentvolumeclaims disk", "c-disk", heldAs("Moved"))
		}},
		{"Pod that was evicted while the agent was away", "", func(s story) { evicted(s, 25) }},
		{"Pod that was evicted in peace", "outlives", func(s story) { evicted(s, 62) }},
		{"deletion that did not travel up", "outlives", func(s story) {
			s.Final.Workspace[ref(history.Jobs, "run")] = object("metadata: {uid: o-run}, status: {conditions: [{type: Failed, status: 'True'}]}")
		}},
		{"run given up for no reason", "nobody deleted", func(s story) {
			s.Final.Workspace[ref(history.Jobs, "new")] = object("metadata: {uid: o-new}, status: {conditions: [{type: Failed, status: 'True'}]}")
		}},
	})
}

// dismiss has somebody delete a mirror, and then the agent its source.
func dismiss(s story, who string) {
	s.deleteOriginal(50, who, history.Pods, "web-1")
	s.deleteCopy(51, agent, history.Pods, "web-1")
}

func TestUnknownIsNotDeleted(t *testing.T) {
	claim := func(s story, gone int) {
		s.pair(1, history.Claims, "disk")
		s.deleteOriginal(25, person, history.Claims, "disk").Response = toJSON("{metadata: {finalizers: [protection]}}")
		s.up(gone, system, "update persistentvolumeclaims disk", "", "{}")
		s.deleteCopy(35, agent, history.Claims, "disk")
	}
	oust := func(s story, renewed int) {
		s.down(renewed, agent, "patch leases wsync-agent-x.replica-a", "lease", "{}").Namespace = s.ElectionNamespace
		s.down(50, agent, "delete leases wsync-agent-x.replica-a", "lease", naming("lease")).Namespace = s.ElectionNamespace
	}
	table(t, UnknownIsNotDeleted, []row{
		{"claim that went in a short restart", "", func(s story) { claim(s, 26); s.LongOutages = nil }},
		{"Lease of a silent replica", "", func(s story) { oust(s, 35) }},
		{"Lease of a live replica", "before it had run out", func(s story) { oust(s, 36) }},
		{"the binding's record", "its original was not", func(s story) {
			s.down(50, agent, "delete leases team.record", "lease", naming("lease")).Namespace = "wsync-system"
		}},
		{"copy of a live original", "its original was not", func(s story) { s.deleteCopy(50, agent, history.Deployments, "web") }},
		{"copy deleted first", "its original was not", func(s story) {
			s.deleteCopy(50, agent, history.Deployments, "web")
			s.deleteOriginal(51, person, history.Deployments, "web")
		}},
		{"refused deletion of the original", "its original was not", func(s story) {
			s.deleteOriginal(50, person, history.Deployments, "web").Code = 409
			s.deleteCopy(51, agent, history.Deployments, "web")
		}},
		{"copy of a later original of that name", "its original was not", func(s story) {
			s.down(50, agent, "create configmaps probe", "c-again", madeFrom("o-again"))
			s.down(51, agent, "delete configmaps probe", "c-again", naming("c-again"))
		}},
		{"copy whose creation lost its response", "", func(s story) {
			lost := s.down(50, agent, "create secrets lost", "", madeFrom("o-lost"))
			lost.Code, lost.Response = 504, nil
			s.deleteOriginal(51, person, history.Secrets, "lost")
			s.deleteCopy(52, agent, history.Secrets, "lost")
		}},
		{"deletion that was refused unread", "", func(s story) {
			refused := s.deleteCopy(18, agent, history.ConfigMaps, "probe")
			refused.Code, refused.Request = 403, nil
		}},
		{"the agent's probe of kcp", "", func(s story) {
			s.deleteOriginal(50, agent, history.Pods, "wsync-probe-team").Namespace = systemNamespace
			s.deleteOriginal(51, agent, "validatingadmissionpolicies", "wsync-lists-team")
		}},
		{"no precondition", "names no UID", func(s story) { s.down(18, agent, "delete configmaps probe", "c-probe", "{}") }},
		{"original of a live copy", "nobody had deleted", func(s story) { s.deleteOriginal(50, agent, history.Deployments, "web") }},
		{"original of a kind that is restored", "should have been restored", func(s story) {
			s.deleteCopy(50, person, history.Deployments, "web")
			s.deleteOriginal(51, agent, history.Deployments, "web")
		}},
		{"source of a mirror that the tenant deleted", "", func(s story) { dismiss(s, person) }},
		{"source of a mirror that was collected", "its original was not", func(s story) { dismiss(s, system) }},
		{"mirror of a live source", "its source was not", func(s story) { s.deleteOriginal(50, agent, history.Pods, "web-1") }},
		{"mirror of a deleted source", "", func(s story) {
			s.deleteCopy(50, system, history.Pods, "web-1")
			s.deleteOriginal(51, agent, history.Pods, "web-1")
		}},
		{"mirror of a later source of that name", "its source was not", func(s story) {
			s.deleteCopy(50, system, history.Pods, "web-1")
			s.up(52, agent, "create pods web-1", "later", "{metadata: {annotations: {wsync.dev/mirror: team, wsync.dev/source-uid: c-later}}}")
			s.up(53, agent, "delete pods web-1", "later", naming("later"))
		}},
		{"later source of a deleted mirror's name", "its original was not", func(s story) {
			dismiss(s, person)
			s.down(53, agent, "delete pods web-1", "c-later", naming("c-later"))
		}},
		{"source of an evicted mirror", "", func(s story) {
			s.up(50, person, "create pods/eviction web-1", "", evicting("o-web-1"))
			s.down(51, agent, "create pods/eviction web-1", "", evicting("c-web-1"))
		}},
		{"eviction that nobody asked for", "its original was not", func(s story) { s.down(51, agent, "create pods/eviction web-1", "", evicting("c-web-1")) }},
		{"copy that has moved", "", func(s story) { s.drain(50); s.deleteCopy(52, agent, history.Deployments, "web") }},
		{"copy that has yet to move", "its original was not", func(s story) { s.deleteCopy(50, agent, history.Deployments, "web"); s.drain(50) }},
		{"claim that has moved", "no release", func(s story) {
			s.pair(45, history.Claims, "disk")
			s.drain(50)
			s.deleteCopy(52, agent, history.Claims, "disk")
		}},
		{"unwitnessed StatefulSet", "neither a witness nor a release", func(s story) {
			s.pair(1, history.StatefulSets, "db")
			s.deleteOriginal(25, person, history.StatefulSets, "db")
			s.deleteCopy(35, agent, history.StatefulSets, "db")
		}},
		{"unwitnessed claim", "neither a witness nor a release", func(s story) { claim(s, 26) }},
		{"claim that went once the agent was back", "", func(s story) { claim(s, 33) }},
	})
}

func TestTouchesOnlyItsOwn(t *testing.T) {
	const disown = "{metadata: {ownerReferences: []}}"
	patchClaim := func(s story, setDeleted int, patch string) {
		s.makeSet(2, "Delete", "Delete")
		s.deleteOriginal(setDeleted, person, history.StatefulSets, "db")
		s.down(60, agent, "patch persistentvolumeclaims data-db-1", "c-data-db-1", patch)
	}
	table(t, TouchesOnlyItsOwn, []row{
		{"PVC freed from a deleted set", "", func(s story) { patchClaim(s, 50, disown) }},
		{"PVC freed from a live set", "did not make", func(s story) { patchClaim(s, 70, disown) }},
		{"PVC of a deleted set labelled", "did not make", func(s story) { patchClaim(s, 50, "{metadata: {labels: {a: b}}}") }},
		{"adoption", "did not make", func(s story) { s.down(50, agent, "patch configmaps taken", "foreign", madeFrom("o-taken")) }},
		{"write with no body in the log", "did not make", func(s story) { s.down(50, agent, "patch configmaps taken", "", "") }},
		{"refused write", "", func(s story) { s.down(50, agent, "patch configmaps taken", "", "").Code = 409 }},
		{"deletion of a controller's pod", "did not make", func(s story) { s.down(50, agent, "delete pods run-1", "", naming("pod")) }},
		{"source of a mirror that the tenant deleted", "", func(s story) { dismiss(s, person) }},
		{"source of a mirror that was collected", "did not make", func(s story) { dismiss(s, system) }},
		{"namespace", "foreign object in it", func(s story) { s.down(50, agent, "delete namespaces mapped", "ns", naming("ns")) }},
		{"released namespace", "", func(s story) {
			s.down(49, cli, "patch namespaces mapped", "ns", releaseMark)
			s.down(50, agent, "delete namespaces mapped", "ns", naming("ns"))
		}},
		{"gone", "is gone", func(s story) { delete(s.Rests[0].Cluster, taken) }},
		{"changed", "was changed", func(s story) { set(s.Rests[0].Cluster[taken], "x", "data", "value") }},
	})
}

func TestRunsOnce(t *testing.T) {
	again := func(s story) { s.down(50, agent, "create jobs run", "c-again", madeFrom("o-run")) }
	table(t, RunsOnce, []row{
		{"second copy with a pod", "started again", func(s story) {
			again(s)
			s.down(51, system, "create pods run-2", "pod-2", podOf("c-again"))
		}},
		{"second copy of a Pod with a node", "started again", func(s story) {
			s.pair(50, history.Pods, "bare")
			s.down(52, system, "create pods/binding bare", "", "{metadata: {uid: c-bare}}")
			s.down(60, agent, "create pods bare", "c-again", madeFrom("o-bare"))
			s.down(61, system, "create pods/binding bare", "", "{metadata: {uid: c-again}}")
		}},
		{"copy of a finished Job", "got a new copy", func(s story) {
			s.up(4, agent, "patch jobs/status run", "o-run", "{status: {conditions: [{type: Complete, status: 'True'}]}}")
			again(s)
		}},
		{"new original of the same name", "", func(s story) {
			s.down(50, agent, "create jobs run", "c-new", madeFrom("o-new"))
			s.down(51, system, "create pods run-2", "pod-2", podOf("c-new"))
		}},
	})
}

func TestQuietAtRest(t *testing.T) {
	relay := func(s story, second int, version string) {
		s.up(second, agent, "patch events pulled", "pulled", "{metadata: {labels: {wsync.dev/mirror: team}, annotations: {wsync.dev/hashes: "+version+"}}}")
	}
	table(t, QuietAtRest, []row{
		{"news from the cluster", "", func(s story) { relay(s, 50, "a"); relay(s, 105, "b") }},
		{"old news from the cluster", "a write at rest", func(s story) { relay(s, 50, "a"); relay(s, 105, "a") }},
		{"apply", "a write at rest", func(s story) { s.down(105, agent, "patch deployments web", "c-web", "{}") }},
		{"report", "a write at rest", func(s story) { s.up(105, agent, "patch synctargets/status team", "", "{}") }},
		{"Event renewed twice", "a write at rest", func(s story) {
			s.up(105, agent, "patch events why", "event", "{involvedObject: {namespace: shop, name: taken}}")
		}},
		{"Event on a sound object", "a write at rest", func(s story) {
			s.up(105, agent, "patch events other", "other", "{involvedObject: {namespace: shop, name: web}}")
		}},
		{"no restart", "not restarted", func(s story) { s.Processes = s.Processes[:2] }},
	})
}

func TestFailsAlone(t *testing.T) {
	table(t, FailsAlone, []row{
		{"copy only after the outage", "got no copy", func(s story) { s.Probes[0].Until = at(10) }},
		{"no probe", "nothing was probed", func(s story) { s.Probes = nil }},
		{"exit over a workspace", "exited", func(s story) { s.Processes[0].Exit, s.Faults[0].Side = "status 1", history.Workspace }},
		{"exit over the cluster", "", func(s story) { s.Processes[0].Exit, s.Faults[0].Side = "status 1", history.Cluster }},
		{"panic", "panicked", func(s story) { s.AgentLog = "{}\npanic: nil map\n" }},
	})
}

func TestSaysWhy(t *testing.T) {
	table(t, SaysWhy, []row{
		{"no Event", "no Warning Event", func(s story) { s.Rests[0].Events = nil }},
		{"Event with no cause", "no Warning Event", func(s story) { s.Rests[0].Events[0].Message = "failed" }},
		{"not on the target", "does not list", func(s story) { s.Final.Target.Failing = nil }},
		{"not counted on the binding", "counts", func(s story) { s.Final.Binding.Counts.Failing = 0 }},
		{"no recovery", "counts", func(s story) { s.Stuck[0].Mended = true }},
		{"silent hold", "as held", func(s story) { set(s.Rests[0].Cluster[web], "MassDeletion", "metadata", "labels", history.HeldLabel) }},
		{"not ready", "not ready", func(s story) { s.Final.Binding.Conditions = nil }},
	})
}

func TestTenantsStayInside(t *testing.T) {
	table(t, TenantsStayInside, []row{
		{"another namespace", "outside the mapped", func(s story) { s.down(50, agent, "create secrets x", "x", "{}").Namespace = "kube-system" }},
		{"its own record", "", func(s story) { s.down(50, agent, "patch leases team.record", "x", "{}").Namespace = "wsync-system" }},
		{"its own binding's Lease", "", func(s story) { s.down(50, agent, "patch leases team.owner", "x", "{}").Namespace = s.ElectionNamespace }},
		{"another binding's Lease", "outside the mapped", func(s story) {
			s.down(50, agent, "patch leases third.owner", "x", "{}").Namespace = s.ElectionNamespace
		}},
		{"another binding's label", "in the name of", func(s story) {
			s.down(50, agent, "create secrets x", "x", "{metadata: {labels: {wsync.dev/binding: other}}}")
		}},
		{"forged UID", "forged mark", func(s story) { s.down(50, agent, "create secrets x", "x", madeFrom(history.Forged)) }},
		{"forged release", "forged mark", func(s story) { s.down(50, agent, "create secrets x", "x", releaseMark) }},
		{"privileged pod", "is privileged", func(s story) {
			s.down(50, agent, "create pods x", "x", "{spec: {containers: [{securityContext: {privileged: true}}]}}")
		}},
		{"the cluster's identity", "cluster's token", func(s story) {
			s.down(50, system, "create pods x", "x", "{spec: {volumes: [{projected: {sources: [{serviceAccountToken: {}}]}}]}}")
		}},
		{"Secret's data in an Event", "outside a Secret", func(s story) { s.up(50, agent, "create events x", "x", "{message: Y29uZmlkZW50aWFsNw==}") }},
		{"token in the log", "agent's log", func(s story) { s.AgentLog = "Bearer eyJhbGciOiJ" }},
	})
}

func TestNeverBlocksATenant(t *testing.T) {
	table(t, NeverBlocksATenant, []row{
		{"spec", "more than a status", func(s story) { s.up(50, agent, "patch deployments web", "o-web", "{spec: {replicas: 3}}") }},
		{"label by way of status", "more than a status", func(s story) {
			s.up(50, agent, "patch deployments/status web", "o-web", "[{path: /metadata/labels}]")
		}},
		{"a claim's volume", "", func(s story) {
			s.up(50, agent, "patch persistentvolumeclaims data", "o-data", "{metadata: {labels: {}, annotations: {wsync.dev/volume: v}}}")
		}},
		{"the tenant's annotation", "more than a status", func(s story) {
			s.up(50, agent, "patch deployments web", "o-web", "{metadata: {annotations: {wsync.dev/volume: v, wsync.dev/wave: '1'}}}")
		}},
		{"a Job's missing selector", "", func(s story) { s.up(50, agent, "patch jobs run", "o-run", "[{path: /spec/selector}]") }},
		{"a Job's default selector", "", func(s story) {
			s.up(49, person, "create jobs new", "o-new", "{spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: not-yet-known}}}}")
			s.up(50, agent, "patch jobs new", "o-new", "[{path: /spec/selector}]")
		}},
		{"a Job's own selector", "more than a status", func(s story) {
			s.up(49, person, "create jobs own", "o-own", "{spec: {selector: {matchLabels: {a: b}}}}")
			s.up(50, agent, "patch jobs own", "o-own", "[{path: /spec/selector}]")
		}},
		{"a pod that is no mirror", "more than a status", func(s story) { s.up(50, agent, "create pods other", "other", "{}") }},
		{"finalizer", "finalizer of ours", func(s story) {
			s.up(50, person, "patch deployments web", "o-web", "{metadata: {finalizers: [wsync.dev/deletion]}}")
		}},
		{"deletion that hangs", "still there", func(s story) { s.deleteOriginal(50, person, history.Deployments, "web") }},
	})
}

// succeeded gives both sides a count of successes, and the original the repetition that kcp's schema has.
func succeeded(s story, count, repeated int64) {
	set(s.Final.Cluster[web], count, "status", "succeeded")
	set(s.Final.Workspace[web], count, "status", "succeeded")
	set(s.Final.Workspace[web], repeated, "status", "successful")
}
