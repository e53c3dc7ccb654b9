package scheduler

import (
	"math/bits"
	"math/rand/v2"
	"strings"
	"time"
)

// tick is the least time between two steps that can write.
const tick = time.Microsecond

// The actions that cross the network, and so take longer than the others.
const (
	Request = "request"
	Reply   = "reply"
	Event   = "event"
)

// delays says how long parked goroutines wait. Most go on at once. A race needs one that stalls
// while others take hundreds of steps, so a few do, and those with some names do so often.
type delays struct {
	// stalls is the chance of a stall for any step.
	stalls float64
	// salt picks the names.
	salt hash
}

// Reshuffle picks anew which steps tend to stall.
func (s *Scheduler) Reshuffle() {
	s.delays = delays{stalls: []float64{0, 0.002, 0.01, 0.03}[s.Rand.IntN(4)], salt: hash(s.Rand.Uint64())}
}

func (d delays) draw(random *rand.Rand, next *step) time.Duration {
	usual, longest, chance := 50*time.Microsecond, 50*time.Millisecond, d.stalls
	switch {
	case strings.HasPrefix(next.action, "read"):
		usual = 0
	case next.action == Request, next.action == Reply, next.action == Event:
		usual, longest = 2*time.Millisecond, 200*time.Millisecond
	case next.action == "notify of a list":
		// This is rare, and takes long with a long list.
		longest, chance = time.Second, 0.3
	}
	roll := random.Float64()
	if roll < chance || roll < 0.25 && d.salt.text(next.action).text(next.subject)%12 == 0 {
		return Between(random, longest/200, longest)
	}
	if usual == 0 {
		return 0
	}
	return tick + time.Duration(random.Int64N(int64(usual)))
}

// Between draws a duration, each order of magnitude as often as any other.
func Between(random *rand.Rand, least, most time.Duration) time.Duration {
	// Whole numbers, as floating point differs between processors.
	doublings := bits.Len64(uint64(most/least)) - 1
	low := least << random.IntN(doublings+1)
	return min(low+time.Duration(random.Int64N(int64(low))), most)
}
