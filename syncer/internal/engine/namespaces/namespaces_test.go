package namespaces_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/namespaces"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestNamespaceIsProvidedAndGoesAfterItsCopies(t *testing.T) {
	enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		rig.Start(apiserver.ConfigMaps)
		r, key := namespaces.New(rig.Env, connect.PodAccess{CA: []byte("the CA")}), view.NamespaceKey(enginetest.Namespace, rig.Mapped())
		rig.Go(r.Run)
		pass := func() { r.Add(key); synctest.Wait() }
		rootCA := func() string {
			if obj := rig.Cluster.Get(apiserver.ConfigMaps, rig.Mapped(), naming.RootCA); obj != nil {
				return fields.String(obj.Object, "data", "ca.crt")
			}
			return ""
		}
		pass()
		pass()
		if reader, _ := rig.View.Peek(); !r.Ready(reader, key) || rootCA() != "the CA" {
			t.Fatalf("ready: %t, with the CA %q", r.Ready(reader, key), rootCA())
		}
		if rig.Cluster.Delete(apiserver.ConfigMaps, rig.Mapped(), naming.RootCA); rootCA() != "the CA" {
			t.Error("the CA was not put back")
		}

		rig.Workspace.Apply(apiserver.ConfigMaps, enginetest.Namespace, "a", `{}`)
		rig.Copy(apiserver.ConfigMaps, "a")
		rig.Workspace.Apply(apiserver.Targets, "", "west", `spec: {}`)
		rig.Workspace.Apply(apiserver.Namespaces, "", enginetest.Namespace, `metadata: {annotations: {wsync.dev/target: west}}`)
		terminating := func() bool { return kube.GoneOrTerminating(rig.Cluster.Get(apiserver.Namespaces, "", rig.Mapped())) }
		if pass(); terminating() {
			t.Fatal("it went before its copy")
		}
		rig.Cluster.Apply(apiserver.ConfigMaps, rig.Mapped(), "a", `metadata: {finalizers: null}`)
		if rig.Cluster.Delete(apiserver.ConfigMaps, rig.Mapped(), "a"); !terminating() {
			t.Errorf("it outlasts its last copy: %+v", rig.Env.Ledger.Summary())
		}
	})
}

// crowd is a reconciler with more mapped namespaces than workers.
type crowd struct {
	*enginetest.Rig
	reconciler *namespaces.Reconciler
	names      []string
}

func newCrowd(rig *enginetest.Rig) crowd {
	rig.Start(apiserver.ConfigMaps)
	c := crowd{Rig: rig, reconciler: namespaces.New(rig.Env, connect.PodAccess{})}
	rig.Go(c.reconciler.Run)
	for i := range 30 {
		c.names = append(c.names, fmt.Sprint("old-", i))
		c.assign(c.names[i], enginetest.Binding)
	}
	return c
}

func (c crowd) assign(name, target string) {
	c.Workspace.Apply(apiserver.Namespaces, "", name, `metadata: {annotations: {wsync.dev/target: `+target+`}}`)
	c.pass(name)
}

func (c crowd) pass(name string) {
	c.reconciler.Add(view.NamespaceKey(name, c.Env.Mapper.Namespace(name)))
	synctest.Wait()
}

func (c crowd) isMapped(name string) bool {
	return !kube.GoneOrTerminating(c.Cluster.Get(apiserver.Namespaces, "", c.Env.Mapper.Namespace(name)))
}

func TestNewNamespaceDoesNotWaitForRemovals(t *testing.T) {
	enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		c := newCrowd(rig)
		rig.Workspace.Apply(apiserver.Targets, "", "west", `spec: {}`)
		releaseInventories := rig.Cluster.Withhold(apiserver.Jobs)
		for _, name := range c.names {
			if c.assign(name, "west"); !c.isMapped(name) {
				t.Fatalf("%s went without an inventory", name)
			}
		}
		if c.assign("new", enginetest.Binding); !c.isMapped("new") {
			t.Error("the new namespace waits for the inventories")
		}
		if releaseInventories(); slices.ContainsFunc(c.names, c.isMapped) {
			t.Errorf("some have not gone: %+v", rig.Env.Ledger.Summary())
		}
	})
}

func TestHeldNamespaceStaysReportedWhileItsInventoryWaits(t *testing.T) {
	enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		c := newCrowd(rig)
		checkAll := func() {
			t.Helper()
			for _, name := range c.names {
				c.pass(name)
			}
			if counts := rig.Env.Ledger.Summary().Counts; int(counts.Held) != len(c.names) {
				t.Fatalf("got %+v, want %d held", counts, len(c.names))
			}
		}
		for _, name := range c.names {
			mapped := rig.Env.Mapper.Namespace(name)
			rig.Cluster.Apply(apiserver.ConfigMaps, mapped, "foreign", `{}`)
			rig.Cluster.Apply(apiserver.Namespaces, "", mapped, `metadata: {labels: {wsync.dev/held: NotEmpty}, annotations: {wsync.dev/original-uid: earlier}}`)
		}
		checkAll()
		defer rig.Cluster.Withhold(apiserver.Jobs)()
		checkAll()
	})
}
