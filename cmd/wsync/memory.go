package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// gcPercent is below Go's 100, as memory costs the agent more than collecting does.
	gcPercent = 40
	// leastHeadroom is how far a small heap may grow between collections. At gcPercent, they would take a third of a rollout's CPU.
	leastHeadroom = 16 << 20
	// mostPercent gives an empty heap that room, as Go collects none below 4 MiB times the percentage.
	mostPercent = 400
	// A burst has ended once the agent has allocated less than 1/quietShare of its live heap in a quietPeriod.
	quietPeriod = 10 * time.Second
	quietShare  = 20
	// A burst allocates burstFactor times the live heap. It has then had several collections, so one more costs little.
	burstFactor = 2
)

const liveHeap = "/gc/heap/live:bytes"

// tuneMemory leaves a GOGC in the environment alone.
func tuneMemory() {
	if os.Getenv("GOGC") == "" {
		keepHeadroom()
		go releaseAfterBursts()
	}
}

// keepHeadroom fits GOGC to the live heap, now and after each collection.
func keepHeadroom() {
	live := []metrics.Sample{{Name: liveHeap}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercentFor(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { keepHeadroom() }, struct{}{})
}

func gcPercentFor(live uint64) int {
	return int(min(max(100*leastHeadroom/max(live, 1), gcPercent), mostPercent))
}

// releaseAfterBursts returns the garbage of a burst, such as a start, to the operating system.
// In an agent at rest, Go would take two collections to do that, each two minutes after the last.
func releaseAfterBursts() {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: liveHeap}}
	var atLastTick, atLastRelease uint64
	for range time.Tick(quietPeriod) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if allocated-atLastTick < live/quietShare && allocated-atLastRelease > burstFactor*live {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastTick = allocated
	}
}
