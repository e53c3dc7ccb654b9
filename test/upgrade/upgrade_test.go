// Package upgrade tests that the working tree's agent takes over from an old release's,
// with no new bind, and disturbs nothing.
package upgrade

import (
	_ "embed"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/test/story"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

//go:embed workloads.yaml
var workloads string

// syncedWorkloads counts the objects in workloads, but for the PVC that ends on hold.
const syncedWorkloads = 9

var (
	ready    = expect.Condition("Ready", "True")
	complete = expect.Condition("Complete", "True")
	running  = expect.Is(".status.phase", "Running")
	held     = expect.Is(`.metadata.labels.wsync\.dev/held`, "Unwitnessed")
)

func TestUpgradeOnAPlainWorkspace(t *testing.T) { testUpgrade(t, story.Plain) }

func TestUpgradeOnKCP(t *testing.T) {
	if testing.Short() {
		t.Skip("`make test-long` runs it")
	}
	testUpgrade(t, story.KCP)
}

func testUpgrade(t *testing.T, kind story.Kind) {
	tn := newTenant(t, kind)
	workspace, cluster := runOldRelease(tn)
	token := tn.podToken()
	inWorkspace, inCluster := takeSnapshot(workspace, kind == story.KCP), takeSnapshot(cluster, false)

	// The stored status is the old agent's until it counts this ConfigMap.
	workspace.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: meanwhile}}")
	agent := tn.startAgent(testbed.StartAgent)
	tn.awaitBinding(ready, countIs("synced", syncedWorkloads+1), countIs("failing", 0))
	tn.awaitHeartbeats()

	tn.awaitBinding(ready, expect.Condition("Held", "True"), countIs("held", 1))
	cluster.Get(resource.Claims, "archive", held)
	workspace.Get(resource.Jobs, "migrate", complete)
	inWorkspace.expectSame("spec")
	inCluster.expectSame("spec")

	// An edit has the new release render a copy again, which must give the same pod template.
	workspace.Patch(resource.ConfigMaps, "settings", "data: {colour: blue}")
	workspace.Patch(resource.Deployments, "web", "spec: {replicas: 3}")
	const label = "metadata: {labels: {edited: later}}"
	edited := expect.Is(".metadata.labels.edited", "later")
	workspace.Patch(resource.StatefulSets, "db", label)
	workspace.Patch(resource.Jobs, "migrate", label)
	cluster.Await(resource.ConfigMaps, "settings", expect.Is(".data.colour", "blue"))
	cluster.Await(resource.StatefulSets, "db", edited, expect.Observed)
	cluster.Await(resource.Jobs, "migrate", edited, complete)
	workspace.Patch(resource.Pods, "bare", label)
	cluster.Await(resource.Pods, "bare", edited, running)
	workspace.Await(resource.Deployments, "web", expect.Observed, expect.Is(".status.readyReplicas", "3"))
	workspace.AwaitCount(resource.Pods, "app=web", 3)

	cluster.Get(resource.Claims, "archive", held)
	tn.run(testbed.Wsync, "release", story.Binding, "--kubeconfig", cluster.Kubeconfig, "--delete", "--yes")
	cluster.AwaitGone(resource.Claims, "archive")
	tn.awaitBinding(ready, expect.Condition("Held", "False"), countIs("failing", 0))
	tn.awaitHeartbeats()

	if tn.podToken() != token {
		t.Error("the pods' token was replaced before it was due")
	}
	// The rights of this release bring what the old one lacked, and disturb nothing either.
	tn.awaitBinding(expect.Reason("Rights", "BindNeeded"), expect.Has(`.status.conditions[?(@.type=="Rights")].message`, "longer than an hour"))
	tn.run(testbed.Wsync, "bind", story.Binding, "--from-kubeconfig", workspace.Kubeconfig, "--to-kubeconfig", cluster.Kubeconfig)
	workspace.Await(resource.New("", "v1", "endpoints"), "web")
	if kind == story.KCP {
		workspace.Await(resource.Services, "web", expect.Is(".spec.clusterIP", expect.Field(cluster.Get(resource.Services, "web"), ".spec.clusterIP")))
	}
	tn.awaitBinding(ready, expect.Condition("Rights", ""), countIs("failing", 0))
	tn.awaitHeartbeats()
	if claims, _ := connect.ReadClaims(tn.podToken()); claims.Expires.Sub(claims.Issued) != 365*24*time.Hour {
		t.Errorf("after the new bind, the pods' token has the claims %+v", claims)
	}

	inWorkspace.expectSame("spec.template")
	inCluster.expectSame("spec.template", "persistentvolumeclaims/archive")
	// The kinds that this release adds are imported.
	remade := func(e audit.Event) bool {
		return e.Created() && e.Subresource == "" && e.Resource != "customresourcedefinitions"
	}
	inWorkspace.expectWrites("creations", remade, "configmaps/meanwhile", "pods/web-*", "secrets/wsync-token-app-*", "secrets/wsync-token-default-*")
	inCluster.expectWrites("creations", remade, "configmaps/meanwhile", "pods/web-*")
	inWorkspace.expectWrites("deletions", isDeletion)
	inCluster.expectWrites("deletions", isDeletion, "persistentvolumeclaims/archive")

	// The old release takes the Secrets to which the tokens are bound for none of its business.
	bound := workspace.List(resource.Secrets, "wsync.dev/target")
	side.Check(t, agent.Stop())
	workspace.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: rolled-back}}")
	tn.startAgent(testbed.StartOldAgent)
	tn.awaitBinding(countIs("synced", syncedWorkloads+2), countIs("failing", 0))
	tn.awaitHeartbeats()
	for _, secret := range bound {
		workspace.Get(resource.Secrets, secret.GetName(), expect.Untouched(&secret))
		cluster.Absent(resource.Secrets, secret.GetName())
	}
	tn.podToken()
}

