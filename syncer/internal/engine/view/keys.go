package view

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// KeyOf returns the key of an object in the workspace.
func (r *Reader) KeyOf(resource schema.GroupResource, namespace, name string) report.Key {
	return r.view.keyOf(resource, namespace, name)
}

func (v *View) keyOf(resource schema.GroupResource, namespace, name string) report.Key {
	return report.Key{Resource: resource, Namespace: namespace, ClusterNamespace: v.config.Mapper.Namespace(namespace), Name: name}
}

// NamespaceKey returns the key of a namespace itself.
func NamespaceKey(namespace, clusterNamespace string) report.Key {
	return report.Key{Resource: kinds.Namespaces, Namespace: namespace, ClusterNamespace: clusterNamespace, Name: namespace}
}

// Stray reports whether a key is of a namespace that was mapped for another logical
// cluster. Nothing in this workspace is its original.
func (r *Reader) Stray(key report.Key) bool {
	return key.ClusterNamespace != r.view.config.Mapper.Namespace(key.Namespace)
}

// Own returns obj if this binding made it, or else nil.
func (r *Reader) Own(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return r.view.own(obj)
}

func (v *View) own(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if marks.Label(obj, marks.Binding) != v.binding.Name {
		return nil
	}
	return obj
}

// KeyInCluster returns the key of an object in the cluster, unless that is in a namespace
// which the binding did not map. The namespace's annotation counts and the object's does
// not, since only the agent writes the former.
func (r *Reader) KeyInCluster(resource schema.GroupResource, obj *unstructured.Unstructured) (report.Key, bool) {
	key := report.Key{Resource: resource, ClusterNamespace: obj.GetNamespace(), Name: obj.GetName()}
	if key.ClusterNamespace == "" {
		return key, true
	}
	mapped := r.ownNamespace(key.ClusterNamespace)
	key.Namespace = marks.Annotation(mapped, marks.Namespace)
	return key, mapped != nil
}

// IsCopy reports whether obj, which may be nil, is marked as a copy of this binding's.
func (r *Reader) IsCopy(resource schema.GroupResource, obj *unstructured.Unstructured) bool {
	return marks.IsCopy(obj, resource, r.view.binding.Name)
}

// CopyKey is KeyInCluster for copies alone.
func (r *Reader) CopyKey(resource schema.GroupResource, obj *unstructured.Unstructured) (report.Key, bool) {
	if !r.IsCopy(resource, obj) {
		return report.Key{}, false
	}
	return r.KeyInCluster(resource, obj)
}
