//go:build node && soak

package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/node"
	"github.com/wsync-dev/wsync/test/testbed/node/suite"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

const (
	// chartLimit is the default of agent.resources.limits.memory.
	chartLimit = 512 << 20
	// floodSize is that of each ConfigMap's data.
	floodSize = 900 << 10
)

// writeNoise makes a ConfigMap that no compression shrinks by much.
func writeNoise(w side.Side, name string) {
	w.T.Helper()
	noise := make([]byte, base64.StdEncoding.DecodedLen(floodSize))
	_, _ = rand.Read(noise) // it never fails
	_, err := w.Client.CoreV1().ConfigMaps(w.Namespace).Create(w.T.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"noise": base64.StdEncoding.EncodeToString(noise)},
	}, metav1.CreateOptions{})
	side.Check(w.T, err)
}

// expectAgentsWithinLimit checks that the kernel holds each agent to the chart's limit, and that no container of the chart has restarted.
func expectAgentsWithinLimit(t *testing.T) {
	t.Helper()
	system := suite.Cluster(t, node.AgentNamespace)
	for _, pod := range system.List(resource.Pods, "app.kubernetes.io/name=wsync") {
		system.Get(resource.Pods, pod.GetName(), expect.Condition("Ready", "True"), expect.Is(".status.containerStatuses[*].restartCount", "0"))
	}
	agents := system.List(resource.Pods, node.SyncingPods)
	if len(agents) == 0 {
		t.Fatal("there is no agent")
	}
	for _, pod := range agents {
		_, container, _ := strings.Cut(expect.Field(&pod, ".status.containerStatuses[0].containerID"), "://")
		limit, peak, err := node.Memory(container)
		side.Check(t, err)
		if limit != chartLimit {
			t.Fatalf("the cgroup of %s has a limit of %d bytes, want %d", pod.GetName(), limit, chartLimit)
		}
		t.Logf("%s has used at most %d of %d MiB, its page cache included", pod.GetName(), peak>>20, limit>>20)
	}
}

// This is not parallel, since it restarts the agent of all tests. WSYNC_FLOOD_MIB is how much the tenant writes.
func TestOneTenantsFloodStopsNoOther(t *testing.T) {
	mebibytes, err := strconv.Atoi(cmp.Or(os.Getenv("WSYNC_FLOOD_MIB"), "1024"))
	side.Check(t, err)
	// A server of its own, whose etcd takes 2 GiB, so that only the agent is shared.
	workspace, err := testbed.StartWorkspace(t.Context(), suite.Dir("flooded"), testbed.Options{})
	side.Check(t, err)
	t.Cleanup(workspace.Stop)
	// With one replica, both bindings are in one process.
	n, system := suite.Node(t), suite.Cluster(t, node.AgentNamespace)
	flooder, neighbour := suite.NewTenant(t, suite.Setup{Workspace: workspace.Endpoint}), suite.NewTenant(t, suite.Setup{})
	side.Check(t, n.InstallAgent(t.Context(), suite.AgentTag, values+"agent: {replicas: 1}"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Describe(context.Background(), node.AgentNamespace))
		}
		side.Check(t, n.InstallAgent(context.Background(), suite.AgentTag, values))
	})
	side.Check(t, n.AwaitOldAgents(t.Context()))
	passThrough(flooder, "before")
	kept := flooder.C.Get(resource.ConfigMaps, "before")
	expectAgentsWithinLimit(t)

	for i := 0; i*floodSize < mebibytes<<20; i++ {
		writeNoise(flooder.W, fmt.Sprint("flood-", i))
		if i%100 == 0 {
			passThrough(neighbour, fmt.Sprint("during-", i))
		}
	}
	overBudget := []expect.Expectation{expect.Condition("Ready", "False"), expect.Reason("Ready", "OverBudget")}
	expectOnlyFlooderStopped := func(when string) {
		t.Helper()
		flooder.AwaitBinding(overBudget...)
		flooder.W.Global().Await(resource.Targets, flooder.Name, overBudget...)
		passThrough(neighbour, when)
		neighbour.AwaitBinding(expect.Condition("Ready", "True"))
		flooder.C.Get(resource.ConfigMaps, "before", expect.Untouched(kept))
		expectAgentsWithinLimit(t)
	}
	expectOnlyFlooderStopped("after-flood")

	// The statuses are emptied while no agent runs, so that what they say next is the new one's word.
	system.Kubectl("scale", "deployment", node.Release, "--replicas=0")
	system.AwaitCount(resource.Pods, node.SyncingPods, 0)
	flooder.C.Global().Patch(resource.Bindings, flooder.Name, "status: {conditions: null}", "status")
	flooder.W.Global().Patch(resource.Targets, flooder.Name, "status: {conditions: null}", "status")
	system.Kubectl("scale", "deployment", node.Release, "--replicas=1")
	system.Kubectl("rollout", "status", "deployment", node.Release)
	expectOnlyFlooderStopped("after-restart")
}
