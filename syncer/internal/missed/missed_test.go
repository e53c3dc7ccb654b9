package missed

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/stored/record"
)

func TestAnExpiredVersionGivesWayToTheOldestThatMayWork(t *testing.T) {
	const byEtcd = "The resourceVersion for the provided watch is too old."
	checkpoints := []record.Checkpoint{{ResourceVersion: "90"}, {ResourceVersion: "200"}}
	for _, tt := range []struct{ message, expired, want string }{
		{"too old resource version: 90 (150)", "90", "150"},
		{"too old resource version: 90 (90)", "90", "200"},
		{byEtcd, "90", "200"},
		{byEtcd, "200", ""},
	} {
		if got := afterExpiry(apierrors.NewResourceExpired(tt.message), tt.expired, checkpoints); got != tt.want {
			t.Errorf("%s from %s: got %q, want %q", tt.message, tt.expired, got, tt.want)
		}
	}
}
