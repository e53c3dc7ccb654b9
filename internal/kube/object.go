package kube

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file reads the state of an object that may be nil, which stands for an absent one.

// VersionOf returns the object's resourceVersion, or "" if it is absent.
func VersionOf(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	return obj.GetResourceVersion()
}

// SpecVersionOf tells one spec of an object from the next. It is "" if the object is absent.
func SpecVersionOf(obj *unstructured.Unstructured) string {
	if obj == nil || obj.GetGeneration() == 0 {
		return VersionOf(obj)
	}
	return fmt.Sprint(obj.GetUID(), "@", obj.GetGeneration())
}

// StatusOf returns the object's status, or nil.
func StatusOf(obj *unstructured.Unstructured) fields.Map {
	if obj == nil {
		return nil
	}
	return fields.Object(obj.Object, "status")
}

// Terminating reports whether the object exists and is being deleted.
func Terminating(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GetDeletionTimestamp() != nil
}

// GoneOrTerminating reports whether the object is absent or being deleted.
func GoneOrTerminating(obj *unstructured.Unstructured) bool { return obj == nil || Terminating(obj) }

// Stranded reports whether the object is being deleted, and has no finalizer to wait for.
func Stranded(obj *unstructured.Unstructured) bool {
	return Terminating(obj) && len(obj.GetFinalizers()) == 0
}

// CascadePolicy returns the policy of a foreground or orphan deletion under way, or nil.
func CascadePolicy(obj *unstructured.Unstructured) *metav1.DeletionPropagation {
	switch {
	case !Terminating(obj):
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents):
		return new(metav1.DeletePropagationOrphan)
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents):
		return new(metav1.DeletePropagationForeground)
	}
	return nil
}
