package e2e

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestWorkspaceWithTwoClustersIsRestored(t *testing.T) {
	long(t)
	t.Parallel()
	server := ownWorkspace(t)
	f := newFleet(t, server.Endpoint, only("deployments.apps", "persistentvolumeclaims", "jobs.batch"))
	// lodging is a namespace at its home, with the copies that it had before the wipe.
	type lodging struct {
		at     *tenant
		suffix string
		w, c   side
		copies map[resource]*unstructured.Unstructured
	}
	manifests := func(l *lodging) []string {
		return []string{deployment(l.suffix), claim(l.suffix), job(l.suffix, "hold")}
	}
	kept, raced := &lodging{at: f.west, suffix: "kept"}, &lodging{at: f.west, suffix: "raced"}
	first := &lodging{at: f.east, suffix: "first"}
	all := []*lodging{first, kept, raced}
	for _, l := range all {
		l.w = f.namespace(l.suffix, "wsync.dev/target: "+l.at.name)
		l.w.apply(manifests(l)...)
		l.w.await(jobs, l.suffix, is(".status.active", "1"))
		l.c, l.copies = l.at.clusterSide(l.w), map[resource]*unstructured.Unstructured{}
		for _, r := range []resource{deployments, claims, jobs} {
			l.copies[r] = l.c.await(r, l.suffix)
		}
	}
	expectAdopted := func(l *lodging) {
		t.Helper()
		home(l.w, is(mark("target"), l.at.name))
		l.w.await(deployments, l.suffix, observed, is(".status.availableReplicas", "1"))
		l.w.await(jobs, l.suffix, is(".status.active", "1"))
		for r, before := range l.copies {
			l.c.await(r, l.suffix, untouched(before), heldFor(""))
		}
	}

	check(t, server.Wipe(t.Context()))
	for _, tn := range f.both() {
		tn.bind()
		tn.awaitBinding(reason("Held", "TargetReplaced"))
		check(t, tn.onTarget("cordon").Err())
	}
	for _, l := range all {
		// Manifests do not name a namespace's home.
		f.namespace(l.suffix, "").apply(manifests(l)...)
	}

	// The first to be released takes only its own, as long as it is cordoned.
	f.east.admin("release", "--adopt", "--yes")
	expectAdopted(first)
	f.east.settle()
	kept.w.global().get(namespaces, kept.w.namespace, is(mark("target"), ""))
	// This is where an admin ends up who has skipped the cordon.
	raced.w.global().patch(namespaces, raced.w.namespace, "metadata: {annotations: {wsync.dev/target: "+f.east.name+"}}")
	f.east.clusterSide(raced.w).await(deployments, raced.suffix)

	f.west.admin("release", "--adopt", "--yes")
	expectAdopted(kept)
	raced.w.await(jobs, raced.suffix, reason("Failed", "RunLost"))
	for _, tn := range f.both() {
		check(t, tn.onTarget("uncordon").Err())
		tn.settle()
	}
	for r, before := range raced.copies {
		raced.c.await(r, raced.suffix, untouched(before), heldFor("AwaitingRestore"))
	}

	// Pinned to its old home, it finds its data there.
	raced.w.global().patch(namespaces, raced.w.namespace, "metadata: {annotations: {wsync.dev/target-selector: wsync.dev/target="+f.west.name+"}}")
	for r, before := range raced.copies {
		raced.c.await(r, raced.suffix, untouched(before), heldFor(""))
	}
	f.east.clusterSide(raced.w).await(claims, raced.suffix, heldFor("Moved"))
	f.east.clusterSide(raced.w).awaitGone(deployments, raced.suffix)
	expectAdopted(first)
	expectAdopted(kept)
	f.west.settle()
	raced.w.get(jobs, raced.suffix, reason("Failed", "RunLost"))
	if made, want := f.creations(jobs), map[string]int{"first": 1, "kept": 1, "raced": 1}; !maps.Equal(made, want) {
		t.Errorf("Jobs were made %v times, want %v", made, want)
	}
}
