package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// awaitHeartbeats waits for some more of a cluster's in the provider's workspace.
func (p *published) awaitHeartbeats(target string, count int) {
	p.t.Helper()
	system, name := p.w.in(naming.SystemNamespace), naming.ExportHeartbeat(p.name, target)
	lease := system.await(leases, name)
	for range count {
		lease = system.await(leases, name, isNot(".spec.renewTime", field(lease, ".spec.renewTime")))
	}
}

// awaitCheckpoint waits until the ExportBinding's record has one from after a time.
func (p *published) awaitCheckpoint(after time.Time) {
	p.t.Helper()
	cluster, err := kube.New(p.c.Config)
	check(p.t, err)
	export, err := kube.As[v1alpha1.ExportBinding](p.c.get(exportBindings, p.name))
	check(p.t, err)
	eventually(p.t, func(ctx context.Context) error {
		known, err := record.LoadExport(ctx, cluster, export)
		for _, ofShard := range known.Checkpoints {
			if slices.ContainsFunc(ofShard, func(c record.Checkpoint) bool { return c.Time.After(after) }) {
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("no checkpoint is from after %s: %v", after, known.Checkpoints))
	})
}

// directRequests returns a function that takes the requests to a workspace that a proxy has seen since the last call.
func directRequests(through *testbed.Proxy, tn *tenant) (take func() []string) {
	var mu sync.Mutex
	var seen []string
	through.Set(proxy.Status(http.StatusTeapot), func(r proxy.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if path, direct := strings.CutPrefix(r.Path, "/clusters/"+tn.w.LogicalCluster); direct {
			seen = append(seen, r.Method+" "+path)
		}
		return false
	})
	return func() (taken []string) {
		mu.Lock()
		defer mu.Unlock()
		taken, seen = seen, nil
		return taken
	}
}

func TestAnEnrolledWorkspaceAtRestGetsNoRequest(t *testing.T) {
	long(t)
	t.Parallel()
	p := prepareExport(t, exportSetup{})
	through := startProxy(t, p.w.Endpoint)
	p.publish("--from-kubeconfig", through.Kubeconfig)
	p.c.patch(exportBindings, p.name, "metadata: {labels: {tenant: "+p.name+"}}")
	p.startAgent()
	first := p.join()
	first.awaitBinding(reason("Guards", "Proved"))

	tn := p.newWorkspace(testbed.RootShard)
	requests := directRequests(through, tn)
	tn.awaitBinding(condition("Ready", "True"), reason("Guards", "Proved"))
	served := time.Now()
	t.Logf("the start has sent:\n%s", strings.Join(requests(), "\n"))
	tn.agent, tn.c.namespace = p.agent, tn.mapped("default")
	tn.w.apply(deployment("web"))
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
	eventually(t, func(context.Context) error {
		p.awaitHeartbeats("default", 5)
		if sent := requests(); len(sent) > 0 {
			return fmt.Errorf("the agent has sent %q", sent)
		}
		return nil
	})
	tn.w.in(naming.SystemNamespace).get(leases, "default", is(".spec.leaseDurationSeconds", "14400"))

	inCluster, err := tn.c.Audit.FromNow()
	check(t, err)
	p.whileDown(func() {})
	p.awaitHeartbeats("default", 2)
	tn.awaitFirstReport()
	p.awaitHeartbeats("default", 3)
	sent := requests()
	t.Logf("the restart has sent:\n%s", strings.Join(sent, "\n"))
	if slices.ContainsFunc(sent, func(r string) bool { return !strings.HasPrefix(r, http.MethodGet) }) {
		t.Error("the restart has written to the workspace")
	}
	writes, err := inCluster.Next()
	check(t, err)
	none(t, writes.Where(audit.Event.ByAgent, func(e audit.Event) bool {
		return strings.HasPrefix(e.Name, tn.name) || strings.HasPrefix(e.Namespace, tn.name)
	}))

	p.awaitCheckpoint(served)
	tn.w.apply(claim("data")) // only now, as its Events recur while it is pending
	tn.c.await(claims, "data")
	// With no heartbeat of the workspace's own to look back from, the shard's checkpoints serve.
	p.whileDown(func() {
		tn.w.delete(claims, "data")
		check(t, tn.c.ProlongOutage(t.Context(), tn.name))
	})
	tn.c.awaitGone(claims, "data")
}

func TestAnEnrolledWorkspaceThatIsRestoredIsHeld(t *testing.T) {
	long(t)
	t.Parallel()
	server, err := testbed.StartKCP(t.Context(), filepath.Join(runDir, uniqueName()))
	check(t, err)
	t.Cleanup(server.Stop)
	p := newExport(t, exportSetup{kcp: server})
	tn := p.join()
	tn.w.apply(configMap("cm", "old"))
	tn.c.await(configMaps, "cm")
	snapshot, err := server.Snapshot()
	check(t, err)
	tn.w.apply(configMap("cm", "new"), claim("data"))
	tn.c.await(configMaps, "cm", is(".data.key", "new"))
	data := tn.c.await(claims, "data")
	p.awaitHeartbeats("default", 3)

	check(t, server.Restore(t.Context(), snapshot))
	tn.awaitBinding(reason("Held", "WorkspaceRestored"))
	tn.w.global().await(targets, "default", reason("Ready", "WorkspaceRestored"))
	tn.c.get(configMaps, "cm", is(".data.key", "new"))
	tn.c.get(claims, "data", untouched(data))

	tn.admin("release", "--adopt", "--yes")
	tn.c.await(configMaps, "cm", is(".data.key", "old"))
	tn.c.get(claims, "data", untouched(data))
}

func TestTwoClustersShareAnExportsWorkspaces(t *testing.T) {
	long(t)
	t.Parallel()
	east := newExport(t, exportSetup{publishArgs: []string{"--sync-target-name", "east"}})
	other := otherCluster(t)
	west := &published{kcp: east.kcp, publishArgs: []string{"--sync-target-name", "west"}, tenant: &tenant{
		t: t, name: east.name, w: east.w, c: side{t, other.Endpoint, ""}, setup: setup{cluster: other},
	}}
	west.publish()
	west.c.patch(exportBindings, west.name, "metadata: {labels: {tenant: "+west.name+"}}")
	west.startAgent()
	west.awaitExport(condition("Ready", "True"))
	west.awaitHeartbeats("west", 1)

	// The hash of each workspace's name decides, so twenty in a row on one cluster are no chance.
	onEach := map[string]*tenant{}
	for tries := 0; len(onEach) < 2; tries++ {
		if tries == 20 {
			t.Fatal("one cluster has taken every workspace's namespace")
		}
		tn := east.newWorkspace(testbed.RootShard)
		tn.awaitReady()
		onEach[home(tn.w)] = tn
	}
	tn := onEach["east"]
	tn.w.apply(deployment("web"))
	onEast := tn.c.in(tn.mapped("default"))
	onEast.await(deployments, "web")

	east.configureExport("drain: KeepClaims")
	home(tn.w, is(mark("target"), "west"))
	west.c.in(onEast.namespace).await(deployments, "web")
	onEast.awaitGone(deployments, "web")
}
