// Package strategic turns a strategic merge patch into a JSON merge patch with the
// same effect, which every server applies alike. It does no I/O.
package strategic

import (
	"cmp"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/builtin"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Translate returns the merge patch that does to current what patch would. A server
// refuses it with a conflict once the object has changed, and the list guard lets it pass.
func Translate(current *unstructured.Unstructured, patch []byte) ([]byte, error) {
	merged, err := merge(current, patch)
	if err != nil {
		return nil, err
	}
	before, err := json.Marshal(current.Object)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	encoded, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	var changes fields.Map
	if err := json.Unmarshal(encoded, &changes); err != nil {
		return nil, err
	}
	// A version in the patch is the caller's own precondition.
	fields.Set(changes, cmp.Or(fields.String(merged, "metadata", "resourceVersion"), current.GetResourceVersion()), "metadata", "resourceVersion")
	fields.Set(changes, marks.Merged, "metadata", "selfLink")
	return json.Marshal(changes)
}

func merge(current *unstructured.Unstructured, patch []byte) (merged fields.Map, err error) {
	var changes fields.Map
	if err := json.Unmarshal(patch, &changes); err != nil || changes == nil {
		return nil, errors.New("it is not a JSON object")
	}
	typed := builtin.New(current.GroupVersionKind())
	if typed == nil {
		typed = &metav1.PartialObjectMetadata{} // a kind that this build has no stable version of
	}
	known, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	defer func() {
		// The library compares keys with ==, which panics if one is a map or a list.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a list in it has a key of the wrong type: %v", cause)
		}
	}()
	return strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(current.DeepCopy().Object, changes, rules{known})
}

// rules are the merge rules of this build's types, extended to newer fields. known is
// nil within such a field. The types give only the rules: no object passes through them.
type rules struct {
	known strategicpatch.LookupPatchMeta
}

func (r rules) Name() string { return "the object" }

func (r rules) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if r.known != nil {
		if within, meta, err := r.known.LookupPatchMetadataForStruct(key); err == nil {
			return rules{within}, meta, nil
		}
	}
	return rules{}, strategicpatch.PatchMeta{}, nil
}

// LookupPatchMetadataForSlice does not guess: replacing a list that should be merged
// is the very loss that this package is there to prevent.
func (r rules) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if r.known != nil {
		if within, meta, err := r.known.LookupPatchMetadataForSlice(key); err == nil {
			return rules{within}, meta, nil
		}
	}
	return nil, strategicpatch.PatchMeta{}, fmt.Errorf(
		"this gateway does not know how the list %q is merged; use `kubectl apply --server-side` or a JSON patch, or upgrade the gateway", key)
}
