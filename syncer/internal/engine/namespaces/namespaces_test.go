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

func TestNewNamespaceDoesNotWaitForRemovals(t *testing.T) {
	enginetest.Run(t, []string{apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		rig.Start(apiserver.ConfigMaps)
		r := namespaces.New(rig.Env, connect.PodAccess{})
		rig.Go(r.Run)
		assign := func(name, target string) {
			rig.Workspace.Apply(apiserver.Namespaces, "", name, `metadata: {annotations: {wsync.dev/target: `+target+`}}`)
			r.Add(view.NamespaceKey(name, rig.Env.Mapper.Namespace(name)))
			synctest.Wait()
		}
		mapped := func(name string) bool {
			return !kube.GoneOrTerminating(rig.Cluster.Get(apiserver.Namespaces, "", rig.Env.Mapper.Namespace(name)))
		}
		var leaving []string
		for i := range 30 {
			leaving = append(leaving, fmt.Sprint("old-", i))
			assign(leaving[i], enginetest.Binding)
		}

		rig.Workspace.Apply(apiserver.Targets, "", "west", `spec: {}`)
		releaseInventories := rig.Cluster.Withhold(apiserver.Jobs)
		for _, name := range leaving {
			if assign(name, "west"); !mapped(name) {
				t.Fatalf("%s went without an inventory", name)
			}
		}
		if assign("new", enginetest.Binding); !mapped("new") {
			t.Error("the new namespace waits for the inventories")
		}
		if releaseInventories(); slices.ContainsFunc(leaving, mapped) {
			t.Errorf("some have not gone: %+v", rig.Env.Ledger.Summary())
		}
	})
}
