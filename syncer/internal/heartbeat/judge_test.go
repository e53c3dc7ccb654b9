package heartbeat

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/stored/record"
)

func TestJudge(t *testing.T) {
	last := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	known := record.Record{TargetUID: "uid", LogicalCluster: "abc", Heartbeat: last}
	for name, tt := range map[string]struct {
		known          record.Record
		uid            types.UID
		logicalCluster string
		heartbeat      time.Time
		want           string
	}{
		"first meeting":             {record.Record{}, "uid", "abc", time.Time{}, ""},
		"unchanged":                 {known, "uid", "abc", last, ""},
		"killed between two writes": {known, "uid", "abc", last.Add(time.Minute), ""},
		"wiped":                     {known, "new", "abc", time.Time{}, "TargetReplaced"},
		"another logical cluster":   {known, "uid", "xyz", last, "TargetReplaced"},
		"restored":                  {known, "uid", "abc", last.Add(-time.Microsecond), "WorkspaceRestored"},
		"restored to before a beat": {known, "uid", "abc", time.Time{}, "WorkspaceRestored"},
	} {
		var got string
		if hold := judge(tt.known, &metav1.ObjectMeta{UID: tt.uid}, tt.logicalCluster, tt.heartbeat); hold != nil {
			got = hold.Reason
		}
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
