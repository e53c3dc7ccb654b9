package view_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestLastStatesWithoutACopyAreBounded(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Claims}, func(rig *enginetest.Rig) {
		rig.Map()
		pvcs := rig.Start(apiserver.Claims)
		makeAndDelete := func(name string, copied bool) types.UID {
			uid := rig.Workspace.Apply(apiserver.Claims, shop, name, "spec: {ballast: "+strings.Repeat("x", 1<<20)+"}").GetUID()
			if copied {
				rig.Copy(apiserver.Claims, name)
			}
			rig.Workspace.Delete(apiserver.Claims, shop, name)
			return uid
		}
		for i := range 6 {
			uid, wanted := makeAndDelete(fmt.Sprint("flood-", i), false), i < 4
			if kept := pvcs.Deletions.LastState(uid) != nil; kept != wanted || !pvcs.Deletions.Witnessed(uid) {
				t.Errorf("number %d is not witnessed, or its last state is kept: %v", i, kept)
			}
		}
		if pvcs.Deletions.LastState(makeAndDelete("used", true)) == nil {
			t.Error("the last state of one with a copy is lost")
		}
	})
}
