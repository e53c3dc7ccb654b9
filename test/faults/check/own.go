package check

import (
	"reflect"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// TouchesOnlyItsOwn checks that the agent wrote to nothing that another had made in the cluster, but to
// edit or delete it as the tenant had its mirror, or to free a PVC from a StatefulSet that is to go; that it
// deleted no namespace with such an object unless released; and that those objects are as they were.
func TouchesOnlyItsOwn(h *history.History) error {
	var f findings
	ev := gather(h)
	others := map[string]bool{}
	for _, e := range h.Cluster.Where(byOthers, audit.Event.Created) {
		others[e.UID] = true
	}
	for _, e := range h.Cluster.Where(audit.Event.ByAgent, audit.Event.Succeeded) {
		ref, mapped := h.RefInCluster(e)
		uid := subject(e)
		switch {
		case !mapped: // another checker's business
		case deletion(e) && ev.dismissed(e):
		case ev.freesClaim(e), ev.carriesEdit(e):
		case uid != "" && others[uid], uid == "" && h.Foreign[ref] != nil:
			f.add("the agent wrote to what it did not make: %s", e)
		case deletion(e) && e.Resource == history.Namespaces && ev.hasForeign(ref.Name) && !ev.released(e):
			f.add("a namespace was deleted with a foreign object in it: %s", e)
		}
	}
	for i, state := range h.Rests {
		for ref, planted := range h.Foreign {
			now := state.Cluster[ref]
			switch {
			case i > 0 && state.Cluster[history.Ref{Resource: history.Namespaces, Name: ref.Namespace}] == nil: // released
			case now == nil || now.GetUID() != planted.GetUID():
				f.add("the foreign %s is gone", ref)
			case !reflect.DeepEqual(now.GetLabels(), planted.GetLabels()), !reflect.DeepEqual(now.Object["data"], planted.Object["data"]),
				now.GetAnnotations()[history.OriginalUID] != "":
				f.add("the foreign %s was changed", ref)
			}
		}
	}
	return f.err()
}

// freesClaim reports whether a write only takes a StatefulSet off the owners of its PVC, after the
// deletion of an original of the set's name or the move of its namespace.
func (ev evidence) freesClaim(e audit.Event) bool {
	ref, _ := ev.RefInCluster(e)
	set, _, ok := setOf(ref)
	patch := decode[map[string]map[string]any](e.Request)
	if !ok || e.Verb != "patch" || len(patch) != 1 || len(patch["metadata"]) == 0 || strings.Contains(string(e.Request), `"StatefulSet"`) {
		return false
	}
	for key := range patch["metadata"] {
		if !slices.Contains([]string{"ownerReferences", "resourceVersion", "uid"}, key) {
			return false
		}
	}
	return ev.leftBehind(e) || len(ev.inWorkspace[set].Where(deletion, before(e.Received))) > 0
}
