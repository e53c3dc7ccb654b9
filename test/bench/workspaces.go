package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file has the row "workspaces". It takes an hour, so it prints each figure at once, and goes on after a failure.

const (
	// fewWorkspaces is the size that the full one is compared with.
	fewWorkspaces = 10
	// newcomers is how many new workspaces are timed at each size.
	newcomers = 5
	// settlePatience bounds the wait for the last bindings.
	settlePatience  = 3 * time.Minute
	restartPatience = 10 * time.Minute
)

// fleet is one export, its workspaces, and the agent that serves them.
type fleet struct {
	*stage
	agent   *agent
	tenants *tenants
	kcpLog  *requestLog
	// bindings is their number. It may include workspaces that have been given up on.
	bindings int
	// failures counts the steps that have failed.
	failures int
	// few is what was measured at the first size.
	few footprint
}

// footprint is what one size takes. Memory is in MiB.
type footprint struct {
	workspaces, watches int
	kcp                 usage
	kcpHeap             float64
}

func measureWorkspaces(ctx context.Context, s *stage) (err error) {
	f := &fleet{stage: s, kcpLog: &requestLog{reader: s.kcp.Audit.FromStart()}}
	if f.tenants, err = s.publish(ctx); err != nil {
		return err
	}
	if f.agent, err = s.startAgent(ctx); err != nil {
		return err
	}
	// Half, where that is less, so that a short trial takes every step too.
	f.measureAt(ctx, min(fewWorkspaces, (s.workspaces+1)/2), min(s.idleTime, time.Minute))
	if f.tenants.count() == 0 {
		return fmt.Errorf("no workspace could be made; the agent's log is %s", f.agent.LogFile)
	}
	f.measureAt(ctx, s.workspaces, s.idleTime)
	if f.failures > 0 {
		return fmt.Errorf("%d steps have failed; the figures above stand", f.failures)
	}
	return cmp.Or(ctx.Err(), f.agent.stop(ctx))
}

// measureAt makes workspaces until there are size, or the time for that is up, and measures with those.
func (f *fleet) measureAt(ctx context.Context, size int, idleTime time.Duration) {
	had := f.tenants.count()
	before, beforeErr := usageOf(f.kcp.PID())
	f.tenants.grow(ctx, size, f.makeTime)
	after, afterErr := usageOf(f.kcp.PID())
	made := f.tenants.count()
	if made == had {
		return
	}
	report := func(name string, g goal, value float64) {
		name = fmt.Sprintf("with %d: %s", made, name)
		f.figures.note(name, g, value)
		progress("%s: %s %s", name, round(value), strings.ReplaceAll(g.judge(value), "\t", " "))
	}
	if cmp.Or(beforeErr, afterErr) == nil {
		report("kcp's CPU to make, enrol and fill each, s", goal{}, (after.cpu-before.cpu).Seconds()/float64(made-had))
	}
	try := func(name string, measure func(context.Context, reporter) error) {
		if ctx.Err() != nil {
			return
		}
		progress("%s", name)
		if err := measure(ctx, report); err != nil {
			progress("FAILED: %v", err)
			f.failures++
		}
	}
	try("waiting for the bindings", f.awaitServed)
	try("resting", func(ctx context.Context, report reporter) error {
		return cmp.Or(f.agent.endProfiling(), f.measureRest(ctx, idleTime, report), f.saveProfiles(ctx))
	})
	try("restarting", f.measureRestart)
	try("timing new workspaces", f.timeNewcomers)
}

// reporter notes and prints a figure.
type reporter func(name string, g goal, value float64)

