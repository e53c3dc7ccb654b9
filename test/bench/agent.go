package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
)

// agent is the built agent, with its default flags but for addresses.
type agent struct {
	*testbed.Agent
	startedAt time.Time
	metrics   string // its address for those

	// pprof is its address for profiles, and profiles the start of their files' names.
	pprof, profiles string
	profiling       errgroup.Group
	profilingEnds   atomic.Bool
}

func (s *stage) startAgent(ctx context.Context) (*agent, error) {
	if _, err := binaries.Wsync(ctx); err != nil { // a build is not part of the start
		return nil, err
	}
	var addresses [3]string
	for i := range addresses {
		address, release, err := testbed.ReserveAddress()
		if err != nil {
			return nil, err
		}
		s.onStop(release)
		addresses[i] = address
	}
	a := &agent{metrics: addresses[0], pprof: "0"}
	if s.profiles != "" {
		a.pprof, a.profiles = addresses[2], filepath.Join(s.profiles, s.newName(s.row))
	}
	var err error
	a.startedAt = time.Now()
	a.Agent, err = testbed.StartAgent(ctx, s.dir, s.cluster.AgentKubeconfig, "--leader-elect=true",
		"--metrics-bind-address="+addresses[0], "--health-probe-bind-address="+addresses[1], "--pprof-bind-address="+a.pprof)
	if err != nil {
		return nil, err
	}
	s.onStop(a.Kill)
	a.profiling.Go(func() error { return a.profileCPU(ctx) })
	return a, nil
}

// profileCPU saves one part after another, as a profile's length must be known when it begins. pprof adds them up.
func (a *agent) profileCPU(ctx context.Context) (err error) {
	for part := 1; a.profiles != "" && err == nil && !a.profilingEnds.Load(); part++ {
		err = a.saveProfile(ctx, "profile?seconds=10", fmt.Sprintf("-%03d.cpu", part))
	}
	return err
}

func (a *agent) endProfiling() error {
	a.profilingEnds.Store(true)
	return a.profiling.Wait()
}

// awaitReport waits for the agent's first pass over all objects. Until then the stored status may be an earlier agent's.
func (a *agent) awaitReport(ctx context.Context) error {
	return poll(ctx, 200*time.Millisecond, func() (bool, error) { return strings.Contains(a.Log(), `"msg":"the binding is `), a.Alive() })
}

func (a *agent) stop(ctx context.Context) error {
	return cmp.Or(a.endProfiling(), a.saveProfile(ctx, "heap?gc=1", ".heap"), a.Stop())
}

func (a *agent) saveProfile(ctx context.Context, page, suffix string) error {
	if a.profiles == "" {
		return nil
	}
	// The agent may not be listening yet.
	return testbed.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		profile, err := fetch(ctx, "http://"+a.pprof+"/debug/pprof/"+page)
		if err != nil {
			return err
		}
		return cmp.Or(os.MkdirAll(filepath.Dir(a.profiles), 0o700), os.WriteFile(a.profiles+suffix, profile, 0o600))
	})
}

var readySeries = regexp.MustCompile(`(?m)^wsync_export_bindings\{.*state="ready".*\} (\S+)$`)

// enrolledReady returns how many of an export's bindings this process has found ready, or 0 if it does not say.
func (a *agent) enrolledReady(ctx context.Context) int {
	page, err := fetch(ctx, "http://"+a.metrics+"/metrics")
	match := readySeries.FindSubmatch(page)
	if err != nil || match == nil {
		return 0
	}
	ready, _ := strconv.Atoi(string(match[1]))
	return ready
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("asking the agent for %s: %s", url, reply.Status)
	}
	return io.ReadAll(reply.Body)
}

// usage is what the kernel has counted for a process. Memory is resident memory in
// MiB, of which program is the pages that are mapped from its file.
type usage struct {
	cpu                   time.Duration
	memory, peak, program float64
}

func (a *agent) usage() (usage, error) {
	if err := a.Alive(); err != nil {
		return usage{}, err
	}
	return usageOf(a.PID())
}

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	const mebibyte = 1 << 20
	return usage{
		cpu:    cpuTime(stat),
		memory: float64(status.VmRSS) / mebibyte, peak: float64(status.VmHWM) / mebibyte, program: float64(status.RssFile) / mebibyte,
	}, cmp.Or(statErr, statusErr)
}
