package record

import (
	"slices"
	"time"
)

const (
	// LookBack is how old a checkpoint may be. It covers a restart of a minute, the heartbeat
	// before it and the lists after it, and is within the five minutes that etcd's history lasts.
	LookBack = 3 * time.Minute
	// checkpointSpacing bounds their number, however often runs ask for a heartbeat.
	checkpointSpacing = 15 * time.Second
)

// Checkpoint is a heartbeat as a place in the workspace's history, from which a watch can begin.
type Checkpoint struct {
	Time            time.Time `json:"time"`
	ResourceVersion string    `json:"resourceVersion"`
}

// RecentCheckpoints returns those that are at most LookBack old, oldest first.
func (r Record) RecentCheckpoints(now time.Time) []Checkpoint {
	return slices.DeleteFunc(slices.Clone(r.Checkpoints), func(c Checkpoint) bool { return now.Sub(c.Time) > LookBack })
}

// NoteCheckpoint adds one, unless the last is very recent, and drops those that are too old.
func (r *Record) NoteCheckpoint(next Checkpoint) {
	kept := r.RecentCheckpoints(next.Time)
	if len(kept) == 0 || next.Time.Sub(kept[len(kept)-1].Time) >= checkpointSpacing {
		kept = append(kept, next)
	}
	r.Checkpoints = kept
}
