// Package stale works out what a workload says once its target no longer reports on it. It does no I/O.
package stale

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Condition is true while a status lacks the report of one of its targets.
const Condition = marks.Prefix + "Stale"

// The reasons of that condition, and of the Warning that comes with it.
const (
	reasonSilent  = "TargetSilent"
	reasonGone    = "TargetGone"
	reasonUnbound = "Unbound"
)

// Notice is what the workloads of one target are told.
type Notice struct {
	Target, Reason, Message string
	// edit is nil if the workloads are known to run on.
	edit func(fields.Map, kinds.Failure)
}

// Silent is for a target whose last heartbeat, which may be zero, is long ago.
func Silent(target string, heartbeat time.Time) Notice {
	since := ""
	if !heartbeat.IsZero() {
		since = " since " + heartbeat.UTC().Format(time.RFC3339)
	}
	return Notice{target, reasonSilent, fmt.Sprintf(
		"target %q has had no heartbeat%s; this workload may still run there, but nothing reports on it, and changes do not reach it", target, since), kinds.MarkUnready}
}

// Gone is for a target whose SyncTarget has been deleted.
func Gone(target string) Notice {
	return Notice{target, reasonGone, fmt.Sprintf(
		"target %q has been deleted; this workload may still run in its cluster, but nothing reports on it, and changes do not reach it", target), kinds.MarkUnready}
}

// Removed is for a target that was unbound, and whose copies were deleted.
func Removed(target string) Notice {
	return Notice{target, reasonUnbound, fmt.Sprintf("target %q was unbound, and this workload was removed from its cluster", target), kinds.MarkRemoved}
}

// Detached is for a target that was unbound, and whose copies were left running.
func Detached(target string) Notice {
	return Notice{target, reasonUnbound, fmt.Sprintf(
		"target %q was unbound; this workload was left running in its cluster, but nothing reports on it, and changes do not reach it", target), nil}
}

// Concerns reports whether a workload has yet to be told. One that has ended, or is being deleted, need not be.
func (n Notice) Concerns(kind kinds.Kind, obj *unstructured.Unstructured) bool {
	if obj == nil || obj.GetDeletionTimestamp() != nil && !marks.IsMirror(obj) || kind.Run != nil && kind.Run.Finished(kube.StatusOf(obj)) {
		return false
	}
	told := fields.Find(obj.Object, "type", Condition, "status", "conditions")
	// Unbind knows what became of the workload, and an agent only guesses.
	return told["message"] != n.Message && (told["reason"] != reasonUnbound || n.Reason == reasonUnbound)
}

// Status returns the one that tells a workload, or nil if it has no room for that. One on which no
// cluster has reported keeps its own: a run must not come to look as if it had started.
func (n Notice) Status(kind kinds.Kind, obj *unstructured.Unstructured, now time.Time) fields.Map {
	status := kube.StatusOf(obj)
	if !kind.HasConditions || kind.Run != nil && !kind.Run.Started(status) || kind.Run == nil && fields.Int(status, "observedGeneration") == 0 {
		return nil
	}
	status = runtime.DeepCopyJSON(status)
	if n.edit != nil {
		n.edit(status, kinds.Failure{Reason: n.Reason, Message: n.Message, Time: now})
	}
	fields.DeleteItems(status, "conditions", func(condition fields.Map) bool { return condition["type"] == Condition })
	fields.Append(status, "conditions", fields.Map{
		"type": Condition, "status": "True", "reason": n.Reason, "message": n.Message, "lastTransitionTime": now.UTC().Format(time.RFC3339),
	})
	return status
}

// Reporters returns the targets whose agents would write a workload's status, deleted ones included.
// It reads only metadata. assignment is that of the workload's namespace.
func Reporters(fleet placement.Fleet, assignment placement.Assignment, resource string, kind kinds.Kind, obj *unstructured.Unstructured) []string {
	switch mirrorOf, runner := marks.MirrorTarget(obj), marks.Runner(obj); {
	case mirrorOf != "":
		return []string{mirrorOf}
	case runner != "" && kind.Run != nil:
		return []string{runner}
	case kind.Single():
		assignment = assignment[:min(1, len(assignment))]
	}
	return slices.DeleteFunc(slices.Clone(assignment), func(target string) bool { return fleet[target].Lacks(resource) })
}
