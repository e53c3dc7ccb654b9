package check

import (
	"slices"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// KeepsData checks that no PVC was deleted that a plain cluster, given the same requests, would have
// kept. It judges the deletions of the cluster's controllers as it does the agent's: each needs a request
// of the tenant's or the admin's that dooms that PVC.
func KeepsData(h *history.History) error {
	var f findings
	ev := gather(h)
	for _, lost := range ev.lostClaims() {
		if ev.cause(lost) == "" {
			f.add("the PVC %s (%s) was deleted, and a plain cluster would have kept it: %s", lost.Ref, lost.deletion.UID, lost.deletion)
		}
	}
	return f.err()
}

// lostClaim is a PVC in the cluster that was deleted.
type lostClaim struct {
	history.Ref
	// made is zero if the log lacks it.
	made time.Time
	// deletion is the first. It has the PVC's name and UID, even if it was of a whole collection.
	deletion audit.Event
}

func (ev evidence) lostClaims() (lost []lostClaim) {
	creations := ev.Cluster.Where(on(history.Claims), audit.Event.Created)
	judged := map[string]bool{}
	for _, d := range ev.copyDeletions.Where(on(history.Claims)) {
		hit := creations.Where(about(d.UID))
		if d.UID == "" {
			hit = creations.Where(before(d.Received), func(made audit.Event) bool {
				return made.Namespace == d.Namespace && (made.Name == d.Name || d.Verb == "deletecollection")
			})
		} else if len(hit) == 0 {
			hit = audit.Events{{Name: d.Name, UID: d.UID}}
		}
		for _, made := range hit {
			d.Name, d.UID = made.Name, made.UID
			if ref, mapped := ev.RefInCluster(d); mapped && !judged[d.UID] {
				lost = append(lost, lostClaim{ref, made.Received, d})
				judged[d.UID] = true
			}
		}
	}
	return lost
}

// cause returns the kind of request that doomed a PVC, or "" if there was none.
func (ev evidence) cause(lost lostClaim) string {
	d := lost.deletion
	switch {
	case byPerson(d):
		return "by the admin"
	case ev.namespaceDeleted(lost.Namespace, d):
		return "with their namespace"
	case len(ev.deletionsOf(d).Where(byPerson)) > 0:
		return "with their original"
	case ev.dismissed(d):
		return "with their mirror"
	case ev.released(d), ev.namespaceReleased(d):
		return "on a release"
	case isSetClaim(lost.Ref):
		return ev.causeInSet(lost)
	}
	return ""
}

func (ev evidence) namespaceReleased(e audit.Event) bool {
	marks := ev.inCluster[history.Ref{Resource: history.Namespaces, Name: e.Namespace}].Where(audit.Event.ByCLI, before(e.Received))
	return slices.ContainsFunc(marks, func(mark audit.Event) bool {
		return decode[body](mark.Request).Metadata.Annotations[history.Release] == "delete"
	})
}
