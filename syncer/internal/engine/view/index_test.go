package view_test

import (
	"slices"
	"testing"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestIndexKeepsTheOrderOfArrival(t *testing.T) {
	var index view.Index[string, int]
	index.Set(3, "a", "b")
	index.Set(1, "a")
	index.Set(2, "a")
	index.Set(3, "a", "b")
	if got := index.Members("a"); !slices.Equal(got, []int{3, 1, 2}) {
		t.Errorf("the members are %v", got)
	}
	if before := index.Set(3, "c"); !slices.Equal(before, []string{"a", "b"}) || index.Count("b") != 0 || index.Count("c") != 1 {
		t.Errorf("a member that had %q has moved to %q", before, index.Topics(3))
	}
	index.RemoveFunc(func(member int) bool { return member == 1 })
	if first, found := index.First("a"); first != 2 || !found {
		t.Errorf("the first member is %d", first)
	}
	index.Set(2)
	if first, found := index.First("a"); found {
		t.Errorf("%d is left", first)
	}
}

func TestAutoscalerCountsWhetherOrNotItPrecedesItsNamespace(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Deployments}, func(rig *enginetest.Rig) {
		res := rig.Start(apiserver.Deployments)
		scale := func(name string) {
			rig.Cluster.Apply(apiserver.Autoscalers, rig.Mapped(), "scaler", `spec: {scaleTargetRef: {kind: Deployment, name: `+name+`}}`)
		}
		expect := func(want ...string) {
			t.Helper()
			reader, err := rig.View.Peek()
			if err != nil {
				t.Fatal(err)
			}
			got := slices.DeleteFunc([]string{"web", "db"}, func(name string) bool { return !reader.Autoscaled(res, rig.Key(apiserver.Deployments, name)) })
			if !slices.Equal(got, want) {
				t.Errorf("%q are autoscaled, want %q", got, want)
			}
		}
		rig.Cluster.Apply(apiserver.Namespaces, "", rig.Mapped(), `{}`)
		scale("web")
		rig.Map()
		expect("web")
		scale("db")
		expect("db")
		rig.Cluster.Delete(apiserver.Autoscalers, rig.Mapped(), "scaler")
		expect()
	})
}

func TestLoadFollowsTheAssignments(t *testing.T) {
	enginetest.Run(t, nil, func(rig *enginetest.Rig) {
		rig.Workspace.Apply(apiserver.Namespaces, "", "both", `metadata: {annotations: {wsync.dev/target: west, wsync.dev/also-on: east}}`)
		rig.Workspace.Apply(apiserver.Namespaces, "", enginetest.Namespace, `metadata: {annotations: {wsync.dev/target: west}}`)
		reader, err := rig.View.Peek()
		if err != nil {
			t.Fatal(err)
		}
		if east, west := reader.Load("east"), reader.Load("west"); east != 1 || west != 2 {
			t.Errorf("east serves %d namespaces, and west %d", east, west)
		}
	})
}
