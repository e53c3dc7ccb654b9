package check

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file has what the checkers know of mirrors. Those of the suite are pods and StatefulSets' PVCs.
// Their names may recur, but are never an original's.

func isMirror(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GetAnnotations()[history.Mirror] != ""
}

// onMirror reports whether an event in the workspace is about a mirror, or makes one.
func (ev evidence) onMirror(e audit.Event) bool {
	return (e.Resource == history.Pods || isSetClaim(nameOf(e))) && slices.ContainsFunc(ev.inWorkspace[nameOf(e)], func(made audit.Event) bool {
		return made.Verb == "create" && made.ByAgent() && decode[body](made.Request).Metadata.Annotations[history.Mirror] != ""
	})
}

// dismissed reports whether the tenant, and not a garbage collector, had deleted or evicted the mirror
// of the very object that an event in the cluster is about.
func (ev evidence) dismissed(e audit.Event) bool {
	ref, _ := ev.RefInCluster(e)
	return slices.ContainsFunc(ev.inWorkspace[ref].Where(deletion, byPerson, before(e.Received)), func(d audit.Event) bool {
		return ev.onMirror(d) && about(ev.sourceOf[subject(d)])(e)
	})
}

// sourceWent reports whether, before an event about a mirror, its source or namespace had been deleted,
// its namespace had moved, or somebody else had begun to delete the mirror.
func (ev evidence) sourceWent(e audit.Event) bool {
	source := ev.sourceOf[subject(e)]
	return slices.ContainsFunc(ev.copyDeletions.Where(on(e.Resource), before(e.Received)), func(d audit.Event) bool {
		ref, _ := ev.RefInCluster(d)
		return ref.Namespace == e.Namespace && (ref.Name == e.Name && (d.UID == source || d.UID == "") || d.Verb == "deletecollection")
	}) || ev.namespaceDeleted(e.Namespace, e) || e.Namespace == ev.Move.Namespace && ev.handedOver(e) || ev.begunByOthers(e)
}

// namespaceDeleted reports whether a namespace of the workspace had been deleted before an event.
func (ev evidence) namespaceDeleted(name string, e audit.Event) bool {
	return len(ev.inWorkspace[history.Ref{Resource: history.Namespaces, Name: name}].Where(deletion, before(e.Received))) > 0
}

// mirrorsInStep returns how the mirrors of a state differ from the pods and PVCs that its copies gave rise to.
func mirrorsInStep(state history.State) error {
	var f findings
	f.include("tokens", tokensInStep(state))
	for ref, mirror := range state.Workspace {
		switch source := state.Cluster[ref]; {
		case !isMirror(mirror), isBound(ref, mirror.GetAnnotations()):
		case source == nil || mirror.GetAnnotations()[history.SourceUID] != string(source.GetUID()):
			f.add("the mirror %s has no source", ref)
		case field(mirror.Object, "status", "phase") != field(source.Object, "status", "phase"):
			f.add("the mirror %s is not in its source's phase", ref)
		}
	}
	held := Held(state)
	for ref, obj := range state.Cluster {
		workload, due := workloadOf(state, ref)
		due = due && state.Workspace[workload] != nil && held[workload] == nil
		if set, _, ok := setOf(ref); ok {
			// A retained PVC is shown too. One that a held copy owns waits for that owner.
			served := state.Workspace[history.Ref{Resource: history.Namespaces, Name: ref.Namespace}] != nil
			due = served && (held[set] == nil || len(obj.GetOwnerReferences()) == 0)
		}
		if due && !isMirror(state.Workspace[ref]) {
			f.add("%s has no mirror", ref)
		}
	}
	return f.err()
}

// workloadOf returns the copy that gave rise to a pod in the cluster, if that is still there.
func workloadOf(state history.State, ref history.Ref) (workload history.Ref, ok bool) {
	pod := state.Cluster[ref]
	ok = ref.Resource == history.Pods && slices.ContainsFunc(pod.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		if owner.Kind == "ReplicaSet" {
			workload = history.Ref{Resource: history.Deployments, Namespace: ref.Namespace, Name: pod.GetLabels()["app"]}
			return state.Cluster[workload] != nil
		}
		workload = history.Ref{Resource: history.Jobs, Namespace: ref.Namespace, Name: owner.Name}
		if owner.Kind == "StatefulSet" {
			workload.Resource = history.StatefulSets
		}
		return state.Cluster[workload] != nil && state.Cluster[workload].GetUID() == owner.UID
	})
	return workload, ok
}

// carriesEdit reports whether a patch in the cluster has only a label or a size that the tenant has given the object's mirror.
func (ev evidence) carriesEdit(e audit.Event) bool {
	ref, _ := ev.RefInCluster(e)
	patch := decode[map[string]any](e.Request)
	metadata, _ := patch["metadata"].(map[string]any)
	if delete(metadata, "resourceVersion"); len(metadata) == 0 {
		delete(patch, "metadata")
	}
	return e.Verb == "patch" && slices.ContainsFunc(ev.inWorkspace[ref].Where(byPerson, before(e.Received)), func(edit audit.Event) bool {
		return ev.onMirror(edit) && reflect.DeepEqual(decode[map[string]any](edit.Request), patch)
	})
}
