package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// awaitQuiet waits until the servers and the agent have finished with what came
// before, and together use less than a fifth of a core.
func awaitQuiet(ctx context.Context) error {
	const interval = 500 * time.Millisecond
	last := -1.0
	return poll(ctx, interval, func() (bool, error) {
		used, err := childrenCPU()
		quiet := last >= 0 && used-last < interval.Seconds()/5
		last = used
		return quiet, err
	})
}

// evenStart has the cluster's server collect its garbage. A collection costs it as much as
// a thousand writes, and would otherwise fall on the floor or on the agent by chance.
func (s *stage) evenStart(ctx context.Context) error {
	_, err := s.cluster.Client.CoreV1().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").DoRaw(ctx)
	return cmp.Or(err, awaitQuiet(ctx))
}

// countChildrenCPU returns what tells the CPU that the servers and the agent have taken since.
func countChildrenCPU() func() (time.Duration, error) {
	before, beforeErr := childrenCPU()
	return func() (time.Duration, error) {
		now, err := childrenCPU()
		return time.Duration((now - before) * float64(time.Second)), cmp.Or(beforeErr, err)
	}
}

func childrenCPU() (seconds float64, err error) {
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		// An error means that it has just ended.
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
			seconds += stat.CPUTime()
		}
	}
	return seconds, err
}
