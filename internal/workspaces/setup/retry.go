package setup

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// patience is how long a server gets, from its first failure, to catch up with a new workspace, CRD or policy.
const patience = 30 * time.Second

// Retry calls send until its error is none of those that pass, or its patience ends. It returns the last error.
func Retry(ctx context.Context, passes func(error) bool, send func() error) error {
	err := send()
	final := func() bool { return !passes(err) && !admissionStarting(err) }
	if !final() {
		_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, false, func(context.Context) (bool, error) {
			err = send()
			return final(), nil
		})
	}
	return err
}

// admissionStarting reports whether err is a 403 from an admission plugin whose caches lag. kcp starts
// those of a workspace at its first write, and again for each new kind of policy.
func admissionStarting(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), "not yet ready to handle request") || strings.Contains(err.Error(), "cannot get this workspace"))
}
