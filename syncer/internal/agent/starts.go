package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// This file has the engines of enrolled bindings start a few at a time. A thousand at once
// would all time out, and try again.

const (
	// startsPerShard is how many may be between their first request and their first report.
	startsPerShard = 8
	// longestTurn keeps a workspace that hangs from holding up the others of its shard.
	longestTurn = 10 * time.Second
	// newcomerTries outlast the refusals of a workspace whose rights for the agent are new.
	newcomerTries = 10
)

// connectInTurn is connect, for an enrolled binding once its turn has come. failures counts the earlier tries.
func (c *connection) connectInTurn(ctx context.Context, failures int) error {
	binding := c.renderer.Binding
	if enrolment := binding.Spec.Enrolment; enrolment != nil {
		t := &turn{shard: enrolment.Endpoint, newcomer: len(binding.Status.Resources) == 0 && failures < newcomerTries}
		defer t.end()
		if err := c.starts.await(ctx, t); err != nil {
			return err
		}
		c.turn.Store(t)
	}
	return c.connect(ctx)
}

// starts has a line for each shard, so one that is down delays no other. The zero value is ready.
type starts struct {
	mu sync.Mutex
	// lines go by endpoint. The first startsPerShard of each have their turn.
	lines map[string][]*turn
}

// turn is one place in a line.
type turn struct {
	shard string
	// newcomer is set for the first tries of a workspace that has never been served. Its tenant is waiting.
	newcomer bool

	starts *starts
	come   chan struct{}
}

// await returns once a turn has come, or ctx has ended. Either way, the turn must be ended.
func (s *starts) await(ctx context.Context, t *turn) error {
	s.join(t)
	select {
	case <-ctx.Done():
	case <-t.come:
	}
	if schedule.Woke(ctx, "turn") {
		time.AfterFunc(longestTurn, func() {
			schedule.From(ctx).Yield("timer", "turn")
			t.end()
		})
	}
	return ctx.Err()
}

func (s *starts) join(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.starts, t.come = s, make(chan struct{})
	line := s.lines[t.shard]
	place := len(line)
	for t.newcomer && place > startsPerShard && !line[place-1].newcomer {
		place--
	}
	if s.lines == nil {
		s.lines = map[string][]*turn{}
	}
	s.lines[t.shard] = slices.Insert(line, place, t)
	if place < startsPerShard {
		close(t.come)
	}
}

// end leaves the line. It may be called more than once, and on nil.
func (t *turn) end() {
	if t == nil {
		return
	}
	s := t.starts
	s.mu.Lock()
	defer s.mu.Unlock()
	line := s.lines[t.shard]
	place := slices.Index(line, t)
	if place < 0 {
		return
	}
	if place < startsPerShard && len(line) > startsPerShard {
		close(line[startsPerShard].come)
	}
	if s.lines[t.shard] = slices.Delete(line, place, place+1); len(line) == 1 {
		delete(s.lines, t.shard)
	}
}
