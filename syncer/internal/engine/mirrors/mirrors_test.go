package mirrors_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/engine/enginetest"
	"github.com/wsync-dev/wsync/syncer/internal/engine/mirrors"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

type neverInStep struct{}

func (neverInStep) InStep(*view.Reader, view.Pair) bool { return false }

func (neverInStep) Render(_ *view.Reader, pair view.Pair) (*unstructured.Unstructured, error) {
	return pair.Original, nil
}

const pod = `spec: {containers: [{name: main, image: run}]}`

// withJob runs test with a Job that has a copy and a pod, and with a pod of the admin's. Jobs have not started.
func withJob(t *testing.T, test func(rig *enginetest.Rig, config mirrors.Config, pass func(name string))) {
	enginetest.Run(t, []string{apiserver.Pods, apiserver.Jobs}, func(rig *enginetest.Rig) {
		rig.Map()
		rig.Workspace.Apply(apiserver.ServiceAccounts, enginetest.Namespace, "default", `{}`)
		rig.Workspace.Apply(apiserver.Jobs, enginetest.Namespace, "run", "spec: {template: {"+pod+"}}")
		job := rig.Copy(apiserver.Jobs, "run")
		rig.Cluster.Apply(apiserver.Pods, rig.Mapped(), "run-1", fmt.Sprintf(
			"{metadata: {labels: {wsync.dev/owner-kind: Job}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: run, uid: %s}]}, %s}", job.GetUID(), pod))
		rig.Cluster.Apply(apiserver.Pods, rig.Mapped(), "admins", pod)
		config := mirrors.Config{Env: rig.Env, Planner: neverInStep{}, Sources: &mirrors.Sources{}}
		config.Events = mirrors.NewEventRelay(rig.Env, config.Sources)
		r := mirrors.New(config, rig.Start(apiserver.Pods))
		rig.Go(r.Run)
		test(rig, config, func(name string) {
			r.Add(rig.Key(apiserver.Pods, name))
			synctest.Wait()
		})
	})
}

func TestOnlyTheTenantsPodIsShownAndOnlyWithItsOwner(t *testing.T) {
	withJob(t, func(rig *enginetest.Rig, _ mirrors.Config, pass func(string)) {
		shown := func(name string) *unstructured.Unstructured {
			return rig.Workspace.Get(apiserver.Pods, enginetest.Namespace, name)
		}
		if pass("run-1"); shown("run-1") != nil {
			t.Fatal("it is shown before its owner's resource has started")
		}
		rig.Start(apiserver.Jobs)
		owner := rig.Workspace.Get(apiserver.Jobs, enginetest.Namespace, "run").GetUID()
		if mirror := shown("run-1"); mirror == nil || len(mirror.GetOwnerReferences()) != 1 || mirror.GetOwnerReferences()[0].UID != owner {
			t.Fatalf("the mirror is %v", mirror)
		}
		if pass("admins"); shown("admins") != nil {
			t.Error("the admin's pod is shown")
		}
	})
}

func TestAnEventWaitsForItsSubjectsResource(t *testing.T) {
	withJob(t, func(rig *enginetest.Rig, config mirrors.Config, _ func(string)) {
		relay := config.Events
		rig.Go(relay.Run)
		event := rig.Cluster.Apply(apiserver.Events, rig.Mapped(), "a", fmt.Sprintf(
			"{reason: Started, involvedObject: {apiVersion: batch/v1, kind: Job, name: run, uid: %s}}", rig.Cluster.Get(apiserver.Jobs, rig.Mapped(), "run").GetUID()))
		relay.EventChanged(informer.Event{New: event})
		synctest.Wait()
		rig.Start(apiserver.Jobs)
		if rig.Workspace.Get(apiserver.Events, enginetest.Namespace, "wsync."+naming.Hash(string(event.GetUID()), enginetest.Binding)) == nil {
			t.Error("the Event was not relayed")
		}
	})
}

func TestOthersPodsAreNotRunAgainForTheirOwnersChanges(t *testing.T) {
	withJob(t, func(rig *enginetest.Rig, _ mirrors.Config, pass func(string)) {
		rig.Start(apiserver.Jobs)
		owned := func(kind string, owner *unstructured.Unstructured) string {
			return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}", owner.GetAPIVersion(), kind, owner.GetName(), owner.GetUID())
		}
		// The binding lacks Leases, so each look at this chain takes a request.
		operator := rig.Cluster.Apply(apiserver.Leases, rig.Mapped(), "operator", `{}`)
		rig.Cluster.Apply(apiserver.Pods, rig.Mapped(), "admins", owned("Job", rig.Cluster.Apply(apiserver.Jobs, rig.Mapped(), "admins", owned("Lease", operator))))
		pass("admins")
		before := rig.Cluster.Requests()
		rig.Cluster.Apply(apiserver.Jobs, rig.Mapped(), "admins", `metadata: {labels: {a: b}}`)
		if more := rig.Cluster.Requests() - before; more > 0 {
			t.Errorf("%d requests", more)
		}
	})
}
