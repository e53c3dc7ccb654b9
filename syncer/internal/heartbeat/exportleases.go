package heartbeat

import (
	"cmp"
	"context"
	"time"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
)

const (
	// At rest, a workspace's own Lease is renewed after a period of between restPeriod and restPeriod+restSpread.
	restPeriod, restSpread = 50 * time.Minute, 20 * time.Minute
	restLasts              = 4 * time.Hour
)

// exportLeases is for an enrolled workspace. The export's clusters show that they are alive in
// the provider's workspace, so the workspace's own Lease is needed only to notice a restore.
// A target that was bound by hand knows no other Lease, so beside one it is written at each interval.
type exportLeases struct {
	own workspaceLeases
	*Enrolment
	began time.Time
}

func (e exportLeases) due() chore {
	seen, known := e.lastSeen(), e.own.Keeper.Record()
	period := restPeriod + naming.Spread(restSpread, e.own.Holder)
	switch {
	case seen.lease.version == "" || known.TargetUID == "" || !seen.lease.At.Equal(known.Heartbeat):
		return checkAndBeat
	case seen.changed(), seen.lease.Lasts != e.lasts(), e.lasts() != restLasts:
		return checkAndBeat
	// After a long stop all workspaces are overdue at once, so those are spread too.
	case time.Since(seen.lease.At) >= period && time.Since(e.began) >= period-restPeriod:
		return checkAndBeat
	case seen.failed, seen.apiBindingChanged():
		return checkOnly
	}
	return nothing
}

func (e exportLeases) advice() advice {
	const again = "the workspace must be enrolled again: see the status of the ExportBinding "
	return advice{again + e.ExportBinding, again + e.ExportBinding}
}

func (e exportLeases) lasts() time.Duration {
	switch peers, known := e.peers(); {
	case !known:
		return cmp.Or(e.lastSeen().lease.Lasts, restLasts)
	case peers.anyByHand():
		return e.own.lasts()
	}
	return restLasts
}

// checkpoints adds those of the workspace's shard, as the workspace's own heartbeats are rare. Any
// from before a release would show the deletions of a wipe, or of an earlier APIBinding, as the tenant's.
func (e exportLeases) checkpoints(ctx context.Context) ([]record.Checkpoint, error) {
	ofShard, err := e.Pool.checkpoints(ctx, e.Endpoint)
	if err != nil {
		return nil, err
	}
	return e.own.Keeper.Record().RecentCheckpointsWith(ofShard, time.Now()), nil
}

// peers reports false until the SyncTargets have been listed.
func (e exportLeases) peers() (_ peers, known bool) {
	targets := e.lastSeen().targets
	if targets == nil || !targets.Health().Listed() {
		return nil, false
	}
	found := peers{}
	// Each binding asks every few seconds, so its own target, which is large and mostly the only one, stays packed.
	for listed := range targets.MetadataOf("") {
		name := listed.GetName()
		if name == e.own.Target {
			continue
		}
		if target := targets.Get("", name); target != nil {
			other := readPeer(target)
			other.byHand = !other.refused && marks.Label(target, marks.Export) != e.ExportBinding && !e.Pool.has(name)
			found[name] = other
		}
	}
	return found, true
}

func (e exportLeases) beatOf(ctx context.Context, target string) (Beat, error) {
	beats, err := e.beats(ctx)
	return beats[target], err
}

func (e exportLeases) beats(ctx context.Context) (beats map[string]Beat, err error) {
	pool := e.Pool.members(ctx)
	peers, _ := e.peers()
	if peers.anyByHand() {
		beats, err = e.own.beats(ctx)
	}
	return peers.beats(pool, beats), cmp.Or(err, pool.err)
}

func (e exportLeases) lapses(ctx context.Context) (lapses Lapses, err error) {
	pool := e.Pool.members(ctx)
	peers, _ := e.peers()
	if peers.anyByHand() {
		lapses, err = e.own.lapses(ctx)
	}
	return peers.lapses(pool, lapses), err
}

func (e exportLeases) beating() bool {
	peers, _ := e.peers()
	return e.Pool.beating() && !e.lastSeen().failed && (!peers.anyByHand() || e.own.beating())
}

func (e exportLeases) poolMembers(ctx context.Context) []string {
	pool := e.Pool.members(ctx)
	peers, _ := e.peers()
	return peers.liveMembers(pool, e.own.Target)
}
