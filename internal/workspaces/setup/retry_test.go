package setup

import (
	"errors"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyErrorsThatPassAreTriedAgain(t *testing.T) {
	forbidden := func(cause string) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New(cause))
	}
	for first, passes := range map[error]bool{
		forbidden("not yet ready to handle request"):       true,
		apierrors.NewNotFound(schema.GroupResource{}, "x"): true,
		forbidden("cannot get this workspace: not found"):  true,
		forbidden("access denied"):                         false,
		errors.New("not yet ready to handle request"):      false,
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			err := Retry(t.Context(), apierrors.IsNotFound, func() error {
				if tries++; tries == 1 {
					return first
				}
				return nil
			})
			if (err == nil) != passes {
				t.Errorf("after %v: got %v", first, err)
			}
			if err := Retry(t.Context(), apierrors.IsNotFound, func() error { return first }); !errors.Is(err, first) {
				t.Errorf("%v lasts, but is reported as %v", first, err)
			}
		})
	}
}
