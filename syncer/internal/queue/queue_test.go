package queue

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLiveKeysGoFirstAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []string
		q := New(1, func(_ context.Context, key string) Result {
			order = append(order, key)
			return Result{}
		})
		q.AddBacklog("old")
		q.AddBacklog("promoted")
		q.Add("new")
		q.Add("promoted")
		q.Add("new")
		q.AddBacklog("new")
		q.AddBacklog("needed")
		q.Promote("needed")
		q.Promote("never added")
		if q.Depth() != 4 || q.Idle() {
			t.Errorf("depth %d, idle %v with four keys", q.Depth(), q.Idle())
		}
		go q.Run(t.Context())
		synctest.Wait()
		if want := []string{"new", "promoted", "needed", "old"}; !slices.Equal(order, want) || !q.Idle() {
			t.Errorf("got %v, idle %v; want %v", order, q.Idle(), want)
		}
	})
}

func TestPausedBacklogWaitsForTheLastResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []string
		q := New(1, func(_ context.Context, key string) Result {
			order = append(order, key)
			return Result{}
		})
		expect := func(idle bool, want ...string) {
			t.Helper()
			if synctest.Wait(); !slices.Equal(order, want) || q.Idle() != idle {
				t.Fatalf("got %v, idle %v; want %v, %v", order, q.Idle(), want, idle)
			}
		}
		go q.Run(t.Context())
		first, second := q.PauseBacklog(), q.PauseBacklog()
		q.AddBacklog("old")
		q.Add("new")
		expect(false, "new")
		q.AddBacklog("old")
		first()
		expect(false, "new")
		second()
		expect(true, "new", "old")
	})
}

func TestConcurrency(t *testing.T) {
	for name, tt := range map[string]struct {
		keys          []string
		atOnce, total int32
	}{
		"a key added under way runs again, afterwards": {[]string{"a", "a", "a"}, 1, 2},
		"the limit holds": {[]string{"a", "b", "c", "d"}, 2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var begun atomic.Int32
				gate := make(chan struct{})
				q := New(2, func(context.Context, string) Result {
					begun.Add(1)
					<-gate
					return Result{}
				})
				go q.Run(t.Context())
				for _, key := range tt.keys {
					q.Add(key)
					synctest.Wait()
				}
				atOnce := begun.Load()
				close(gate)
				synctest.Wait()
				if atOnce != tt.atOnce || begun.Load() != tt.total {
					t.Errorf("%d at once and %d in all, want %d and %d", atOnce, begun.Load(), tt.atOnce, tt.total)
				}
			})
		})
	}
}

func TestDelays(t *testing.T) {
	const ms = time.Millisecond
	retry := Result{Retry: true}
	for name, tt := range map[string]struct {
		results []Result
		last    time.Duration // jitter may take a quarter off
	}{
		"fixed":                   {[]Result{{After: time.Hour}}, time.Hour},
		"first retry":             {[]Result{retry}, 50 * ms},
		"doubling":                {[]Result{retry, retry, retry}, 200 * ms},
		"capped":                  {slices.Repeat([]Result{retry}, 80), 30 * time.Second},
		"success resets":          {[]Result{retry, retry, {After: ms}, retry}, 50 * ms},
		"shorter After wins":      {[]Result{{Retry: true, After: ms}}, ms},
		"shorter retry wins also": {[]Result{{Retry: true, After: time.Hour}}, 50 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls int
				var previous time.Time
				last := make(chan time.Duration)
				q := New(1, func(context.Context, string) Result {
					if calls++; calls > len(tt.results) {
						last <- time.Since(previous)
						return Result{}
					}
					previous = time.Now()
					return tt.results[calls-1]
				})
				q.Add("a")
				go q.Run(t.Context())
				if got := <-last; got > tt.last || got < tt.last*3/4 {
					t.Errorf("the last delay was %v, want up to %v", got, tt.last)
				}
			})
		})
	}
}

func TestRunWaitsForWorkUnderWayAndBeginsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		var returned atomic.Bool
		gate := make(chan struct{})
		q := New(1, func(context.Context, string) Result {
			begun.Add(1)
			<-gate
			return Result{Retry: true}
		})
		q.Add("a")
		q.Add("b")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { q.Run(ctx); returned.Store(true) }()
		synctest.Wait()
		cancel()
		if synctest.Wait(); returned.Load() {
			t.Error("Run returned before the work")
		}
		close(gate)
		if synctest.Wait(); !returned.Load() || begun.Load() != 1 {
			t.Errorf("returned %v after %d keys, want true after 1", returned.Load(), begun.Load())
		}
	})
}

