package check

import (
	"slices"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// holdsAreJustified checks every hold that the agent ever placed, since a hold is excused from
// converging.
func (ev evidence) holdsAreJustified() error {
	var f findings
	for _, e := range ev.Cluster.Where(audit.Event.ByAgent, audit.Event.Succeeded) {
		reason := decode[body](e.Request).Metadata.Labels[history.HeldLabel]
		if reason == "" {
			continue
		}
		ref, _ := ev.RefInCluster(e)
		deletions := ev.deletionsOf(e)
		// Only a fault keeps the agent from witnessing a deletion.
		blinded := ev.faultBefore(e)
		switch {
		case reason == "Moved" && ev.leftBehind(e) && (e.Resource == history.Claims || e.Resource == history.Namespaces):
		case len(deletions) == 0:
			f.add("%s was held though its original was not deleted: %s", ref, e)
		case reason == "Unwitnessed" && holdsData(e.Resource) && blinded:
		case reason == "MassDeletion" && blinded && ev.missing(deletions[0], e) > ev.MassDeletion:
		case reason == "NotEmpty" && e.Resource == history.Namespaces && ev.hasForeign(ref.Name):
		default:
			f.add("%s was held as %s, which it was not: %s", ref, reason, e)
		}
	}
	return f.err()
}

func (ev evidence) faultBefore(e audit.Event) bool {
	return slices.ContainsFunc(ev.Faults, func(fault history.Fault) bool { return fault.From.Before(e.Received) })
}

// missing returns how many copies can have been without their originals between two events.
func (ev evidence) missing(from, to audit.Event) int {
	copies := map[string]bool{}
	for _, e := range ev.Cluster.Where(audit.Event.ByAgent, possible, before(to.Received)) {
		uid := subject(e)
		if _, seen := copies[uid]; !seen && ev.originalOf[uid] != "" && e.Resource != history.Namespaces {
			e.Received = to.Received
			copies[uid] = len(ev.deletionsOf(e)) > 0 && len(ev.copyDeletions.Where(before(from.Received), audit.Event.Succeeded, about(uid))) == 0
		}
	}
	count := 0
	for _, missing := range copies {
		if missing {
			count++
		}
	}
	return count
}

func (ev evidence) hasForeign(namespace string) bool {
	for ref := range ev.Foreign {
		if ref.Namespace == namespace {
			return true
		}
	}
	return false
}
