package main

import (
	"cmp"
	"context"
	"time"
)

// awaitQuiet waits until the servers and the agent have finished with what came
// before, and together use less than a fifth of a core.
func awaitQuiet(ctx context.Context) error {
	const interval = 500 * time.Millisecond
	var last time.Duration
	return poll(ctx, interval, func() (bool, error) {
		used, err := cpuSoFar(nil)
		quiet := last > 0 && used.servers-last < interval/5
		last = used.servers
		return quiet, err
	})
}

// evenStart has the cluster's server collect its garbage. A collection costs it as much as
// a thousand writes, and would otherwise fall on the floor or on the agent by chance.
func (s *stage) evenStart(ctx context.Context) error {
	_, err := s.cluster.Client.CoreV1().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").DoRaw(ctx)
	return cmp.Or(err, awaitQuiet(ctx))
}
