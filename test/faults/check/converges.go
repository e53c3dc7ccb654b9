package check

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// Converges checks that once the faults had stopped, copies matched originals, originals carried their
// copies' status and pods and PVCs had their mirrors, but for what was held with good reason; and that after the
// release there was no orphan and nothing stuck.
func Converges(h *history.History) error {
	var f findings
	ev := gather(h)
	for _, state := range h.Rests {
		f.include("after the faults", InStep(h, state, h.Stuck))
	}
	f.include("in the end", InStep(h, h.Final, Unmended(h)))
	f.include("holds", ev.holdsAreJustified())
	for ref := range Held(h.Final) {
		f.add("%s is still held in the end", ref)
	}
	for ref, original := range h.Final.Workspace {
		deleted := ev.copiesDeleted(string(original.GetUID())).Where(byOthers)
		excused := ref.Resource == history.Pods && Finished(original) && slices.ContainsFunc(deleted, ev.nearFault)
		if propagates(ref.Resource, original.GetAnnotations()) && len(deleted.Where(audit.Event.Succeeded)) > 0 && !excused {
			f.add("%s outlives the deletion of its copy", ref)
		}
		if (ref.Resource == history.Jobs || ref.Resource == history.Pods && Finished(original)) && h.Final.Cluster[ref] == nil && len(deleted) == 0 {
			f.add("%s has ended with no copy, though nobody deleted one", ref)
		}
	}
	for ref, obj := range h.Final.Cluster {
		if obj.GetAnnotations()[history.AutoscaledFrom] != "" && len(ev.autoscalersOf(ref)) == 0 {
			f.add("%s is marked as autoscaled, and never had an autoscaler", ref)
		}
	}
	return f.err()
}

// recovery is how long a fault may leave the agent behind, and how long it may take over a deletion.
const recovery = 30 * time.Second

// nearFault reports whether a fault may have kept the agent from carrying up the deletion of a Pod,
// which no finalizer keeps. The original is then marked failed instead of deleted. An outage of
// the workspace is no excuse by itself, but the agent must last until that is over.
func (ev evidence) nearFault(d audit.Event) bool {
	near := history.Span{From: d.Received.Add(-recovery), To: d.Received.Add(recovery)}
	for grown := true; grown; {
		grown = false
		for _, fault := range ev.Faults {
			switch from, to := fault.From.Add(-recovery), fault.To.Add(recovery); {
			case !fault.Overlaps(near):
			case fault.Side != history.Workspace || strings.Contains(fault.Kind, "restore"):
				return true
			case from.Before(near.From):
				near.From, grown = from, true
			case to.After(near.To):
				near.To, grown = to, true
			}
		}
	}
	return false
}

// Unmended returns the originals that are stuck to the end.
func Unmended(h *history.History) []history.Stuck {
	return slices.DeleteFunc(slices.Clone(h.Stuck), func(s history.Stuck) bool { return s.Mended })
}

// Held returns the objects that wait for `wsync release`.
func Held(state history.State) history.Objects {
	held := maps.Clone(state.Cluster)
	maps.DeleteFunc(held, func(_ history.Ref, obj *unstructured.Unstructured) bool {
		return obj.GetLabels()[history.HeldLabel] == ""
	})
	return held
}

// InStep returns how the two sides of a state differ, leaving out what is held or stuck.
func InStep(h *history.History, state history.State, stuck []history.Stuck) error {
	old, moved := splitByTarget(h, state)
	var f findings
	f.include("after the move", targetInStep(h, moved, stuck))
	return errors.Join(targetInStep(h, old, stuck), f.err())
}

