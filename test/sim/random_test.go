package sim

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/sim/traffic"
	"github.com/wsync-dev/wsync/test/sim/world"
)

const defaultOperations = 200

type counts map[string]int

func (c counts) String() string {
	var parts []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(c)) {
		parts, total = append(parts, fmt.Sprintf("%s: %d", kind, c[kind])), total+c[kind]
	}
	return fmt.Sprintf("%d (%s)", total, strings.Join(parts, ", "))
}

func runSeed(t *testing.T, seed int, trace io.Writer, operations, faults counts) outcome {
	length := setting(t, "WSYNC_OPERATIONS", defaultOperations)
	return simulate(t, seed, trace, func(w *world.World) error {
		return (&traffic.Traffic{World: w, Operations: operations, Faults: faults}).Run(length)
	})
}

func TestRandomSeeds(t *testing.T) {
	operations, faults, steps, begun := counts{}, counts{}, 0, time.Now()
	for _, seed := range seeds(t) {
		o := runSeed(t, seed, traceUnless(false), operations, faults)
		if steps += o.steps; o.err != nil {
			t.Errorf("seed %d, digest %x:\n%v\nreplay: WSYNC_SEED=%[1]d WSYNC_OPERATIONS=%[4]d WSYNC_TRACE=1 go test ./test/sim -run TestRandomSeeds",
				seed, o.digest, o.err, setting(t, "WSYNC_OPERATIONS", defaultOperations))
		}
	}
	t.Logf("%d seeds and %d steps in %s\noperations: %s\nfaults: %s", len(seeds(t)), steps, time.Since(begun).Round(time.Millisecond), operations, faults)
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	for _, seed := range seeds(t) {
		var traces [2]strings.Builder
		once, again := runSeed(t, seed, &traces[0], counts{}, counts{}), runSeed(t, seed, &traces[1], counts{}, counts{})
		if once.digest != again.digest {
			t.Errorf("seed %d has two traces; see the rules in package schedule\n%s", seed, firstDifference(traces[0].String(), traces[1].String()))
		}
	}
}

// firstDifference shows the lines around it.
func firstDifference(a, b string) string {
	first, second := strings.Split(a, "\n"), strings.Split(b, "\n")
	for i := range min(len(first), len(second)) {
		if first[i] != second[i] {
			return fmt.Sprintf("%s\nonce:\n%s\nand then:\n%s", strings.Join(first[max(0, i-10):i], "\n"),
				strings.Join(first[i:min(i+4, len(first))], "\n"), strings.Join(second[i:min(i+4, len(second))], "\n"))
		}
	}
	return "they differ in a cache read or in the body of a write, which the trace does not show"
}