// runOldRelease leaves the workloads running, a PVC on hold, and the old agent stopped.
func runOldRelease(tn *tenant) (workspace, cluster side.Side) {
	tn.run(testbed.OldWsync, "bind", story.Binding, "--from-kubeconfig", tn.workspace.Kubeconfig, "--to-kubeconfig", tn.cluster.Kubeconfig)
	agent := tn.startAgent(testbed.StartOldAgent)
	tn.awaitBinding(ready)
	tn.cluster.Namespace = tn.cluster.AwaitMapped(story.Binding, tn.workspace.Namespace)
	workspace, cluster = tn.workspace, tn.cluster

	workspace.Apply(workloads)
	workspace.Await(resource.Deployments, "web", expect.Is(".status.readyReplicas", "2"))
	workspace.Await(resource.StatefulSets, "db", expect.Is(".status.readyReplicas", "1"))
	workspace.Await(resource.Jobs, "migrate", complete)
	workspace.Await(resource.Pods, "bare", running)
	cluster.Await(resource.Services, "web")
	cluster.Await(resource.CronJobs, "report")
	cluster.Await(resource.Claims, "archive")

	// The mirrors.
	workspace.AwaitCount(resource.ReplicaSets, "app=web", 1)
	workspace.AwaitCount(resource.Pods, "app=web", 2)
	workspace.AwaitCount(resource.Pods, "app=migrate", 1)
	workspace.Await(resource.Pods, "db-0", running)
	workspace.Await(resource.Claims, "data-db-0")

	side.Check(tn.t, agent.Stop())
	workspace.Delete(resource.Claims, "archive")
	workspace.AwaitGone(resource.Claims, "archive")
	side.Check(tn.t, agent.Start())
	cluster.Await(resource.Claims, "archive", held)
	tn.awaitBinding(ready, expect.Condition("Held", "True"), countIs("held", 1), countIs("synced", syncedWorkloads))
	side.Check(tn.t, agent.Stop())
	tn.expectOnlyOldRelease()
	return workspace, cluster
}
