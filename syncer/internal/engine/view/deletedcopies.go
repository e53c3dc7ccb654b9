package view

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file does in memory what the finalizer does in the cluster, for the kinds that lose
// theirs: it keeps a copy that somebody else has deleted until the agent has dealt with that.

// noteCopy is told of each state of a copy, and so of its last one before it leaves the cache.
func (v *View) noteCopy(res *Resource, obj *unstructured.Unstructured) {
	if !res.Kind.BlocksDrain || !kube.Terminating(obj) || !marks.IsCopy(obj, res.Name, v.binding.Name) {
		return
	}
	name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if marks.AwaitsAgent(obj) {
		res.deletedCopies.Store(name, packed.Pack(obj.Object))
	} else {
		res.deletedCopies.Delete(name)
	}
}

// DeletedCopy returns the last state of a key's copy that somebody else has deleted, or nil.
func (res *Resource) DeletedCopy(key report.Key) *unstructured.Unstructured {
	if last, kept := res.deletedCopies.Load(types.NamespacedName{Namespace: key.ClusterNamespace, Name: key.Name}); kept {
		return &unstructured.Unstructured{Object: last.(packed.Object).Unpack()}
	}
	return nil
}

// DropDeletedCopy forgets that state.
func (res *Resource) DropDeletedCopy(key report.Key) {
	res.deletedCopies.Delete(types.NamespacedName{Namespace: key.ClusterNamespace, Name: key.Name})
}
