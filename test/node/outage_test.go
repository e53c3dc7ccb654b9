//go:build node && soak

package node

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/node"
	"github.com/wsync-dev/wsync/test/testbed/node/suite"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

// stopAgents takes away every pod of the agent and of the webhook, until the function that it returns is called.
func stopAgents(t *testing.T) (start func()) {
	system := suite.Cluster(t, node.AgentNamespace)
	replicas := map[string]string{}
	for _, name := range []string{node.Release, node.Webhook} {
		replicas[name] = expect.Field(system.Get(resource.Deployments, name), ".spec.replicas")
		system.Kubectl("scale", "deployment", name, "--replicas=0")
	}
	system.AwaitCount(resource.Pods, node.AgentPods, 0)
	return func() {
		for name, count := range replicas {
			system.Kubectl("scale", "deployment", name, "--replicas="+count)
			system.Kubectl("rollout", "status", "deployment", name)
		}
	}
}

// startHealing gives a tenant a Deployment, a StatefulSet, a CronJob and a bare Pod, and a Service in a second namespace.
func startHealing(tn *suite.Tenant) {
	tn.W.T.Helper()
	grant(tn.W, "", "configmaps")
	data, _ := tn.AddNamespace(tn.Name + "-data")
	serveWord(data, "served")
	tn.W.Apply(suite.IdlePod("bare", node.BusyboxImage), fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: cronjob},
  spec: {schedule: "* * * * *", concurrencyPolicy: Forbid, jobTemplate: {spec: {template: {metadata: {labels: {app: cronjob}}, spec: %s}}}}}`,
		suite.PodSpec(node.CurlImage, "exec sleep 86400", "restartPolicy: Never")))
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		tn.W.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %s}}}`,
			kind, strings.ToLower(kind), suite.PodSpec(node.CurlImage, "exec sleep 86400", "")))
	}
	for _, app := range []string{"bare", "deployment", "statefulset"} {
		tn.W.AwaitAny(resource.Pods, "app="+app, expect.Condition("Ready", "True"))
	}
	tn.C.Await(resource.CronJobs, "cronjob")
}

// awaitNewPod returns a ready pod of an app that was made after a time.
func awaitNewPod(c side.Side, app string, since time.Time) string {
	c.T.Helper()
	return c.AwaitAny(resource.Pods, "app="+app, expect.Condition("Ready", "True"), func(pod *unstructured.Unstructured) error {
		if pod.GetCreationTimestamp().Time.Before(since.Truncate(time.Second)) {
			return fmt.Errorf("it was made before %s", since)
		}
		return nil
	}).GetName()
}

// This is not parallel, since it stops the agent of all tests. WSYNC_OUTAGE is how long they have been away
// when the node is drained.
func TestWorkloadsHealWithoutAnAgent(t *testing.T) {
	outage, err := time.ParseDuration(cmp.Or(os.Getenv("WSYNC_OUTAGE"), "5m"))
	side.Check(t, err)
	tenants := []*suite.Tenant{suite.NewTenant(t, suite.Setup{}), suite.NewTenant(t, suite.Setup{Workspace: suite.KCP(t)})}
	var names []string
	for _, tn := range tenants {
		startHealing(tn)
		names = append(names, tn.Name)
	}
	cluster := suite.Cluster(t, "")

	func() {
		defer stopAgents(t)()
		time.Sleep(outage)
		_, err = cluster.Endpoint.Kubectl(t.Context(), "", "run", "operators", "-n", tenants[0].C.Namespace, "--image", node.BusyboxImage, "--dry-run=server")
		side.Contains(t, fmt.Sprint(err), "failed calling webhook")

		// The drain returns once every pod has gone. The only node then takes their successors.
		drained := time.Now()
		func() {
			defer cluster.Kubectl("uncordon", node.Name)
			cluster.Kubectl("drain", node.Name, "--force", "--timeout=1m", "--pod-selector=wsync.dev/workspace in ("+strings.Join(names, ",")+")")
		}()
		for _, tn := range tenants {
			tn.C.Absent(resource.Pods, "bare")
			// A Job that the drain has disturbed may be replacing its pod. The CronJob is to start one of its own.
			tn.C.Kubectl("delete", "jobs", "--all", "--cascade=foreground")
		}
		for _, tn := range tenants {
			for _, app := range []string{"deployment", "statefulset", "cronjob"} {
				pod := awaitNewPod(tn.C, app, drained)
				expectWord(tn.C, pod, "served", "db."+tn.Name+"-data", "db-0.peers."+tn.Name+"-data.svc.cluster.local")
				expectWorkspaceIdentity(tn, pod)
			}
		}
	}()

	for _, tn := range tenants {
		passThrough(tn, "after-outage")
		tn.W.Await(resource.Pods, awaitNewPod(tn.C, "deployment", time.Time{}), expect.Condition("Ready", "True"))
		tn.W.Delete(resource.CronJobs, "cronjob")
	}
}
