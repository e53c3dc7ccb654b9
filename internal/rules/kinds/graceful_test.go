package kinds

import (
	"testing"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

func TestOnlyAPodThatMayBeForcedHasAMirrorThatWaitsForTheAgent(t *testing.T) {
	const unready = "{type: ContainersReady, status: 'True'}, {type: Ready, status: 'False'"
	for name, tt := range map[string]struct {
		metadata, conditions string
		want                 int64
	}{
		"ready":                  {"", "{type: Ready, status: 'True'}", 0},
		"starting":               {"", "{type: ContainersReady, status: 'False'}, {type: Ready, status: 'False'}", 0},
		"behind a gate":          {"", unready + ", reason: ReadinessGatesNotReady}", 0},
		"on a node that is lost": {"", unready + "}", 30},
		"terminating":            {"deletionTimestamp: '2026-01-01T00:00:00Z'", "", 30},
	} {
		source := parse(t, "{metadata: {"+tt.metadata+"}, spec: {nodeName: a, terminationGracePeriodSeconds: 30}, status: {phase: Running, conditions: ["+tt.conditions+"]}}")
		mirror := source.DeepCopy().Object
		showGracePeriod(mirror, Showing{Source: source.Object})
		if got := fields.Int(mirror, "spec", gracePeriod); got != tt.want {
			t.Errorf("%s: got %d, want %d", name, got, tt.want)
		}
	}
}
