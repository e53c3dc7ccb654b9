package reconcile

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsync-dev/wsync/syncer/internal/report"
)

func TestBurstDefersWorkForABoundedTime(t *testing.T) {
	for _, c := range []struct {
		name string
		// Changes come at that interval, for that long. A key asks after the first hundred.
		interval, lasting time.Duration
		// behind is for how long they wait for a worker.
		behind time.Duration
		// resumedAt is zero if the key need not wait.
		resumedAt time.Duration
	}{
		{"slow changes", changeInterval, time.Minute, time.Minute, 0},
		{"a short burst", 5 * time.Millisecond, 2 * time.Second, 2 * time.Second, 2*time.Second + burstTail},
		{"a burst without end", 5 * time.Millisecond, time.Minute, 0, usualDeferral + 225*time.Millisecond},
		{"one that the workers catch up with", 5 * time.Millisecond, 2 * time.Minute, time.Minute, time.Minute + usualDeferral},
		{"one that they never catch up with", 5 * time.Millisecond, 6 * time.Minute, time.Hour, longestDeferral + 225*time.Millisecond},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				begun, key, resumed := time.Now(), report.Key{Name: "web"}, make(chan time.Duration, 10)
				b := NewBurst(nil, func(report.Key) { resumed <- time.Since(begun) })
				for count := 1; time.Since(begun) < c.lasting; count++ {
					if b.NoteChange(time.Since(begun) < c.behind); count == 100 || count == 101 {
						if got := b.add(key); got != (c.resumedAt > 0) || b.IsDeferred(key) != got {
							t.Fatalf("deferred: %v", got)
						}
					}
					time.Sleep(c.interval)
				}
				if c.lasting > usualDeferral && b.add(key) {
					t.Error("the key is deferred again")
				}
				time.Sleep(time.Second)
				switch {
				case c.resumedAt == 0 && len(resumed) == 0:
				case len(resumed) != 1:
					t.Errorf("the key was resumed %d times", len(resumed))
				default:
					if at := <-resumed; (at - c.resumedAt).Abs() > 2*c.interval {
						t.Errorf("the key was resumed after %s, want %s", at, c.resumedAt)
					}
				}
			})
		})
	}
}

func TestBurstResumesInOrderAndDoesNotBeginAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b *Burst
		resumed := make(chan string, 10)
		b = NewBurst(nil, func(key report.Key) {
			if b.NoteChange(false); !b.add(key) {
				resumed <- key.Name
			}
		})
		for range 100 {
			b.NoteChange(false)
		}
		want := []string{"c", "a", "b"}
		for _, name := range want {
			b.add(report.Key{Name: name})
		}
		time.Sleep(burstTail)
		synctest.Wait()
		var got []string
		for range len(resumed) {
			got = append(got, <-resumed)
		}
		if !slices.Equal(got, want) {
			t.Errorf("resumed %q, want %q", got, want)
		}
	})
}
