// Package partial makes the stand-in that a cache keeps for an object which it does not
// keep whole. That has what identifies the object, and wsync's marks.
package partial

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// field tells a stand-in.
const field = marks.Prefix + "partial"

var identifying = []string{
	"namespace", "name", "uid", "resourceVersion", "generation", "creationTimestamp",
	"deletionTimestamp", "deletionGracePeriodSeconds", "finalizers", "ownerReferences",
}

// Of returns the stand-in for obj, with at most so many bytes of labels, and of annotations.
func Of(obj *unstructured.Unstructured, markBytes int) *unstructured.Unstructured {
	whole, metadata := fields.Object(obj.Object, "metadata"), fields.Map{}
	for _, key := range identifying {
		if value := whole[key]; value != nil {
			metadata[key] = value
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		if kept := marksIn(fields.Object(whole, key), markBytes); len(kept) > 0 {
			metadata[key] = kept
		}
	}
	return &unstructured.Unstructured{Object: fields.Map{"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "metadata": metadata, field: true}}
}

func marksIn(entries fields.Map, room int) fields.Map {
	kept := fields.Map{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value, _ := entries[key].(string)
		if size := len(key) + len(value); size <= room && (strings.HasPrefix(key, marks.Prefix) || order.Reads(key)) {
			kept[key], room = value, room-size
		}
	}
	return kept
}

// Is reports whether obj, which may be nil, is a stand-in.
func Is(obj *unstructured.Unstructured) bool { return obj != nil && obj.Object[field] != nil }

// Unmark keeps an object from a server from passing for a stand-in.
func Unmark(obj *unstructured.Unstructured) { delete(obj.Object, field) }
