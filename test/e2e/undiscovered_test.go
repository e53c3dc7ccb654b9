package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// In these tests an agent starts while the workspace fails for one resource. It must not conclude that there are no such objects.

func discoversJobs(r proxy.Request) bool { return r.Path == "/apis/batch/v1" }

func TestMirrorsOutlastTroubleWithTheirOwnersResource(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		code  int
		match proxy.Match
	}{
		"discovery fails": {http.StatusConflict, discoversJobs},
		"not served":      {http.StatusNotFound, discoversJobs},
		"list fails":      {http.StatusConflict, func(r proxy.Request) bool { return r.Resource == jobs.Resource }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := newTenant(t, setup{proxied: true, spec: only("jobs.batch", "services")})
			tn.w.apply(job("job", "hold"))
			original, owner := tn.w.get(jobs, "job"), tn.c.await(jobs, "job")
			tn.c.apply(bornOf(service("before", "ports: [{port: 80}]"), owner))
			tn.w.await(services, "before", ownedBy(original))

			tn.whileDown(func() {
				tn.wProxy.Set(proxy.Status(row.code), row.match)
				tn.c.apply(bornOf(service("during", "ports: [{port: 80}]"), owner))
			})
			tn.awaitBinding(says("Ready", "jobs.batch"))
			tn.w.await(services, "during")
			tn.settle()
			tn.w.get(services, "before", ownedBy(original))

			tn.wProxy.Clear()
			tn.w.await(services, "during", ownedBy(original))
		})
	}
}

func TestDrainWaitsForRunsThatItCannotSee(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusConflict, http.StatusNotFound} {
		t.Run(http.StatusText(code), func(t *testing.T) { t.Parallel(); drainWithoutSightOfJobs(t, code) })
	}
}

func drainWithoutSightOfJobs(t *testing.T, code int) {
	resources := only("configmaps", "jobs.batch")
	f := fleetWith(newTenant(t, setup{proxied: true, spec: resources}), resources)
	w := f.namespace("leaving", "wsync.dev/target: "+f.east.name)
	w.apply(job("long", "hold"))
	w.await(jobs, "long", is(".status.active", "1"))

	f.east.whileDown(func() { f.east.wProxy.Set(proxy.Status(code), discoversJobs) })
	f.east.awaitBinding(says("Ready", "jobs.batch"))
	eventually(t, func(context.Context) error {
		if result := f.east.onTarget("drain", "--timeout=1500ms"); !strings.Contains(result.Stderr, "hands the namespace over: jobs.batch") {
			return fmt.Errorf("the drain does not wait for Jobs: %s", result.Stdout+result.Stderr)
		}
		return nil
	})
	home(w, is(mark("target"), f.east.name))

	f.east.wProxy.Clear()
	old := f.east.clusterSide(w)
	old.patch(pods, old.awaitOne(pods, "job-name=long").GetName(), "metadata: {annotations: {testbed.wsync.test/outcome: succeed}}")
	home(w, is(mark("target"), f.west.name))
	w.get(jobs, "long", condition("Complete", "True"))
}

// failDiscoveryBriefly lasts for some seconds, as the agent backs off.
func (tn *tenant) failDiscoveryBriefly(path string) {
	tn.wProxy.Set(proxy.Status(http.StatusConflict), func(r proxy.Request) bool { return r.Path == path }, proxy.First(6))
}

func TestMassDeletionCountsAResourceThatIsDiscoveredLate(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, spec: only("configmaps", "cronjobs.batch") + ", massDeletion: {count: 1, percent: 50}"})
	tn.w.apply(configMap("cm", ""), cronJob("nightly"))
	kept := tn.c.await(configMaps, "cm")
	tn.c.await(cronJobs, "nightly")
	tn.whileDown(func() {
		tn.w.delete(configMaps, "cm")
		tn.w.delete(cronJobs, "nightly")
		tn.failDiscoveryBriefly("/apis/batch/v1")
	})
	tn.awaitBinding(reason("Held", "MassDeletion"), is(".status.counts.held", "2"))
	tn.c.get(configMaps, "cm", untouched(kept))
}

func TestWavesWaitForAResourceThatIsDiscoveredLate(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, spec: only("configmaps", "jobs.batch")})
	tn.whileDown(func() {
		tn.w.apply(inWave(job("first", "succeed"), 0, "app"), inWave(configMap("second", ""), 1, "app"))
		tn.failDiscoveryBriefly("/apis/batch/v1")
	})
	inSequence(t, tn.c.first(audit.Event.Created, on(jobs, "first")), tn.c.first(audit.Event.Created, on(configMaps, "second")))
}
