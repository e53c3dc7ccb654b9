package placer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/placer"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

func TestHandOverWaitsForRuns(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Jobs}, func(rig *enginetest.Rig) {
		home := func() string {
			return placement.ReadAssignment(rig.Workspace.Get(apiserver.Namespaces, "", enginetest.Namespace)).Home()
		}
		rig.Map()
		rig.Workspace.Apply(apiserver.Targets, "", "west", `spec: {}`)
		rig.Workspace.Apply(apiserver.Leases, naming.SystemNamespace, "west",
			fmt.Sprintf(`spec: {leaseDurationSeconds: 3600, renewTime: %q}`, time.Now().UTC().Format(metav1.RFC3339Micro)))
		rig.Workspace.Apply(apiserver.ServiceAccounts, enginetest.Namespace, "default", `{}`)
		rig.Workspace.Apply(apiserver.Jobs, enginetest.Namespace, "run", `spec: {template: {spec: {containers: [{name: main, image: run}]}}}`)
		rig.Copy(apiserver.Jobs, "run")
		rig.Workspace.Apply(apiserver.Targets, "", enginetest.Binding, `spec: {drain: KeepClaims}`)

		r := placer.New(rig.Env, placer.NewHeartbeats(rig.Env, rig.View.SetLapses))
		r.Add(enginetest.Namespace)
		rig.Go(r.Run)
		expectWait := func(reason string) {
			t.Helper()
			rig.Elapse(5 * time.Second)
			if failing := rig.Env.Ledger.Summary().Failing; home() != enginetest.Binding || len(failing) != 1 || !strings.HasSuffix(failing[0].Message, reason) {
				t.Fatalf("the home is %q, and the report %+v; want a wait for %s", home(), failing, reason)
			}
		}
		expectWait("jobs.batch") // which has not been listed
		rig.Start(apiserver.Jobs)
		expectWait("jobs.batch/run")
		rig.Workspace.Delete(apiserver.Jobs, enginetest.Namespace, "run")
		rig.Cluster.Apply(apiserver.Jobs, rig.Mapped(), "run", `metadata: {annotations: {wsync.dev/original-uid: another}}`)
		if rig.Elapse(5 * time.Second); home() != "west" {
			t.Errorf("the home is still %q: %+v", home(), rig.Env.Ledger.Summary())
		}
	})
}
