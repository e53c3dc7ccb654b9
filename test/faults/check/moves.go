package check

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file has what the checkers know of the namespace that is drained.

// handedOver reports whether, before an event, a command had drained the target, and the agent had
// then given the namespace to the other.
func (ev evidence) handedOver(e audit.Event) bool {
	drains := ev.inWorkspace[history.Ref{Resource: "synctargets", Name: ev.Binding}].Where(audit.Event.ByCLI, func(request audit.Event) bool {
		return decode[struct{ Spec struct{ Drain string } }](request.Request).Spec.Drain != ""
	})
	writes := ev.inWorkspace[history.Ref{Resource: history.Namespaces, Name: ev.Move.Namespace}]
	return slices.ContainsFunc(writes.Where(audit.Event.ByAgent, before(e.Received)), func(write audit.Event) bool {
		return decode[body](write.Request).Metadata.Annotations[history.Home] == ev.Move.To.Binding && len(drains.Where(before(write.Received))) > 0
	})
}

// leftBehind reports whether an event in the cluster is about what the namespace had before it moved.
func (ev evidence) leftBehind(e audit.Event) bool {
	name, mapping, mapped := ev.MappingOf(e)
	return mapped && name == ev.Move.Namespace && mapping.Binding == ev.Binding && ev.handedOver(e)
}

// splitByTarget returns a state as the old target should see it, without the originals that have moved,
// and the moved namespace as the new target should.
func splitByTarget(h *history.History, state history.State) (old, moved history.State) {
	if h.Move.To.Cluster == "" {
		return state, history.State{}
	}
	old, moved = state, history.State{Workspace: history.Objects{}, Cluster: state.Moved}
	old.Workspace = maps.Clone(state.Workspace)
	maps.DeleteFunc(old.Workspace, func(ref history.Ref, obj *unstructured.Unstructured) bool {
		itself := ref == history.Ref{Resource: history.Namespaces, Name: h.Move.Namespace}
		// The old target's mirrors go too, where they have no source and so are reported.
		if itself || ref.Namespace == h.Move.Namespace && (slices.Contains(history.SyncedByBystander, ref.Resource) || isMirror(obj)) {
			moved.Workspace[ref] = obj
		}
		return itself || ref.Namespace == h.Move.Namespace
	})
	return old, moved
}
