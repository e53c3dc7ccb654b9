package silence

import (
	"time"

	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
)

// sign is what the workspace shows of a target.
type sign struct {
	exists bool
	beat   heartbeat.Beat
}

// patience is ten heartbeats, which by default is the five minutes that Kubernetes gives a
// lost node. It is never less than an agent needs to find a workspace that is back.
func (s sign) patience() time.Duration { return max(s.beat.Lasts*5/2, record.SilentAfter) }

// clock times how long each target's sign has been seen unchanged. It goes by this agent's
// own time, as a node's controller does, so another cluster's clock may be wrong.
type clock map[string]sighting

type sighting struct {
	sign
	since time.Time
}

// silent notes a target's sign, and reports whether that has outlasted its patience.
func (c clock) silent(target string, now sign) bool {
	if last, seen := c[target]; !seen || last.exists != now.exists || !last.beat.At.Equal(now.beat.At) {
		c[target] = sighting{now, time.Now()}
	}
	return time.Since(c[target].since) >= now.patience()
}