func targetInStep(h *history.History, state history.State, stuck []history.Stuck) error {
	var f findings
	held := Held(state)
	f.include("mirrors", mirrorsInStep(state))
	for ref, original := range state.Workspace {
		duplicate := state.Cluster[ref]
		switch {
		case local(ref) || held[ref] != nil || isStuck(stuck, ref):
		case original.GetDeletionTimestamp() != nil:
			f.add("the original %s is stuck terminating", ref)
		case isMirror(original):
		case duplicate == nil && isRun(ref.Resource) && Finished(original):
		case duplicate == nil:
			f.add("%s has no copy", ref)
		case duplicate.GetAnnotations()[history.OriginalUID] != string(original.GetUID()):
			f.add("the copy of %s is not of the present original", ref)
		case ref.Resource != history.Namespaces:
			f.include(ref.String(), matches(original, duplicate))
			f.include(ref.String(), replicasMatch(state, ref))
		}
	}
	for ref, obj := range state.Cluster {
		foreign := h.Foreign[ref] != nil && h.Foreign[ref].GetUID() == obj.GetUID()
		_, owned := workloadOf(state, ref)
		switch {
		case obj.GetDeletionTimestamp() != nil:
			f.add("%s is stuck terminating in the cluster", ref)
		case state.Workspace[ref] != nil && !isMirror(state.Workspace[ref]) || local(ref) || foreign || held[ref] != nil || owned:
		case isSetClaim(ref): // it may outlive its StatefulSet
		case ref.Resource == history.Namespaces && slices.ContainsFunc(slices.Collect(maps.Keys(held)), func(r history.Ref) bool { return r.Namespace == ref.Name }):
		default:
			f.add("%s is an orphan", ref)
		}
	}
	return f.err()
}

func isStuck(stuck []history.Stuck, ref history.Ref) bool {
	return slices.ContainsFunc(stuck, func(s history.Stuck) bool { return s.Ref == ref })
}

// local reports whether a side, or the agent, makes an object for itself.
func local(ref history.Ref) bool {
	return ref.Name == "kube-root-ca.crt" || ref.Name == "wsync-root-ca.crt" ||
		ref.Resource == history.Secrets && (strings.HasPrefix(ref.Name, "wsync-token-") || strings.HasPrefix(ref.Name, "default-token-"))
}

// Finished reports whether a Job or a Pod has ended.
func Finished(run *unstructured.Unstructured) bool {
	if phase := field(run.Object, "status", "phase"); phase != nil {
		return phase == "Succeeded" || phase == "Failed"
	}
	conditions, _ := field(run.Object, "status", "conditions").([]any)
	return slices.ContainsFunc(conditions, func(c any) bool {
		return field(c, "status") == "True" && (field(c, "type") == "Complete" || field(c, "type") == "Failed")
	})
}

// field follows keys, and takes the first item of any list on the way.
func field(value any, path ...string) any {
	for _, key := range path {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// travelling are the fields that the traffic sets, but for spec.replicas.
var travelling = [][]string{
	{"metadata", "labels", history.Revision}, {"data"}, {"spec", "resources"},
	{"spec", "template", "spec", "containers", "image"}, {"spec", "containers", "image"}, {"spec", "ttlSecondsAfterFinished"},
	{"spec", "persistentVolumeClaimRetentionPolicy"}, {"spec", "minReplicas"}, {"spec", "maxReplicas"}, {"spec", "scaleTargetRef"},
}

func matches(original, duplicate *unstructured.Unstructured) error {
	var f findings
	for _, path := range travelling {
		if want, got := field(original.Object, path...), field(duplicate.Object, path...); !reflect.DeepEqual(want, got) {
			f.add("the copy's %s is %v, and the original's %v", strings.Join(path, "."), got, want)
		}
	}
	if want, got := plain(carried(original, duplicate)), plain(original.Object["status"]); !reflect.DeepEqual(want, got) {
		f.add("the original's status is %v, and the copy's %v", got, want)
	}
	if observed(duplicate) != observed(original) {
		f.add("only one side has observed its generation")
	}
	return f.err()
}

// carried returns the status that an original should have. Servers never let a collision count fall, so
// that of an earlier copy stays. On kcp, a Job repeats its count of successes for field selectors.
func carried(original, duplicate *unstructured.Unstructured) any {
	status, _ := duplicate.DeepCopy().Object["status"].(map[string]any)
	earlier, _ := field(original.Object, "status", "collisionCount").(int64)
	if present, _ := status["collisionCount"].(int64); status != nil && earlier > present {
		status["collisionCount"] = earlier
	}
	if status != nil && field(original.Object, "status", "successful") != nil {
		status["successful"], _ = status["succeeded"].(int64)
	}
	return status
}

func observed(obj *unstructured.Unstructured) bool {
	return field(obj.Object, "status", "observedGeneration") == any(obj.GetGeneration())
}

// plain drops generations, which each side counts for itself, and the empty values that only some
// servers store.
func plain(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, item := range value {
			if item = plain(item); item != nil && key != "observedGeneration" {
				kept[key] = item
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		var kept []any
		for _, item := range value {
			kept = append(kept, plain(item))
		}
		return kept
	}
	return value
}
