package check

import (
	"cmp"
	"strings"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file counts what the checkers had to judge.

// Removals counts what the agent deleted and evicted.
func Removals(h *history.History) map[string]int {
	ev, counts := gather(h), map[string]int{}
	for _, e := range ev.copyDeletions.Where(audit.Event.ByAgent, audit.Event.Succeeded) {
		switch {
		case eviction(e):
			counts["pods evicted"]++
		case ev.dismissed(e):
			counts["sources deleted"]++
		default:
			counts["copies deleted"]++
		}
	}
	for _, e := range ev.originalDeletions.Where(audit.Event.ByAgent, audit.Event.Succeeded) {
		counts[map[bool]string{false: "originals deleted", true: "mirrors deleted"}[ev.onMirror(e)]]++
	}
	return counts
}

// ClaimFates counts the PVCs that were deleted, by cause, and those that outlived their pods.
func ClaimFates(h *history.History) map[string]int {
	ev, counts := gather(h), map[string]int{}
	for _, lost := range ev.lostClaims() {
		counts["deleted "+cmp.Or(ev.cause(lost), "for no reason")]++
	}
	for ref := range h.Final.Cluster {
		pod := history.Ref{Resource: history.Pods, Namespace: ref.Namespace, Name: strings.TrimPrefix(ref.Name, history.ClaimTemplate+"-")}
		if isSetClaim(ref) && h.Final.Cluster[pod] == nil {
			counts["retained in the end"]++
		}
	}
	return counts
}
