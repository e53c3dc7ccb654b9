//go:build node

package node

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/node"
	"github.com/wsync-dev/wsync/test/testbed/node/suite"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

// workloads are the kinds that keep a pod running. A tenant gets one of each, named after its kind.
var workloads = map[string]resource.Resource{
	"Deployment": resource.Deployments, "StatefulSet": resource.StatefulSets, "DaemonSet": resource.DaemonSets,
	"Job": resource.Jobs, "Pod": resource.Pods,
}

func startWorkloads(tn *suite.Tenant) {
	tn.W.T.Helper()
	grant(tn.W, "", "configmaps")
	tn.W.Apply(suite.IdlePod("pod", node.CurlImage), job("job", "exec sleep 86400"))
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		tn.W.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %s}}}`,
			kind, strings.ToLower(kind), suite.PodSpec(node.BusyboxImage, "exec sleep 86400", "")))
	}
}

// running describes a tenant's workloads, such that any restart, replacement or new template shows.
func running(tn *suite.Tenant) map[string]string {
	tn.C.T.Helper()
	state := map[string]string{}
	for kind, r := range workloads {
		obj := tn.C.Await(r, strings.ToLower(kind))
		state[kind] = expect.Field(obj, ".metadata['uid','generation','deletionTimestamp']")
	}
	tn.C.AwaitCount(resource.Pods, "", len(workloads))
	for _, pod := range tn.C.List(resource.Pods, "") {
		ready := tn.C.Await(resource.Pods, pod.GetName(), expect.Condition("Ready", "True"))
		state[pod.GetName()] = expect.Field(ready, ".metadata['uid','deletionTimestamp']") +
			expect.Field(ready, ".status.containerStatuses[*]['containerID','restartCount']")
	}
	return state
}

// passThrough sends a new object through the agent, behind all that it had to do at its start.
func passThrough(tn *suite.Tenant, name string) {
	tn.W.T.Helper()
	tn.W.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}")
	tn.C.Await(resource.ConfigMaps, name)
}

// admitUntil asks for a pod again and again, which fails whenever nobody answers the webhook.
func admitUntil(ctx context.Context, c side.Side) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: node.BusyboxImage}}},
	}
	for ctx.Err() == nil {
		if _, err := c.Client.CoreV1().Pods(c.Namespace).Create(c.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return fmt.Errorf("no pod could start during the upgrade: %w", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

// whileAdmitting changes the chart's release, and expects an operator's pod to be admitted at every moment.
func whileAdmitting(c side.Side, tag, values string) {
	t := c.T
	t.Helper()
	upgrading, done := context.WithCancel(t.Context())
	defer done()
	var admissions errgroup.Group
	admissions.Go(func() error { return admitUntil(upgrading, c) })
	side.Check(t, suite.Node(t).InstallAgent(t.Context(), tag, values))
	side.Check(t, suite.Node(t).AwaitOldAgents(t.Context()))
	done()
	side.Check(t, admissions.Wait())
}

// In the first release the agent's pods answered. This is not parallel, since it changes the agent of all tests.
func TestWebhookMovesToItsOwnPodsWithoutAGap(t *testing.T) {
	n, system, tn := suite.Node(t), suite.Cluster(t, node.AgentNamespace), suite.NewTenant(t, suite.Setup{})
	side.Check(t, n.InstallAgent(t.Context(), suite.AgentTag, values+"webhook: {replicas: 0}"))
	side.Check(t, n.AwaitOldAgents(t.Context()))
	whileAdmitting(tn.C, suite.AgentTag, values)

	var answering []string
	for _, slice := range system.List(resource.New("discovery.k8s.io", "v1", "endpointslices"), "kubernetes.io/service-name="+node.Release) {
		if expect.Field(&slice, ".ports[*].name") == "webhook" {
			answering = append(answering, strings.Fields(expect.Field(&slice, ".endpoints[*].targetRef.name"))...)
		}
	}
	if len(answering) != 2 {
		t.Fatalf("the pods that answer are %q", answering)
	}
	for _, pod := range answering {
		side.Contains(t, system.Kubectl("logs", pod), "starting the webhook")
	}
}

// This is not parallel, since it changes the agent of all tests. It ends with that agent as it was.
func TestUpgradeAndUninstallRestartNoPod(t *testing.T) {
	n, system := suite.Node(t), suite.Cluster(t, node.AgentNamespace)
	tenants := []*suite.Tenant{suite.NewTenant(t, suite.Setup{}), suite.NewTenant(t, suite.Setup{Workspace: suite.KCP(t)})}
	for _, tn := range tenants {
		startWorkloads(tn)
	}
	side.Check(t, n.LoadWsync(t.Context(), binaries.OtherVersion, binaries.OtherWsync))
	before := map[*suite.Tenant]map[string]string{}
	for _, tn := range tenants {
		before[tn] = running(tn)
	}
	expectUndisturbed := func(by string) {
		t.Helper()
		for _, tn := range tenants {
			if after := running(tn); !maps.Equal(before[tn], after) {
				t.Errorf("%s changed\n%v\ninto\n%v", by, before[tn], after)
			}
		}
	}
	putBack := func() {
		side.Check(t, n.InstallAgent(context.Background(), suite.AgentTag, values))
		side.Check(t, n.AwaitOldAgents(context.Background()))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Describe(context.Background(), node.AgentNamespace))
			putBack()
		}
	})

	whileAdmitting(tenants[0].C, binaries.OtherVersion, values)
	for _, pod := range system.List(resource.Pods, node.AgentPods) {
		side.Contains(t, system.Kubectl("exec", pod.GetName(), "--", "wsync", "version"), binaries.OtherVersion)
	}
	for _, tn := range tenants {
		passThrough(tn, "after-upgrade")
	}
	expectUndisturbed("the upgrade")

	tenants[0].C.Get(resource.Jobs, "job", expect.Has(".metadata.finalizers", "wsync.dev/"))
	_, err := n.Helm(t.Context(), "uninstall", node.Release, "--namespace", node.AgentNamespace, "--wait")
	side.Check(t, err)
	system.AwaitCount(resource.Pods, node.AgentPods, 0)
	expectUndisturbed("the uninstall")
	for _, tn := range tenants {
		for kind, r := range workloads {
			tn.C.Get(r, strings.ToLower(kind), expect.Is(".metadata.finalizers", ""))
		}
		expectWorkspaceIdentity(tn, "pod")
		side.Contains(t, suite.Exec(tn.C, "pod", "nslookup -type=a outside."+node.SearchDomain), node.OutsideAddress)
		tn.C.Kubectl("run", "unhindered", "--image", node.BusyboxImage, "--dry-run=server")
	}

	putBack()
	for _, tn := range tenants {
		passThrough(tn, "after-install")
	}
	expectUndisturbed("the new install")
}
