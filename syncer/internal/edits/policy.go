package edits

import (
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Render returns what the binding's plugins would make of an original.
type Render func(original *unstructured.Unstructured) (*unstructured.Unstructured, error)

// Check returns why an edit of a mirror may not reach its source, or nil. It may if the same
// edit of an original would make just that change in its copy, and no other.
func Check(edit Edit, unedited *unstructured.Unstructured, rendered Render) error {
	edited := unedited.DeepCopy()
	edit.ApplyTo(edited.Object)
	after, err := rendered(edited)
	if err != nil {
		return err
	}
	expected, err := rendered(unedited)
	if err != nil {
		return err
	}
	// What would never have travelled is not the tenant's to change either.
	travels := Same(edit.Path, fields.Get(expected.Object, edit.Path...), fields.Get(unedited.Object, edit.Path...))
	if edit.ApplyTo(expected.Object); !travels || !reflect.DeepEqual(expected.Object, after.Object) {
		return errors.New("the cluster or the binding decides that")
	}
	return nil
}
