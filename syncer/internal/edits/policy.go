package edits

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Render returns what the binding's plugins would make of an original.
type Render func(original *unstructured.Unstructured) (*unstructured.Unstructured, error)

// Check returns why an edit of a mirror may not reach its source, or nil. It may if the
// same edit of an original would reach a copy just as it was made.
func Check(edit Edit, unedited *unstructured.Unstructured, rendered Render) error {
	edited := unedited.DeepCopy()
	edit.ApplyTo(edited.Object)
	after, err := rendered(edited)
	if err != nil {
		return err
	}
	if !Same(edit.Path, fields.Get(after.Object, edit.Path...), edit.Value) {
		return errKept
	}
	if edit.Value != nil {
		return nil
	}
	// What would never have travelled is not the tenant's to remove either.
	before, err := rendered(unedited)
	if err == nil && !Same(edit.Path, fields.Get(before.Object, edit.Path...), fields.Get(unedited.Object, edit.Path...)) {
		return errKept
	}
	return err
}

var errKept = errors.New("the cluster or the binding decides that")
