package record

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func day(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 1000, time.UTC) }

// Every later release must read this JSON.
func TestStoredForm(t *testing.T) {
	if annotation != "wsync.dev/record" {
		t.Errorf("the annotation is %q", annotation)
	}
	for stored, want := range map[string]Record{
		`{}`: {},
		`{"targetUID":"uid","logicalCluster":"abc","heartbeat":"2026-01-02T00:00:00.000001Z",` +
			`"hold":{"reason":"TargetReplaced","message":"why"},"restoredBefore":"2026-01-01T00:00:00.000001Z","endedRuns":["run"]}`: {
			TargetUID: "uid", LogicalCluster: "abc", Heartbeat: day(2),
			Hold: &Hold{TargetReplaced, "why"}, RestoredBefore: day(1), EndedRuns: []types.UID{"run"},
		},
	} {
		if encoded, err := json.Marshal(want); err != nil || string(encoded) != stored {
			t.Errorf("wrote %s, %v; want %s", encoded, err, stored)
		}
		var got Record
		if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestRelease(t *testing.T) {
	heartbeat, now := day(5), day(9)
	for name, tt := range map[string]struct {
		reason        string
		earlier, want time.Time
	}{
		"a snapshot keeps creation times": {WorkspaceRestored, time.Time{}, heartbeat},
		"a backup makes old runs anew":    {TargetReplaced, time.Time{}, now},
		"the mark never goes back":        {WorkspaceRestored, day(7), day(7)},
	} {
		ended := []types.UID{"run"}
		got := Record{TargetUID: "uid", LogicalCluster: "abc", Heartbeat: heartbeat, Hold: &Hold{Reason: tt.reason}, RestoredBefore: tt.earlier, EndedRuns: ended}
		got.Release(now)
		if want := (Record{RestoredBefore: tt.want, EndedRuns: ended}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
