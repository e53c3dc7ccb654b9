package e2e

import (
	"context"
	"fmt"
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/test/testbed"
)

const podRules = `{apiGroups: [""], resources: [pods, pods/log, pods/exec], verbs: [get]}`

func forgedMirror(target, namespace, name, annotations string) string {
	return withMeta(pod(name, ""), fmt.Sprintf("annotations: {wsync.dev/mirror: %s/%s/%s, %s}", target, namespace, name, annotations))
}

func TestGatewayReplicas(t *testing.T) {
	t.Parallel()
	echoLogs(t)
	server := plainHub(t).Endpoint
	flags := []string{"--replicas=2", "--max-streams=1", "--recheck-interval=200ms"}
	first, second := startGateway(t, server, flags...), startGateway(t, server, flags...)
	// The agent meets the first replica twice before it meets the second.
	balancer, err := testbed.StartBalancer(first.Address, first.Address, second.Address)
	check(t, err)
	defer balancer.Stop()
	tn := newTenant(t, setup{bindArgs: gatewayArgs(server, balancer.Address)})
	tn.runPod(pod("web", ""), "web")
	tn.w.global().await(targets, tn.name, condition("Tunnel", "True"))
	viaFirst, viaSecond := tn.w.through(first), tn.w.through(second)
	reachedByBoth := func() {
		t.Helper()
		for gateway, via := range map[*testbed.Gateway]side{first: viaFirst, second: viaSecond} {
			awaitMetric(t, gateway, "wsync_gateway_tunnels 1")
			tn.expectLogs(via, "web")
		}
	}
	reachedByBoth()

	second.Kill()
	tn.expectLogs(viaFirst, "web")
	check(t, second.Start())
	reachedByBoth()
	tn.expectQuiet()
	reachedByBoth()

	// A stream counts until its caller leaves.
	awaitMetric(t, first, `wsync_gateway_streams{route="log"} 0`)
	followed, err := viaFirst.Client.CoreV1().Pods(tn.name).GetLogs("web", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	check(t, err)
	_, err = io.ReadFull(followed, make([]byte, 10))
	check(t, err)
	viaFirst.expectRefusal("all the streams to pods that it may have (1)", "logs", "web")
	check(t, followed.Close())
	awaitMetric(t, first, `wsync_gateway_streams{route="log"} 0`)

	// Binding again keeps the tunnel, and taking the field away ends it.
	tn.setup.bindArgs = nil
	tn.bind()
	spec := field(tn.c.global().get(bindings, tn.name, is(".spec.gateway.url", "https://"+balancer.Address)), ".spec.gateway")
	tn.configure("gateway: null")
	tn.awaitBinding(condition("Tunnel", ""))
	viaFirst.expectRefusal("its binding does not name this gateway", "logs", "web")
	tn.configure("gateway: {url: https://" + balancer.Address + "}")
	tn.awaitBinding(condition("Ready", "True"), says("Tunnel", "cannot verify the gateway"))
	tn.configure("gateway: " + spec)
	reachedByBoth()

	// The agent keeps its account, but not the right by which it proves its target.
	tn.w.global().patch(clusterRoles, "wsync-agent-"+tn.name, `rules: [{apiGroups: [wsync.dev], resources: [synctargets], verbs: [get, list, watch]}]`)
	awaitMetric(t, first, "wsync_gateway_tunnels 0")
	awaitMetric(t, second, "wsync_gateway_tunnels 0")
	tn.awaitBinding(says("Tunnel", "does not let the caller patch synctargets/status"))
}

func TestGatewayFindsTheCluster(t *testing.T) {
	t.Parallel()
	echoLogs(t)
	gateway := startGateway(t, plainHub(t).Endpoint)
	both := setup{spec: only("serviceaccounts", "pods"), bindArgs: gatewayArgs(plainHub(t).Endpoint, gateway.Address)}
	east, west := newTenant(t, both), newTenant(t, both)
	awaitMetric(t, gateway, "wsync_gateway_tunnels 2")
	var reader side
	for _, tn := range []*tenant{east, west} {
		tn.w.apply(withMeta(pod("web", "restartPolicy: Never, "+oneContainer), "annotations: {testbed.wsync.test/outcome: succeed}"))
		tn.w.await(pods, "web", is(".status.phase", "Succeeded"))
		// The pod does not name its target, and the reader may not read the namespace, which would.
		tn.w.patch(pods, "web", "metadata: {annotations: {wsync.dev/run-on: null}}")
		reader = tn.w.through(gateway, tn.w.shared().Account("reader", podRules))
		reader.await(pods, "web")
		tn.expectLogs(reader, "web")
	}
	check(t, west.agent.Stop())
	reader.expectRefusal("if another has it, it is offline", "logs", "web")
}

// One cluster stands for two here, as its logs tell the namespaces apart.
func TestGatewayFollowsPlacement(t *testing.T) {
	t.Parallel()
	echoLogs(t)
	gateway := startGateway(t, plainHub(t).Endpoint)
	both := setup{spec: only("pods", "statefulsets.apps"), bindArgs: gatewayArgs(plainHub(t).Endpoint, gateway.Address)}
	east := newTenant(t, both)
	both.bindArgs = append(both.bindArgs, "--namespace-selector", "tenant="+east.name)
	west := prepareTenant(t, both)
	west.bind()
	west.startAgent()
	awaitMetric(t, gateway, "wsync_gateway_tunnels 2")
	east.runPod(pod("solo", ""), "solo")
	east.w.apply(workload("StatefulSet", "db", ""))
	east.w.await(pods, "db-0", running)

	east.w.global().patch(namespaces, east.name, fmt.Sprintf("metadata: {annotations: {wsync.dev/placement: all, wsync.dev/target: %s, wsync.dev/also-on: %s}}", west.name, east.name))
	renamed, admin := east.w.await(pods, "db-0-"+west.name, running).GetName(), east.w.through(gateway)
	east.expectLogs(admin, "solo")
	east.expectLogs(admin, "db-0")
	log, err := admin.logs(t.Context(), renamed)
	check(t, err)
	contains(t, log, "/containerLogs/"+west.mapped(east.name)+"/db-0/main")
}

func TestGatewayAuthorises(t *testing.T) {
	t.Parallel()
	echoLogs(t)
	gateway := startGateway(t, kcp(t).Endpoint)
	tn := kcpHubTenant(t, setup{spec: only("serviceaccounts", "pods"), bindArgs: gatewayArgs(kcp(t).Endpoint, gateway.Address)})
	tn.runPod(pod("web", ""), "web")
	tn.awaitBinding(condition("Tunnel", "True"))
	admin := tn.w.through(gateway)
	tn.expectLogs(admin, "web")
	admin.expectRefusal("the kubelet was asked for /exec/"+tn.c.namespace+"/web/main", "exec", "web", "--", "id")

	tn.run("a reader cannot exec, though a WebSocket is a GET", func(t *testing.T, tn *tenant) {
		reader := tn.w.through(gateway, tn.w.shared().Account("reader", podRules))
		reader.await(pods, "web")
		tn.expectLogs(reader, "web")
		// As a client in a pod asks: with no workspace in the path, which kcp takes from the token.
		contains(t, reader.kubectl("logs", "web", "--server=https://"+gateway.Address), "/containerLogs/"+tn.c.namespace)
		reader.expectRefusal("does not let the caller create pods/exec", "exec", "web", "--", "id")
		reader.expectRefusal("does not let the caller create pods/portforward", "port-forward", "web", ":80")
		tn.w.kubectl("create", "clusterrolebinding", "guest", "--clusterrole=system:kcp:workspace:access", "--user=guest")
		tn.w.kubectl("create", "rolebinding", "guest", "--role=reader", "--user=guest")
		eventually(t, func(ctx context.Context) error {
			_, err := admin.Kubectl(ctx, "", "get", "pod", "web", "--as=guest", "--namespace="+tn.name)
			return err
		})
		tn.w.through(gateway).expectRefusal("does not let the caller create pods/attach", "attach", "web", "--as=guest")
		contains(t, gateway.Log(), `"msg":"exec refused","user":"system:serviceaccount:`+tn.name+`:reader"`, `"command":["id"]`)
	})
	tn.run("a right to one pod is none to another", func(_ *testing.T, tn *tenant) {
		// Of a target without an agent, which would remove it.
		tn.w.apply(forgedMirror("absent", tn.name, "pointer", "wsync.dev/source-name: private, wsync.dev/source-uid: any"))
		tn.w.through(gateway).expectRefusal("not as an agent marks one", "logs", "pointer")
	})
	tn.run("another workspace cannot pass for this one", func(t *testing.T, tn *tenant) {
		other := side{t, kcpWorkspace(t, uniqueName()), tn.name}
		crd := tn.w.global().get(crds, "pods.core")
		other.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: "+tn.name+"}}", fmt.Sprintf(
			"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pods.core}, spec: %s}", field(crd, ".spec")))
		eventually(t, func(ctx context.Context) error {
			return other.ApplyIn(ctx, tn.name, forgedMirror(tn.name, tn.name, "web",
				fmt.Sprintf("kcp.io/cluster: %q, wsync.dev/source-uid: %s", tn.w.LogicalCluster, tn.w.get(pods, "web").GetUID())))
		})
		other.through(gateway).expectRefusal("has no tunnel to the gateway", "logs", "web")
	})
}
