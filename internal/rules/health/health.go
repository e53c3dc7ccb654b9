// Package health judges whether an original is healthy in a cluster, for the sake
// of those that wait for it. It does no I/O.
package health

import (
	"cmp"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// NamespaceKind can be waited for although no binding lists it. The copy of a
// namespace is the one that is mapped for it.
var NamespaceKind = schema.GroupKind{Kind: "Namespace"}

// Facts is what is known of the object that an ID names.
type Facts struct {
	ID order.ID
	// Resource is empty unless one of the binding's may have the ID's kind.
	Resource schema.GroupResource
	// Unavailable is why nothing more is known of the resource.
	Unavailable error
	Kind        kinds.Kind
	// HasStatus tells of the status subresource in the cluster.
	Namespaced, HasStatus bool
	// Elsewhere is set if the target does not serve its namespace.
	Elsewhere bool
	// AtHome is set if it does, but the object's one copy is another target's.
	AtHome bool

	// Original and Copy are nil if absent.
	Original, Copy *unstructured.Unstructured
	// Mirror is set if the workspace has a mirror by that name.
	Mirror bool
	// InStep reports whether the copy was made from the original as it is now. It is
	// called only if there are both.
	InStep func() bool
	// Completed is set if the last run of this name is on record as having ended well.
	Completed bool
}

func because(format string, args ...any) order.State {
	return order.State{Why: fmt.Sprintf(format, args...)}
}

// Judge returns the state of an object.
func (r Rules) Judge(f Facts) order.State {
	local := f.Kind.Local != nil && f.Kind.Local(f.ID.Namespace, f.ID.Name)
	switch {
	case f.Resource.Empty():
		return order.State{Bad: true, Why: "is of no kind that the binding syncs; write the kind as a manifest does, and its group without a version"}
	case f.Unavailable != nil:
		return because("cannot be looked at: %s: %v", f.Resource, f.Unavailable)
	case f.Namespaced && f.ID.Namespace == "":
		return order.State{Bad: true, Why: fmt.Sprintf("needs a namespace: write %s/namespaces/NAMESPACE/%s/%s", f.ID.Kind.Group, f.ID.Kind.Kind, f.ID.Name)}
	case !f.Namespaced && f.ID.Namespace != "":
		return order.State{Bad: true, Why: fmt.Sprintf("is cluster-scoped: write %s/%s/%s", f.ID.Kind.Group, f.ID.Kind.Kind, f.ID.Name)}
	case f.Mirror:
		return order.State{Bad: true, Why: "is a mirror; name the original that gives rise to it"}
	case f.Original == nil && (f.Completed && f.Copy == nil || r.Completed(f.Resource, f.Kind, f.Copy)):
		return order.State{}
	case f.Original == nil && !local:
		return because("does not exist")
	case f.runsToAnEnd():
		return r.judgeRun(f)
	case f.Elsewhere:
		return because("will never be healthy in this cluster, as this target does not serve its namespace")
	case local:
		return order.State{}
	case f.Original.GetDeletionTimestamp() != nil:
		return because("is being deleted")
	case f.AtHome:
		f.Copy = f.Original // which has that copy's status
	case f.Copy == nil || f.Copy.GetDeletionTimestamp() != nil:
		return order.State{Unwritten: true, Why: "has yet to reach the cluster"}
	case !f.InStep():
		return order.State{Unwritten: true, Why: "has a change that has yet to reach the cluster"}
	}
	return r.judgeCopy(f)
}

func (f Facts) runsToAnEnd() bool {
	run := f.Kind.Run
	return run != nil && (run.Endless == nil || !run.Endless(f.Original.Object) || run.Finished(kube.StatusOf(f.Original)) || run.Finished(kube.StatusOf(f.Copy)))
}

// Completed reports whether obj, which may be nil, is a run that has ended well.
func (r Rules) Completed(resource schema.GroupResource, kind kinds.Kind, obj *unstructured.Unstructured) bool {
	if kind.Run == nil || !kind.Run.Finished(kube.StatusOf(obj)) {
		return false
	}
	if rule := r[resource]; rule != nil {
		return rule.judge(obj).Healthy()
	}
	return kind.Run.Succeeded(kube.StatusOf(obj))
}

// judgeRun goes by the original, as the one copy may be in another cluster, or gone.
func (r Rules) judgeRun(f Facts) order.State {
	run, status := f.Kind.Run, kube.StatusOf(f.Original)
	switch rule := r[f.Resource]; {
	case run.Started(status) && rule != nil:
		return rule.judge(f.Original)
	case r.Completed(f.Resource, f.Kind, f.Original):
		return order.State{}
	case run.Finished(status):
		return because("has failed")
	case run.Started(status):
		return because("has not completed")
	case f.Elsewhere:
		return because("has not started, and is in a namespace that this target does not serve")
	}
	return order.State{Unwritten: f.Copy == nil, Why: "has not started"}
}

func (r Rules) judgeCopy(f Facts) order.State {
	reported := kube.StatusOf(f.Copy)
	for _, observer := range []fields.Map{reported, fields.Find(reported, "type", "Ready", "conditions")} {
		if observed, ok := fields.Generation(observer["observedGeneration"]); ok && observed < marks.GenerationOfSpec(f.Copy, f.HasStatus) {
			return because("has a spec that its controller has yet to observe")
		}
	}
	if rule := r[f.Resource]; rule != nil {
		return rule.judge(f.Copy)
	}
	if len(reported) == 0 && f.HasStatus && !f.Kind.Passive && !kinds.BuiltIn(f.Resource) {
		// kstatus would call it current before its operator has so much as seen it.
		return because("has no status yet; if its kind never gets one, the binding needs a health rule for it")
	}
	result, err := status.Compute(caughtUp(f.Copy))
	switch {
	case err != nil:
		return because("has a status that cannot be read: %v", err)
	case result.Status == status.CurrentStatus:
		return order.State{}
	case result.Status == status.FailedStatus:
		return because("has failed: %s", cmp.Or(result.Message, "it is stalled"))
	}
	return because("is not healthy: %s", cmp.Or(result.Message, "it is not ready"))
}

// caughtUp shows kstatus an object whose spec has been observed. It knows neither
// generations that status writes raise, nor ones that are written as text.
func caughtUp(obj *unstructured.Unstructured) *unstructured.Unstructured {
	reported := maps.Clone(kube.StatusOf(obj))
	if reported["observedGeneration"] == nil {
		return obj
	}
	shown := maps.Clone(obj.Object)
	reported["observedGeneration"], shown["status"] = obj.GetGeneration(), reported
	return &unstructured.Unstructured{Object: shown}
}
