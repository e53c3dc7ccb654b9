package ordering_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/ordering"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// copiesAreInStep takes any copy to be current, and any namespace to be ready.
type copiesAreInStep struct{}

func (copiesAreInStep) InStep(_ *view.Reader, pair view.Pair) bool { return pair.Paired() }
func (copiesAreInStep) Ready(*view.Reader, report.Key) bool        { return true }

// start makes the originals first and then second, in that order by an annotation.
func start(rig *enginetest.Rig, first, second string) (*ordering.Order, *view.Resource) {
	rig.Map()
	rig.Workspace.Apply(apiserver.ConfigMaps, enginetest.Namespace, "first", "metadata: {annotations: {"+first+"}}")
	rig.Workspace.Apply(apiserver.ConfigMaps, enginetest.Namespace, "second", "metadata: {annotations: {"+second+"}}")
	o := ordering.New(rig.Env, rig.View, copiesAreInStep{}, copiesAreInStep{})
	return o, rig.StartIndexed(apiserver.ConfigMaps, func(res *view.Resource) enginetest.Indexes {
		return enginetest.Indexes{Original: func(c view.Change) { o.IndexOriginal(res, c) }, Copy: func(c view.Change) { o.IndexCopy(res, c) }}
	})
}

func TestEachWaitEndsWithTheChangeThatItWaitsFor(t *testing.T) {
	for name, annotations := range map[string][2]string{
		"a dependency": {"", "wsync.dev/depends-on: /namespaces/shop/ConfigMap/first"},
		"waves":        {`wsync.dev/wave: "1"`, `wsync.dev/wave: "2"`},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
				o, res := start(rig, annotations[0], annotations[1])
				// No time passes in this test, so no retry can end a wait.
				await := func(name string, ask func(context.Context, *reconcile.Pass, view.Pair) error) *atomic.Bool {
					over := new(atomic.Bool)
					rig.Reconcile(rig.Key(apiserver.ConfigMaps, name), func(ctx context.Context, p *reconcile.Pass) (reconcile.Result, error) {
						pair, err := p.Pair(res, p.Key)
						if err == nil {
							err = ask(ctx, p, pair)
						}
						over.Store(err == nil)
						return reconcile.Gone, err
					})
					return over
				}
				mayWrite := await("second", o.AwaitEarlier)
				if mayWrite.Load() {
					t.Fatal("the second does not wait for the first")
				}
				if rig.Copy(apiserver.ConfigMaps, "first"); !mayWrite.Load() {
					t.Fatal("the second still waits")
				}

				rig.Copy(apiserver.ConfigMaps, "second")
				rig.Cluster.Apply(apiserver.ConfigMaps, rig.Mapped(), "second", `metadata: {finalizers: null}`)
				rig.Workspace.Delete(apiserver.ConfigMaps, enginetest.Namespace, "first")
				rig.Workspace.Delete(apiserver.ConfigMaps, enginetest.Namespace, "second")
				mayDelete := await("first", func(_ context.Context, p *reconcile.Pass, pair view.Pair) error {
					return o.AwaitLater(p, pair, func() time.Duration { return 0 })
				})
				if mayDelete.Load() {
					t.Fatal("the first may go before the second")
				}
				if rig.Cluster.Delete(apiserver.ConfigMaps, rig.Mapped(), "second"); !mayDelete.Load() {
					t.Error("the first still waits")
				}
			})
		})
	}
}

func TestAWaveDoesNotStartOnAGraphThatHasLostAResource(t *testing.T) {
	enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		o, res := start(rig, `wsync.dev/wave: "1"`, `wsync.dev/wave: "2"`)
		pinned, answers := make(chan struct{}), make(chan error, 1)
		rig.Reconcile(rig.Key(apiserver.ConfigMaps, "second"), func(ctx context.Context, p *reconcile.Pass) (reconcile.Result, error) {
			pair, _ := p.Pair(res, p.Key)
			<-pinned
			answers <- o.AwaitEarlier(ctx, p, pair)
			return reconcile.Gone, nil
		})
		rig.Start(apiserver.ConfigMaps)
		o.DropResource(res)
		close(pinned)
		if err := <-answers; err == nil {
			t.Error("the second wave may start, though the first has no copy")
		}
	})
}
