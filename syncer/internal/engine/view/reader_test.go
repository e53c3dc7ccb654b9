package view_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

const shop = enginetest.Namespace

var configMaps = []string{apiserver.ConfigMaps}

// begin starts a pass for a key of another resource, and counts how often it is woken.
func begin(rig *enginetest.Rig) (*view.Reader, *atomic.Int32) {
	woken := new(atomic.Int32)
	r, err := rig.View.Begin(rig.Key(apiserver.Secrets, "own"), view.NewSubscriber(func(bool) { woken.Add(1) }))
	if err != nil {
		rig.T.Fatal(err)
	}
	return r, woken
}

func TestUnknownIsAnErrorUntilTheListHasCome(t *testing.T) {
	enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
		release := rig.Cluster.Withhold(apiserver.Jobs)
		jobs := rig.Start(apiserver.Jobs)
		r, woken := begin(rig)
		if _, err := r.Pair(jobs, rig.Key(apiserver.Jobs, "a")); view.AsUnknown(err) == nil {
			t.Fatalf("before the list: %v", err)
		}
		release()
		if woken.Load() == 0 {
			t.Error("the list did not wake the pass")
		}
		if r.Synced(jobs) == nil {
			t.Error("the answer changed within the pass")
		}
		if err := r.Fresh().Synced(jobs); err != nil {
			t.Errorf("after the list: %v", err)
		}
	})
}

func TestAResourceThatHasNotStartedIsNotAbsent(t *testing.T) {
	enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
		r, _ := begin(rig)
		if res, err := r.ResourceOf(schema.GroupKind{Group: "batch", Kind: "Job"}); res != nil || err != nil {
			t.Errorf("a kind of no listed group: %v, %v", res, err)
		}
		// It starts after the pass has pinned the table, and before the pass asks.
		r, woken := begin(rig)
		rig.Start(apiserver.ConfigMaps)
		if _, err := r.ResourceOf(schema.GroupKind{Kind: "ConfigMap"}); view.AsUnknown(err) == nil || woken.Load() == 0 {
			t.Errorf("got %v and %d wake-ups, want unknown and another pass", err, woken.Load())
		}
	})
}

func TestReadsRepeatAndSubscribe(t *testing.T) {
	for name, c := range map[string]struct {
		read  func(r *view.Reader, get func())
		woken bool
	}{
		"a read":                       {func(_ *view.Reader, get func()) { get() }, true},
		"a wait that is not over":      {func(r *view.Reader, get func()) { r.Await(func() bool { get(); return false }) }, true},
		"a wait that is over":          {func(r *view.Reader, get func()) { r.Await(func() bool { get(); return true }) }, false},
		"a read before a wait that is": {func(r *view.Reader, get func()) { get(); r.Await(func() bool { get(); return true }) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
				res := rig.Start(apiserver.ConfigMaps)
				r, woken := begin(rig)
				objects, err := r.InWorkspace(res)
				if err != nil {
					t.Fatal(err)
				}
				c.read(r, func() { objects.Get(shop, "other") })
				rig.Workspace.Apply(apiserver.ConfigMaps, shop, "other", `{}`)
				if got := woken.Load() > 0; got != c.woken {
					t.Errorf("woken: %t", got)
				}
				if objects.Get(shop, "other") != nil {
					t.Error("the second read has another answer")
				}
				if woken.Load() == 0 {
					t.Error("a read that repeats an outdated answer does not bring another pass")
				}
			})
		})
	}
}

func TestOwnObjectsAndNamespaceCostNoSubscription(t *testing.T) {
	enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
		rig.Map()
		rig.Workspace.Apply(apiserver.ConfigMaps, shop, "own", `{}`)
		rig.Copy(apiserver.ConfigMaps, "own")
		res, key, subscriber := rig.Start(apiserver.ConfigMaps), rig.Key(apiserver.ConfigMaps, "own"), view.NewSubscriber(func(bool) {})
		r, _ := rig.View.Begin(key, subscriber)
		pair, _ := r.Pair(res, key)
		if place, _ := r.PlacementOf(pair); !pair.Paired() || !place.Selected || subscriber.Len() > 0 {
			t.Errorf("paired: %t, %+v, %d subscriptions", pair.Paired(), place, subscriber.Len())
		}
	})
}

func TestACacheIsSyncedOnlyAfterItsIndex(t *testing.T) {
	enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
		rig.Workspace.Apply(apiserver.ConfigMaps, shop, "a", `{}`)
		indexed := make(chan struct{})
		res := rig.StartIndexed(apiserver.ConfigMaps, func(*view.Resource) enginetest.Indexes {
			return enginetest.Indexes{Original: func(view.Change) { <-indexed }}
		})
		r, _ := begin(rig)
		if r.Complete(view.ToStartWave) == nil {
			t.Error("it is complete while the index is at work")
		}
		close(indexed)
		synctest.Wait()
		if err := r.Fresh().Synced(res); err != nil {
			t.Errorf("afterwards: %v", err)
		}
	})
}

func TestAReplacedResourceWakesItsReaders(t *testing.T) {
	enginetest.Run(t, configMaps, func(rig *enginetest.Rig) {
		old := rig.Start(apiserver.ConfigMaps)
		r, woken := begin(rig)
		objects, _ := r.InWorkspace(old)
		objects.Get(shop, "other")
		rig.Start(apiserver.ConfigMaps)
		if woken.Load() == 0 || !r.ResourcesChanged() || r.Fresh().Synced(old) == nil {
			t.Errorf("%d wake-ups; changed: %t; the old caches: %v", woken.Load(), r.ResourcesChanged(), r.Fresh().Synced(old))
		}
	})
}
