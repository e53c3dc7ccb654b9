package controllers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// This file is the garbage collector.

func (m *manager) index(change apiserver.Change) {
	for _, owner := range change.Old.Owners() {
		uid := fields.String(owner, "uid")
		m.dependents[uid] = slices.DeleteFunc(m.dependents[uid], func(k key) bool { return k == change.Old.Key })
	}
	for _, owner := range change.New.Owners() {
		uid := fields.String(owner, "uid")
		m.dependents[uid] = append(m.dependents[uid], change.New.Key)
	}
}

// owned returns an owner's dependents of one resource, or with "" all, in the order of their keys.
func (m *manager) owned(owner *object, resource string) (found []*object) {
	for _, k := range slices.SortedFunc(slices.Values(m.dependents[owner.UID]), key.Compare) {
		if resource == "" || k.Resource == resource {
			found = append(found, m.Get(k))
		}
	}
	return found
}

func awaitsDependents(obj *object) bool {
	return obj.Terminating() && obj.HasFinalizer(metav1.FinalizerDeleteDependents)
}

func (m *manager) collect(obj *object) error {
	switch {
	case obj.Terminating() && obj.HasFinalizer(metav1.FinalizerOrphanDependents):
		for _, dependent := range m.owned(obj, "") {
			if err := m.keepOwners(dependent, func(owner fields.Map) bool { return owner["uid"] != obj.UID }); err != nil {
				return err
			}
		}
		return m.removeFinalizer(obj, metav1.FinalizerOrphanDependents)
	case awaitsDependents(obj):
		blocked := false
		for _, dependent := range m.owned(obj, "") {
			if err := m.collectDependent(dependent); err != nil {
				return err
			}
			blocked = blocked || slices.ContainsFunc(m.Get(dependent.Key).Owners(), func(owner fields.Map) bool {
				return owner["uid"] == obj.UID && fields.Bool(owner, "blockOwnerDeletion")
			})
		}
		if blocked {
			return nil
		}
		return m.removeFinalizer(obj, metav1.FinalizerDeleteDependents)
	}
	return m.collectDependent(obj)
}

// collectDependent deletes an object that has no owner left, or else drops those that have gone.
func (m *manager) collectDependent(obj *object) error {
	awaited := false
	stays := func(ref fields.Map) bool {
		owner := m.Get(obj.OwnerKey(ref))
		exists := owner != nil && owner.UID == ref["uid"]
		awaited = awaited || exists && awaitsDependents(owner)
		return exists && !awaitsDependents(owner)
	}
	switch owners := obj.Owners(); {
	case len(owners) == 0, obj.Terminating():
		return nil
	case slices.ContainsFunc(owners, stays):
		return m.keepOwners(obj, stays)
	case awaited && len(m.dependents[obj.UID]) > 0:
		return m.Delete(obj, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	return m.remove(obj)
}

func (m *manager) keepOwners(obj *object, keep func(fields.Map) bool) error {
	var kept []any
	for _, owner := range obj.Owners() {
		if keep(owner) {
			kept = append(kept, owner)
		}
	}
	if len(kept) == len(obj.Owners()) {
		return nil
	}
	return m.patchMetadata(obj, "ownerReferences", kept)
}

func (m *manager) removeFinalizer(obj *object, name string) error {
	return m.patchMetadata(obj, "finalizers", slices.DeleteFunc(obj.Finalizers(), func(other any) bool { return other == name }))
}
