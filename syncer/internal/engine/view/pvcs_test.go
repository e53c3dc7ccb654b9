package view_test

import (
	"slices"
	"testing"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestPVCIndexFollowsBothSides(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Claims}, func(rig *enginetest.Rig) {
		rig.Map()
		index := rig.Start(apiserver.Claims).PVCs
		expect := func(uncopied, inCluster []string) {
			t.Helper()
			if got := index.Uncopied(rig.Mapped()); !slices.Equal(got, uncopied) {
				t.Errorf("uncopied are %q, want %q", got, uncopied)
			}
			if got := index.InCluster(rig.Mapped(), []string{"data-db-"}); !slices.Equal(got, inCluster) {
				t.Errorf("in the cluster are %q, want %q", got, inCluster)
			}
		}
		own, other := []string{"data-db-0"}, []string{"data-db-x-0"}
		for _, name := range slices.Concat(own, other) {
			rig.Workspace.Apply(apiserver.Claims, shop, name, `{}`)
		}
		expect(slices.Concat(own, other), nil)
		rig.Copy(apiserver.Claims, own[0])
		expect(other, own)
		rig.Copy(apiserver.Claims, other[0])
		expect(nil, own)
		rig.Cluster.Delete(apiserver.Claims, rig.Mapped(), own[0])
		expect(own, nil)
		rig.Workspace.Delete(apiserver.Claims, shop, own[0])
		expect(nil, nil)
	})
}
