package record

import (
	"strconv"
	"testing"
	"time"
)

func TestCheckpointsAreFewAndRecent(t *testing.T) {
	var r Record
	const beats = 600
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	for second := range beats + 1 {
		r.NoteCheckpoint(Checkpoint{at(second), strconv.Itoa(second)})
	}
	if len(r.Checkpoints) != 13 || r.Checkpoints[0].ResourceVersion != "420" {
		t.Errorf("want one for every 15 seconds of the last three minutes, got %v", r.Checkpoints)
	}
	if last, none := r.RecentCheckpoints(at(beats+180)), r.RecentCheckpoints(at(beats+181)); len(last) != 1 || len(none) != 0 {
		t.Errorf("after three minutes there are %v, and a second later %v", last, none)
	}
	if r.Release(at(beats)); r.Checkpoints != nil {
		t.Error("a release keeps places in the history of another workspace")
	}
}