func progress(format string, args ...any) {
	fmt.Printf("  %s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// awaitServed waits until each workspace's binding is ready and has a copy, and its start has died down.
func (f *fleet) awaitServed(ctx context.Context, report reporter) error {
	deadline, served := time.Now().Add(settlePatience), 0
	err := poll(ctx, 5*time.Second, func() (bool, error) {
		list, err := f.cluster.Dynamic.Resource(v1alpha1.WorkspaceBindings).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			progress("cannot list the bindings: %v", err)
			return time.Now().After(deadline), nil
		}
		served, f.bindings = 0, len(list.Items)
		for i := range list.Items {
			binding, err := kube.As[v1alpha1.WorkspaceBinding](&list.Items[i])
			if err == nil && meta.IsStatusConditionTrue(binding.Status.Conditions, v1alpha1.ConditionReady) && binding.Status.Counts.Synced > 0 {
				served++
			}
		}
		return served >= f.tenants.count() || time.Now().After(deadline), nil
	})
	report("workspaces that are not ready and synced", atMost(0), float64(max(0, f.tenants.count()-served)))
	return cmp.Or(err, rest(ctx, 3*startupTail))
}

func (f *fleet) measureRest(ctx context.Context, idleTime time.Duration, report reporter) error {
	_, logErr := f.kcpLog.next()
	agentBefore, agentErr := f.agent.usage()
	kcpBefore, kcpErr := usageOf(f.kcp.PID())
	begun := time.Now()
	if err := cmp.Or(logErr, agentErr, kcpErr, rest(ctx, idleTime)); err != nil {
		return err
	}
	agentAfter, agentErr := f.agent.usage()
	kcpAfter, kcpErr := usageOf(f.kcp.PID())
	seconds := time.Since(begun).Seconds()
	requests, logErr := f.kcpLog.next()
	if err := cmp.Or(logErr, agentErr, kcpErr); err != nil {
		return err
	}
	now, sameWatches := footprint{workspaces: f.tenants.count(), watches: f.kcpLog.open, kcp: kcpAfter}, goal{}
	if f.few.workspaces > 0 {
		sameWatches = atMost(float64(f.few.watches))
	}
	report("the agent's open watches on kcp", sameWatches, float64(now.watches))
	report("the agent's memory, MiB", atMost(300), agentAfter.memory)
	report("the agent's peak memory, MiB", goal{}, agentAfter.peak)
	report("the agent's CPU at rest, % of a core", atMost(2), 100*(agentAfter.cpu-agentBefore.cpu).Seconds()/seconds)
	report("the agent's requests to kcp at rest, a second", atMost(10), float64(requests.total())/seconds)
	progress("those were: %s", requests)
	report("kcp's CPU at rest, % of a core", goal{}, 100*(kcpAfter.cpu-kcpBefore.cpu).Seconds()/seconds)
	report("kcp's memory, MiB", goal{}, kcpAfter.memory)
	var err error
	if now.kcpHeap, err = liveHeap(f.kcp.LogFile()); err == nil {
		report("kcp's live heap, MiB", goal{}, now.kcpHeap)
	}
	if f.few.workspaces == 0 {
		f.few = now
	} else if more := float64(now.workspaces - f.few.workspaces); more > 0 {
		report("kcp's memory for each further workspace, MiB", goal{}, (now.kcp.memory-f.few.kcp.memory)/more)
		report("kcp's live heap for each further workspace, MiB", goal{}, (now.kcpHeap-f.few.kcpHeap)/more)
	}
	return err
}

// saveProfiles comes after the figures at rest, which it would change.
func (f *fleet) saveProfiles(ctx context.Context) error {
	at := fmt.Sprint("-rest-", f.tenants.count())
	return cmp.Or(f.agent.saveProfile(ctx, "heap?gc=1", at+".heap"),
		f.agent.saveProfile(ctx, "goroutine", at+".goroutines"), f.agent.saveProfile(ctx, "profile?seconds=30", at+".cpu"))
}

func (f *fleet) measureRestart(ctx context.Context, report reporter) error {
	stopErr := f.agent.Stop()
	_, logErr := f.kcpLog.next()
	reader, err := f.cluster.Audit.FromNow()
	if err != nil {
		return err
	}
	restarted, err := f.startAgent(ctx)
	if err != nil {
		return err
	}
	f.agent = restarted
	ready, lastTold := 0, time.Now()
	if err := poll(ctx, time.Second, func() (bool, error) {
		ready = restarted.enrolledReady(ctx)
		if time.Since(lastTold) > progressInterval {
			lastTold = time.Now()
			progress("%d are ready", ready)
		}
		return ready >= f.bindings || time.Since(restarted.startedAt) > restartPatience, restarted.Alive()
	}); err != nil {
		return err
	}
	report("restart: until all are ready, s", goal{}, time.Since(restarted.startedAt).Seconds())
	report("restart: not ready by then", atMost(0), float64(max(0, f.bindings-ready)))
	restErr := rest(ctx, 3*startupTail)
	used, usageErr := restarted.usage()
	inKCP, kcpErr := f.kcpLog.next()
	inCluster, clusterErr := (&requestLog{reader: reader}).next()
	report("restart: the agent's CPU, s", goal{}, used.cpu.Seconds())
	report("restart: the agent's memory, MiB", atMost(300), used.memory)
	report("restart: the agent's peak memory, MiB", goal{}, used.peak)
	report("restart: requests to kcp", goal{}, float64(inKCP.total()))
	progress("those were: %s", inKCP)
	// Pods' tokens fall due whether or not the agent restarts. Each takes a request to kcp, and a write of a Secret in the cluster.
	renewals := inKCP[request{verb: "create", resource: "serviceaccounts/token"}]
	report("restart: pods' tokens renewed meanwhile", goal{}, float64(renewals))
	for _, side := range []struct {
		name, renewed string
		writes        requests
	}{{"kcp", "serviceaccounts/token", inKCP.where(request.stores)}, {"the cluster", kube.Secrets.Resource, inCluster.where(request.stores)}} {
		leases := side.writes.of(kube.Leases.Resource)
		others := side.writes.total() - leases - min(renewals, side.writes.of(side.renewed))
		report("restart: writes to "+side.name+" but for Leases and those tokens", atMost(0), float64(others))
		report("restart: writes of Leases to "+side.name, goal{}, float64(leases))
		progress("those were: %s", side.writes)
	}
	return cmp.Or(stopErr, logErr, restErr, usageErr, kcpErr, clusterErr)
}

func (f *fleet) timeNewcomers(ctx context.Context, report reporter) (err error) {
	var times []float64
	for range newcomers {
		var took time.Duration
		if took, err = f.tenants.add(ctx); took > 0 {
			times = append(times, took.Seconds())
			progress("a first copy after %.2f s", took.Seconds())
		}
		if err != nil {
			break // each further one might take as long to fail
		}
	}
	if len(times) > 0 {
		report("from a new workspace's Ready to its first copy, s", atMost(5), median(times))
	}
	return err
}
