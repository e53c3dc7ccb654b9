package webhook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestOneBindingLeavesRoomForOthers(t *testing.T) {
	for name, c := range map[string]struct{ size, working, refused int64 }{
		"small pods":      {size: 4 << 10, working: 4},
		"large pods":      {size: 1 << 20, working: 1, refused: 12},
		"the largest pod": {size: maxObject, working: 1, refused: 18},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLimits()
				flood, stop := context.WithCancel(t.Context())
				defer stop()
				var working, refused atomic.Int64
				for range 20 {
					go func() {
						if done, err := l.awaitTurn(flood, "noisy", c.size, c.size); err == nil {
							working.Add(1)
							<-flood.Done()
							done()
						} else if errors.Is(err, errBusy) {
							refused.Add(1)
						}
					}()
				}
				synctest.Wait()
				if working.Load() != c.working || refused.Load() != c.refused {
					t.Errorf("%d are worked on and %d refused, want %d and %d", working.Load(), refused.Load(), c.working, c.refused)
				}
				// synctest fails a wait that cannot end.
				takeTurn := func(binding string, bodySize, objectSize int64) {
					done, err := l.awaitTurn(t.Context(), binding, bodySize, objectSize)
					if err != nil {
						t.Fatal(err)
					}
					done()
				}
				takeTurn("quiet", 4<<10, 4<<10)
				stop()
				synctest.Wait()
				takeTurn("noisy", maxReview, maxObject)
			})
		})
	}
}

func TestHeldBodiesAreBounded(t *testing.T) {
	l, review := newLimits(), make([]byte, maxReview)
	read := func(want error) *heldBody {
		t.Helper()
		body := l.hold(bytes.NewReader(review))
		if _, err := io.Copy(io.Discard, body); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return body
	}
	var last *heldBody
	for range maxHeld / maxReview {
		last = read(nil)
	}
	read(errBusy).release()
	last.release()
	read(nil)
}
