package heartbeat

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// Beat is a target's last heartbeat. It is zero if its agent has never run.
type Beat struct {
	At time.Time
	// Lasts is for how long it counts as fresh.
	Lasts time.Duration
}

func beatOn(lease *unstructured.Unstructured) Beat {
	return Beat{renewed(lease), time.Duration(ptr.Deref(spec(lease).LeaseDurationSeconds, 0)) * time.Second}
}

// BeatOf reads one target's heartbeat.
func (m *Monitor) BeatOf(ctx context.Context, target string) (Beat, error) {
	lease, err := m.Workspace.Find(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace, Name: target})
	return beatOn(lease), err
}

// Beats reads the heartbeats of all of the workspace's targets.
func (m *Monitor) Beats(ctx context.Context) (map[string]Beat, error) {
	leases, err := m.Workspace.List(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace}, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	beats := map[string]Beat{}
	for i := range leases.Items {
		beats[leases.Items[i].GetName()] = beatOn(&leases.Items[i])
	}
	return beats, nil
}

// Beating reports whether the workspace has stored a heartbeat of this agent's lately.
func (m *Monitor) Beating() bool { return time.Since(m.Keeper.Record().Heartbeat) <= 2*m.Interval }

// Peers is Beats, judged by this agent's clock.
func (m *Monitor) Peers(ctx context.Context) (Lapses, error) {
	beats, err := m.Beats(ctx)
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
	for target, beat := range beats {
		lapses[target] = time.Time{}
		if end := beat.At.Add(beat.Lasts); end.Before(now) {
			lapses[target] = end
		}
	}
	return lapses, nil
}