func TestLiveKeyStaysAheadThroughItsFirstFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ages []time.Duration
		runBesideBacklog(t, func(q *Queue[int]) Result {
			ages = append(ages, q.Age(liveKey))
			return Result{Retry: true}
		})
		if last := ages[len(ages)-1]; len(ages) != 1+liveRetries || last < 2*time.Second || last > 4*time.Second {
			t.Errorf("tried at the ages %v", ages)
		}
	})
}

func TestWhoGoesAheadOfTheBacklogAfterADelay(t *testing.T) {
	for name, tt := range map[string]struct {
		result Result
		tries  int
	}{
		"a plain delay":                 {Result{After: 7 * time.Second}, 1},
		"a live one":                    {Result{After: 7 * time.Second, Live: true}, 5},
		"a live key that keeps failing": {Result{Retry: true, Live: true}, 1 + liveRetries},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries := 0
				runBesideBacklog(t, func(*Queue[int]) Result {
					tries++
					return tt.result
				})
				if tries != tt.tries {
					t.Errorf("%d tries, want %d", tries, tt.tries)
				}
			})
		})
	}
}

// runBesideBacklog works on one live key for half a minute, while a minute's backlog waits.
func runBesideBacklog(t *testing.T, work func(*Queue[int]) Result) {
	var q *Queue[int]
	q = New(1, func(_ context.Context, key int) Result {
		if key == liveKey {
			return work(q)
		}
		time.Sleep(100 * time.Millisecond)
		return Result{}
	})
	for key := range 600 {
		q.AddBacklog(key)
	}
	q.Add(liveKey)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	q.Run(ctx)
}

const liveKey = -1

func TestBehindOnceMoreKeysWaitThanThereAreWorkers(t *testing.T) {
	q := New(2, func(context.Context, int) Result { return Result{} })
	for key, want := range []bool{false, false, true} {
		if q.Add(key); q.Behind() != want {
			t.Errorf("with %d keys, Behind is %v", key+1, !want)
		}
	}
}

func TestSlowStepsLeaveHalfOfTheWorkersFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun []string
		step := make(chan struct{})
		var q *Queue[string]
		q = New(2, func(_ context.Context, key string) Result {
			if key == "quick" {
				begun = append(begun, key)
			} else if q.TryBeginSlow(key) {
				begun = append(begun, key)
				<-step
			}
			return Result{}
		})
		expect := func(depth int, want ...string) {
			t.Helper()
			if synctest.Wait(); !slices.Equal(begun, want) || q.Depth() != depth {
				t.Fatalf("got %v, depth %d; want %v, %d", begun, q.Depth(), want, depth)
			}
		}
		go q.Run(t.Context())
		q.Add("a")
		synctest.Wait()
		q.AddBacklog("old")
		synctest.Wait()
		for _, key := range []string{"b", "c", "b", "quick"} {
			q.Add(key)
			synctest.Wait()
		}
		q.AddBacklog("c")
		expect(3, "a", "quick")
		step <- struct{}{}
		expect(2, "a", "quick", "b")
		close(step)
		if expect(0, "a", "quick", "b", "c", "old"); !q.Idle() {
			t.Error("it is not idle")
		}
	})
}

func TestWaitForASlowStepKeepsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		var q *Queue[int]
		q = New(2, func(_ context.Context, key int) Result {
			if !q.TryBeginSlow(key) {
				return Result{}
			}
			tries.Add(1)
			time.Sleep(time.Second)
			return Result{Retry: true}
		})
		const keys, duration = 5, time.Hour
		for key := range keys {
			q.Add(key)
		}
		ctx, cancel := context.WithTimeout(t.Context(), duration)
		defer cancel()
		q.Run(ctx)
		if got, atLongestDelay := int(tries.Load()), keys*int(duration/lastRetry); got < atLongestDelay/2 || got > 2*atLongestDelay {
			t.Errorf("%d tries, want about %d", got, atLongestDelay)
		}
	})
}
