package cluster_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestOnlyTheServedBindingsObjectsAreCached(t *testing.T) {
	enginetest.Run(t, nil, func(rig *enginetest.Rig) {
		const namespace = "wsync-system"
		for _, binding := range []string{"a", "b"} {
			rig.Cluster.Apply(apiserver.ConfigMaps, namespace, binding,
				`{data: {key: value}, metadata: {labels: {wsync.dev/binding: `+binding+`}, annotations: {wsync.dev/original: configmaps/`+binding+`}}}`)
		}
		c := cluster.New(rig.Env.Cluster, budget.ProcessPool())
		c.Serve("a")
		cache, release := c.Made(kube.ConfigMaps)
		defer release()
		rig.Elapse(time.Second)
		if value := fields.Get(cache.Get(namespace, "a").Object, "data", "key"); value != "" || cache.Has(namespace, "b") {
			t.Fatalf("the cache has the value %q, or another binding's copy", value)
		}

		for range 2 { // it comes, goes, and comes back
			memory, stop := c.Serve("b")
			var hadIt atomic.Bool
			cancel := cache.Subscribe(informer.Handler{Binding: "b", Primed: func() { hadIt.Store(cache.Has(namespace, "b")) }})
			rig.Elapse(time.Second)
			if used, _ := memory.Usage(); !hadIt.Load() || used.Bytes == 0 {
				t.Fatalf("it was not primed with its copy in the cache, or its budget has %v", used)
			}
			cancel()
			stop()
			if used, _ := memory.Usage(); cache.Has(namespace, "b") || used.Bytes != 0 {
				t.Fatalf("its copy is still cached, or its budget has %v", used)
			}
		}

		// A new binding has missed nothing, so the others need not wait for a list.
		requests, primed := rig.Cluster.Requests(), false
		c.Serve("c")
		defer cache.Subscribe(informer.Handler{Binding: "c", Primed: func() { primed = true }})()
		if rig.Elapse(time.Second); !primed || rig.Cluster.Requests() != requests {
			t.Errorf("primed: %v, after %d requests", primed, rig.Cluster.Requests()-requests)
		}
	})
}
