package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
)

// ownGateway is the gateway of a tenant who asks the agent whatever it likes.
type ownGateway struct {
	t        *testing.T
	address  string
	sessions chan *tunnel.Session
	client   *http.Client
}

func startOwnGateway(t *testing.T) *ownGateway {
	g := &ownGateway{t: t, sessions: make(chan *tunnel.Session, 8)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if session, err := (tunnel.Replica{ID: "own", Of: 1}).Accept(w, r); err == nil {
			g.sessions <- session
		}
	}))
	certificate, err := plainHub(t).ServingCertificate()
	check(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	g.address = server.Listener.Addr().String()
	return g
}

// awaitAgent takes the next tunnel that the agent dials.
func (g *ownGateway) awaitAgent() {
	select {
	case session := <-g.sessions:
		g.client = &http.Client{Transport: &http.Transport{
			DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return session.Open(time.Hour) },
		}}
	case <-time.After(patience):
		g.t.Fatal("the agent does not dial")
	}
}

// ask claims, on top of the call, to be somebody without rights, which must not reach the cluster.
func (g *ownGateway) ask(namespace string, pod *unstructured.Unstructured, subresource string) string {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), http.MethodGet,
		fmt.Sprintf("http://agent/%s/%s/%s/%s?stdout=true&command=id", namespace, pod.GetName(), pod.GetUID(), subresource), nil)
	check(g.t, err)
	request.Header = http.Header{"Impersonate-User": {"nobody"}, "Authorization": {"Bearer nobody"}}
	if subresource != "log" {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "SPDY/3.1")
	}
	reply, err := g.client.Do(request)
	check(g.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(g.t, err)
	return string(body)
}

func TestAgentTrustsNoGateway(t *testing.T) {
	t.Parallel()
	echoLogs(t)
	g := startOwnGateway(t)
	tn := newTenant(t, setup{
		bindArgs: append(gatewayArgs(plainHub(t).Endpoint, g.address), "--namespace-naming=Same"),
		spec:     "transformations: [{name: identity, config: {allowCluster: true, clusterAudiences: [vault]}}]",
	})
	g.awaitAgent()
	running := is(".status.phase", "Running")
	podOf := func(app string) *unstructured.Unstructured {
		return tn.c.shared().AwaitAny(pods, "app="+app, running)
	}

	// The platform's pods: one beside the tenant's, one that the tenant's selector adopts, and
	// one in a namespace that the binding did not make.
	elsewhere := tn.c.in(scopedName(t))
	check(t, elsewhere.CreateNamespace(t.Context(), elsewhere.namespace))
	elsewhere.apply(withMeta(pod("web", ""), "labels: {wsync.dev/binding: "+uniqueName()+"}"))
	tn.c.await(serviceAccounts, "default")
	tn.c.apply(pod("platform", ""), withMeta(pod("adopted", ""), "labels: {app: net}"))
	tn.w.apply(deployment("web"), workload("ReplicaSet", "net", ""),
		withMeta(deployment("operator"), "annotations: {wsync.dev/identity: cluster}"),
		workload("Deployment", "vault", oneContainer+", volumes: [{name: t, projected: {sources: [{serviceAccountToken: {audience: vault, path: t}}]}}]"))
	adopted := tn.c.await(pods, "adopted", running, is(".metadata.ownerReferences[0].name", "net"))
	web, operator := podOf("web"), podOf("operator")
	impostor := web.DeepCopy()
	impostor.SetUID(adopted.GetUID())

	const notHere, noCall = "runs no pod", "does not name a pod's log"
	for what, c := range map[string][2]string{
		"a Deployment's pod":       {g.ask(tn.name, web, "log"), "/containerLogs/" + tn.c.namespace + "/" + web.GetName() + "/main"},
		"an exec in it":            {g.ask(tn.name, web, "exec"), "the kubelet was asked for /exec/"},
		"a listed audience":        {g.ask(tn.name, podOf("vault"), "exec"), "the kubelet was asked for /exec/"},
		"the cluster's pod's log":  {g.ask(tn.name, operator, "log"), "/containerLogs/"},
		"the cluster's identity":   {g.ask(tn.name, operator, "exec"), "gateway.allowClusterIdentity"},
		"a port of that pod":       {g.ask(tn.name, operator, "portforward"), "gateway.allowClusterIdentity"},
		"another UID":              {g.ask(tn.name, impostor, "log"), notHere},
		"the platform's pod":       {g.ask(tn.name, tn.c.await(pods, "platform", running), "log"), notHere},
		"an adopted pod":           {g.ask(tn.name, adopted, "log"), notHere},
		"another's namespace":      {g.ask(elsewhere.namespace, elsewhere.await(pods, "web", running), "log"), notHere},
		"another subresource":      {g.ask(tn.name, web, "proxy"), noCall},
		"a path out of the pod":    {g.ask(tn.name, web, "log/../../../secrets"), noCall},
		"a path in the namespace":  {g.ask("..", web, "log"), noCall},
		"an escaped path in there": {g.ask(tn.name+"%2F..", web, "log"), noCall},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("%s: want %q, got %s", what, c[1], c[0])
		}
	}

	tn.configure("gateway: {allowClusterIdentity: true}")
	g.awaitAgent()
	contains(t, g.ask(tn.name, operator, "exec"), "the kubelet was asked for /exec/")
}
