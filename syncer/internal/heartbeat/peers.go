package heartbeat

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Lapses tells of each target when its heartbeat lapsed. That is zero for one that
// is alive, and a target whose agent has never run is missing.
type Lapses map[string]time.Time

// Alive reports whether a target's heartbeat is fresh.
func (l Lapses) Alive(target string) bool {
	lapsed, known := l[target]
	return known && lapsed.IsZero()
}

// Peers reads the heartbeats of all of the workspace's targets.
func (m *Monitor) Peers(ctx context.Context) (Lapses, error) {
	leases, err := m.Workspace.List(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace}, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	// As of our own last beat, if that is long ago: then the workspace was out of
	// reach, and the others could not beat either.
	now := time.Now()
	if own := m.Keeper.Record().Heartbeat; now.Sub(own) > 2*m.Interval {
		now = own
	}
	lapses := Lapses{}
	for i := range leases.Items {
		lease := &leases.Items[i]
		lapses[lease.GetName()] = time.Time{}
		if end := renewed(lease).Add(time.Duration(ptr.Deref(spec(lease).LeaseDurationSeconds, 0)) * time.Second); end.Before(now) {
			lapses[lease.GetName()] = end
		}
	}
	return lapses, nil
}
