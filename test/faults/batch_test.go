package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/faults/check"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/faults/inject"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// batchLimit bounds a batch whose every wait runs out.
const batchLimit = 25 * time.Minute

// batch is some seeds that share servers, and so the servers' faults.
type batch struct {
	first, size, operations int
	kcp, watchCache         bool

	dir             string
	cluster         *testbed.Cluster
	workspaceServer *testbed.Server
	workspace       *testbed.Endpoint
}

func (b *batch) run(t *testing.T, sum *totals) {
	ctx, cancel := context.WithTimeout(t.Context(), batchLimit)
	defer cancel()
	var err error
	b.dir, err = os.MkdirTemp("", "wsync-faults-")
	must(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			os.RemoveAll(b.dir)
			return
		}
		t.Logf("the logs are in %s\nto replay the batch: %s", b.dir, b.replay(b.first, b.size))
	})
	begun := time.Now()
	lap := func(phase string) { t.Logf("%s after %s", phase, time.Since(begun).Round(time.Second)) }
	must(t, b.startServers(ctx, t))
	lap("servers up")

	tenants := make([]*tenant, b.size)
	for i := range tenants {
		tenants[i] = newTenant(b, b.first+i)
	}
	each(tenants, func(tn *tenant) error { return tn.setUp(ctx) })
	lap("bound")
	serverFaults, serverErr := b.storm(ctx, tenants)
	lap("faults over")
	if serverErr == nil {
		each(tenants, func(tn *tenant) error { return tn.calm(ctx) })
	}
	for _, tn := range tenants {
		tn.tearDown()
	}
	lap("at rest")
	must(t, serverErr)

	// Not by All, which would keep each batch's events until the last is over.
	inWorkspace, err := b.workspace.Audit.FromStart().Next()
	must(t, err)
	inCluster, err := b.cluster.Audit.FromStart().Next()
	must(t, err)
	sum.addFaults(serverFaults)
	for _, tn := range tenants {
		tn.history.Workspace, tn.history.Cluster = inWorkspace.Where(tn.concerns), inCluster.Where(tn.concerns)
		sum.add(tn)
		tn.history.Faults = append(tn.history.Faults, serverFaults...)
		if !t.Run(fmt.Sprint("seed ", tn.seed), tn.judge) {
			sum.failed++
		}
	}
	lap("judged")
}

func (b *batch) startServers(ctx context.Context, t *testing.T) error {
	options := testbed.Options{NoWatchCache: !b.watchCache}
	var clusterErr error
	var starting sync.WaitGroup
	starting.Go(func() {
		if b.cluster, clusterErr = testbed.StartCluster(ctx, filepath.Join(b.dir, "cluster"), options); clusterErr == nil {
			t.Cleanup(b.cluster.Stop)
		}
	})
	err := b.startWorkspace(ctx, t, options)
	starting.Wait()
	return errors.Join(err, clusterErr)
}

func (b *batch) startWorkspace(ctx context.Context, t *testing.T, options testbed.Options) error {
	dir := filepath.Join(b.dir, "workspace")
	if !b.kcp {
		server, err := testbed.StartWorkspace(ctx, dir, options)
		if err != nil {
			return err
		}
		t.Cleanup(server.Stop)
		b.workspaceServer, b.workspace = server, server.Endpoint
		return nil
	}
	kcp, err := testbed.StartKCP(ctx, dir)
	if err != nil {
		return err
	}
	t.Cleanup(kcp.Stop)
	// One workspace for all, since importing the APIs is what costs most.
	b.workspaceServer = kcp.Server
	b.workspace, err = kcp.NewWorkspace(ctx, "faults")
	return err
}

// storm runs the tenants' traffic and faults, with the servers' faults spread over it.
func (b *batch) storm(ctx context.Context, tenants []*tenant) ([]history.Fault, error) {
	progress := make(chan struct{}, b.size*b.operations)
	go func() {
		defer close(progress)
		each(tenants, func(tn *tenant) error { return tn.storm(ctx, progress) })
	}()
	done := 0
	await := func(share float64) {
		for range progress {
			if done++; float64(done) > share*float64(cap(progress)) {
				return
			}
		}
	}
	faults, err := inject.Servers(ctx, rand.New(rand.NewPCG(uint64(b.first), serverStream)), b.workspaceServer, b.cluster.Server, await)
	await(1)
	return faults, err
}

// each runs a phase for all tenants at once, but for those that have failed.
func each(tenants []*tenant, phase func(*tenant) error) {
	var running sync.WaitGroup
	for _, tn := range tenants {
		if tn.err == nil {
			running.Go(func() { tn.err = phase(tn) })
		}
	}
	running.Wait()
}

func (b *batch) replay(first, seeds int) string {
	onKCP := 0
	if b.kcp {
		onKCP = seeds
	}
	return fmt.Sprintf("make soak-faults WSYNC_SEED=%d WSYNC_SEEDS=%d WSYNC_BATCH=%[2]d WSYNC_KCP_SEEDS=%d WSYNC_OPERATIONS=%d WSYNC_WATCH_CACHE=%d",
		first, seeds, onKCP, b.operations, map[bool]int{true: 1}[b.watchCache])
}

func (tn *tenant) concerns(e audit.Event) bool {
	return strings.Contains(e.User, tn.prefix) || strings.HasPrefix(e.Namespace, tn.prefix) || strings.HasPrefix(e.Name, tn.prefix)
}

func (tn *tenant) judge(t *testing.T) {
	if tn.err != nil {
		t.Errorf("the run was cut short, so some findings may only follow from this: %v", tn.err)
	}
	for _, checker := range check.All {
		if err := checker.Check(tn.history); err != nil {
			t.Errorf("%s:\n%v", checker.Guarantee, err)
		}
	}
	if t.Failed() {
		t.Logf("seed %d failed; its traffic, faults and agent's log are in %s\nto replay its choices, though not their timing: %s",
			tn.seed, tn.dir, tn.batch.replay(tn.seed, 1))
	}
}

func (sum *totals) add(tn *tenant) {
	if sum.seeds++; tn.batch.kcp {
		sum.onKCP++
	}
	for kind, n := range tn.traffic.Done {
		sum.operations[kind] += n
	}
	h := tn.history
	sum.addFaults(h.Faults)
	sum.outcomes["copies made"] += len(h.Cluster.Where(audit.Event.ByAgent, audit.Event.Created, func(e audit.Event) bool {
		return slices.Contains(history.Synced, e.Resource) && !strings.HasPrefix(e.Name, "wsync-")
	}))
	for outcome, n := range check.Removals(h) {
		sum.outcomes[outcome] += n
	}
	for fate, n := range check.ClaimFates(h) {
		sum.claims[fate] += n
	}
	for _, state := range h.Rests {
		for _, obj := range check.Held(state) {
			sum.outcomes["released from "+obj.GetLabels()[history.HeldLabel]]++
		}
	}
}

func (sum *totals) addFaults(faults []history.Fault) {
	for _, fault := range faults {
		if fault.Kind != history.Missed {
			sum.faults[fmt.Sprint(fault.Side, " ", fault.Kind)]++
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
