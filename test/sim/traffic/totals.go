package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Totals counts what runs have done.
type Totals struct {
	// Operations are by subject. Each is at least one write that a server has accepted.
	Operations, Faults counts
	// Flooded is how many of the operations came in floods.
	Flooded int
}

// NewTotals has counted nothing.
func NewTotals() *Totals { return &Totals{Operations: counts{}, Faults: counts{}} }

func (t *Totals) String() string {
	return fmt.Sprintf("operations: %s, of which %d in floods\nfaults: %s", t.Operations, t.Flooded, t.Faults)
}

type counts map[string]int

func (c counts) String() string {
	var parts []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(c)) {
		parts, total = append(parts, fmt.Sprintf("%s: %d", kind, c[kind])), total+c[kind]
	}
	return fmt.Sprintf("%d (%s)", total, strings.Join(parts, ", "))
}
