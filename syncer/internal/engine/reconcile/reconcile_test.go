package reconcile_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func TestWhatComesOfAPass(t *testing.T) {
	for name, c := range map[string]struct {
		result reconcile.Result
		err    error
		do     func(*reconcile.Pass)
		// The report after five seconds, and whether the key has run again after those and after a minute.
		counts       v1alpha1.Counts
		soon, atLast bool
	}{
		"synced":   {result: reconcile.Synced, counts: v1alpha1.Counts{Synced: 1}},
		"done":     {result: reconcile.Done},
		"unknown":  {err: &view.UnknownError{}},
		"an error": {result: reconcile.Synced, err: errors.New("no"), counts: v1alpha1.Counts{Failing: 1}, soon: true, atLast: true},
		"a panic":  {do: func(*reconcile.Pass) { panic("bug") }, counts: v1alpha1.Counts{Failing: 1}, soon: true, atLast: true},
		"a hold":   {err: &reconcile.Problem{Problem: report.Problem{Held: true}}, counts: v1alpha1.Counts{Held: 1}, atLast: true},
		"a write":  {do: func(p *reconcile.Pass) { p.Wrote(reconcile.Update) }, atLast: true},
		"a delay":  {do: func(p *reconcile.Pass) { p.After(time.Hour); p.After(time.Second) }, soon: true, atLast: true},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Run(t, nil, func(rig *enginetest.Rig) {
				var passes atomic.Int32
				rig.Reconcile(rig.Key(apiserver.ConfigMaps, "a"), func(_ context.Context, p *reconcile.Pass) (reconcile.Result, error) {
					if passes.Add(1); c.do != nil {
						c.do(p)
					}
					return c.result, c.err
				})
				rig.Elapse(5 * time.Second)
				counts, soon := rig.Env.Ledger.Summary().Counts, passes.Load() > 1
				rig.Elapse(time.Minute)
				if atLast := passes.Load() > 1; counts != c.counts || soon != c.soon || atLast != c.atLast {
					t.Errorf("counts %+v; run again soon: %t, at last: %t", counts, soon, atLast)
				}
			})
		})
	}
}

func TestSubscriptionsLastUnlessTheKeyIsGone(t *testing.T) {
	for result, want := range map[reconcile.Result]int32{reconcile.Done: 3, reconcile.Gone: 1} {
		enginetest.Run(t, nil, func(rig *enginetest.Rig) {
			var passes atomic.Int32
			rig.Reconcile(rig.Key(apiserver.ConfigMaps, "a"), func(_ context.Context, p *reconcile.Pass) (reconcile.Result, error) {
				passes.Add(1)
				p.Namespace("other")
				return result, nil
			})
			rig.Workspace.Apply(apiserver.Namespaces, "", "other", `{}`)
			rig.Workspace.Apply(apiserver.Namespaces, "", "other", `metadata: {labels: {a: b}}`)
			if passes.Load() != want {
				t.Errorf("result %d: %d passes, want %d", result, passes.Load(), want)
			}
		})
	}
}

func TestAKeyWaitsASecondForItsOwnWrite(t *testing.T) {
	enginetest.Run(t, nil, func(rig *enginetest.Rig) {
		var writes atomic.Int32
		rig.Reconcile(rig.Key(apiserver.ConfigMaps, "a"), func(_ context.Context, p *reconcile.Pass) (reconcile.Result, error) {
			if !p.CachesBehind(nil, nil) {
				writes.Add(1)
				p.WroteInCluster(reconcile.Create, nil)
				p.After(time.Millisecond)
			}
			return reconcile.Pending, nil
		})
		rig.Elapse(1500 * time.Millisecond)
		if writes.Load() != 2 {
			t.Errorf("%d writes, want one at once and one after a second", writes.Load())
		}
	})
}
