package check

import (
	"strings"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// leaseDuration is how long a replica's Lease stands after a renewal.
const leaseDuration = 15 * time.Second

// sharing reports whether an event in the cluster is about a Lease by which replicas share the bindings.
func sharing(h *history.History, e audit.Event) bool {
	return e.Resource == "leases" && e.Namespace == h.ElectionNamespace &&
		(e.Name == h.Binding+".owner" || e.Name == h.Bystander+".owner" || strings.HasPrefix(e.Name, "wsync-agent-"))
}

// oustsLiveReplica reports whether a deletion took a replica's Lease before that had run out. Agents
// are only ever killed here, so none gives up its own.
func oustsLiveReplica(h *history.History, deletion audit.Event) bool {
	if !deletion.Succeeded() || !strings.Contains(deletion.Name, ".replica-") {
		return false
	}
	return len(h.Cluster.Where(sameName(deletion), audit.Event.Succeeded, func(e audit.Event) bool {
		return e.Verb != "delete" && deletion.Completed.Sub(e.Received) < leaseDuration
	})) > 0
}
