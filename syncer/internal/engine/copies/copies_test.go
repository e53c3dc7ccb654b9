package copies_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/copies"
	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// nothingToWaitFor is every other reconciler, with all its work done.
type nothingToWaitFor struct{ copies.Placer }

func (nothingToWaitFor) Await(*reconcile.Pass) error                                     { return nil }
func (nothingToWaitFor) AwaitLimits(*reconcile.Pass, view.Pair, *reconcile.Checks) error { return nil }
func (nothingToWaitFor) AwaitEarlier(context.Context, *reconcile.Pass, view.Pair) error  { return nil }
func (nothingToWaitFor) AwaitLater(*reconcile.Pass, view.Pair, func() time.Duration) error {
	return nil
}
func (nothingToWaitFor) NoteEnd(*view.Reader, *view.Resource, report.Key, *unstructured.Unstructured) {
}
func (nothingToWaitFor) DeletionPolicy(_ view.Pair, tenants *metav1.DeletionPropagation) *metav1.DeletionPropagation {
	return tenants
}

type tokensWork struct{}

func (tokensWork) Await(*reconcile.Pass, *unstructured.Unstructured) error { return nil }

// start returns what takes one pass for a name.
func start(rig *enginetest.Rig, plural string) (pass func(name string)) {
	r := copies.New(&copies.Config{
		Env: rig.Env, Planner: copies.NewPlanner(rig.Env.Renderer), MassDeletion: copies.NewMassDeletionCheck(rig.Env),
		Namespaces: nothingToWaitFor{}, Tokens: tokensWork{}, Order: nothingToWaitFor{}, Placer: nothingToWaitFor{}, Promote: func(report.Key) {},
	}, rig.Start(plural))
	rig.Go(r.Run)
	return func(name string) {
		r.Add(rig.Key(plural, name))
		synctest.Wait()
	}
}

func TestOnlyAWitnessedDeletionTakesAPVC(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Claims}, func(rig *enginetest.Rig) {
		rig.Map()
		for _, name := range []string{"witnessed", "unwitnessed"} {
			rig.Workspace.Apply(apiserver.Claims, enginetest.Namespace, name, `spec: {accessModes: [ReadWriteOnce]}`)
		}
		rig.Copy(apiserver.Claims, "unwitnessed")
		rig.Workspace.Delete(apiserver.Claims, enginetest.Namespace, "unwitnessed")
		pass := start(rig, apiserver.Claims)
		copyOf := func(name string) *unstructured.Unstructured {
			return rig.Cluster.Get(apiserver.Claims, rig.Mapped(), name)
		}
		if pass("witnessed"); copyOf("witnessed") == nil {
			t.Fatal("it got no copy")
		}
		rig.Workspace.Delete(apiserver.Claims, enginetest.Namespace, "witnessed")
		if pass("witnessed"); copyOf("witnessed") != nil {
			t.Errorf("the witnessed one stays: %+v", rig.Env.Ledger.Summary())
		}
		if pass("unwitnessed"); marks.Label(copyOf("unwitnessed"), marks.Held) != "Unwitnessed" {
			t.Errorf("the unwitnessed one is not held: %v", copyOf("unwitnessed"))
		}
	})
}

func TestAWorkloadStartsWithTheCopyOfWhatItUses(t *testing.T) {
	enginetest.Run(t, []string{apiserver.Deployments, apiserver.ConfigMaps}, func(rig *enginetest.Rig) {
		rig.Map()
		rig.Workspace.Apply(apiserver.ServiceAccounts, enginetest.Namespace, "default", `{}`)
		rig.Workspace.Apply(apiserver.ConfigMaps, enginetest.Namespace, "settings", `{}`)
		rig.Workspace.Apply(apiserver.Deployments, enginetest.Namespace, "web", enginetest.Deployment)
		rig.Workspace.Apply(apiserver.Deployments, enginetest.Namespace, "web", `spec: {template: {spec: {volumes: [{name: a, configMap: {name: settings}}]}}}`)
		started := func() bool { return rig.Cluster.Get(apiserver.Deployments, rig.Mapped(), "web") != nil }
		// The key is queued once, and no time passes: only its subscriptions can run it again.
		if start(rig, apiserver.Deployments)("web"); started() {
			t.Fatal("it started before ConfigMaps were listed")
		}
		passConfigMap := start(rig, apiserver.ConfigMaps)
		if started() {
			t.Fatal("it started before its ConfigMap had a copy")
		}
		if passConfigMap("settings"); !started() {
			t.Errorf("it still waits: %+v", rig.Env.Ledger.Summary())
		}
	})
}
