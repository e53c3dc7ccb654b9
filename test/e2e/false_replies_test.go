package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// refuseOnce answers the next request of a sort with a status. It returns a check that there was one.
func refuseOnce(t *testing.T, p *testbed.Proxy, code int, verb, resource string) (expectMet func()) {
	p.Set(proxy.Status(code), func(r proxy.Request) bool { return r.Verb == verb && r.Resource == resource && r.Subresource == "" }, proxy.First(1))
	return func() {
		t.Helper()
		if p.Hits() == 0 {
			t.Errorf("no %s of %s has met the fault", verb, resource)
		}
	}
}

func TestDroppedTemplateGoesUnlessItsKindHas(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{proxied: true, spec: "namespaces: {templates: [" + configMap("rules", "admin's") + ", " + w.object("w", "") + "]}"})
	tn.c.await(configMaps, "rules")
	tn.c.await(w.v1(), "w")
	tn.whileDown(func() {
		tn.c.global().delete(crds, w.name())
		tn.c.global().awaitGone(crds, w.name())
		tn.c.global().patch(bindings, tn.name, "spec: {namespaces: {templates: []}}")
		tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Verb == "list" && r.Name == "rules" }, proxy.First(1))
	})
	tn.c.awaitGone(configMaps, "rules")
	tn.c.global().await(namespaces, tn.c.namespace, is(mark("templates"), ""))
	if tn.cProxy.Hits() == 0 {
		t.Error("no request has met the fault")
	}
}

func TestFalse404InDiscoveryDeletesNoNamespace(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := newTenant(t, setup{proxied: true})
	w.install(tn.c)
	tn.c.apply(w.object("admins", ""))
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Path == "/apis/"+w.group+"/v1" })
	tn.w.global().delete(namespaces, tn.name)
	tn.awaitBinding(says("Synced", "discovering "+w.group))
	result := wsync(t, "", "unbind", tn.name, "--yes", "--kubeconfig", tn.cProxy.Kubeconfig)
	contains(t, result.Stdout+result.Stderr, "stays, as not all of it can be read")
	tn.c.global().get(namespaces, tn.c.namespace, is(".metadata.deletionTimestamp", ""))
}

func TestFalse403LeavesNoDeadWebhook(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true, agentArgs: withWebhook(t)})
	tn.awaitWebhook()
	check(t, tn.agent.Stop())
	defer refuseOnce(t, tn.cProxy, http.StatusForbidden, "list", "mutatingwebhookconfigurations")()
	tn.anotherAgent("--webhook-bind-address=0")
	eventually(t, func(context.Context) error {
		return tn.operatorsPod(tn.c.get(serviceAccounts, "default"), pod("p", ""))
	})
}

func TestUnbindHidesNoFalseReply(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	check(t, tn.agent.Stop())
	unbind := func(args ...string) testbed.Result {
		return wsync(t, "", append([]string{"unbind", tn.name, "--yes", "--kubeconfig", tn.cProxy.Kubeconfig}, args...)...)
	}
	// The first look for the credentials is for the plan, and the second is to delete them.
	planning := proxy.First(1)
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool {
		return r.Verb == "list" && r.Resource == secrets.Resource && r.Name == tn.name && !planning(r)
	})
	if result := unbind("--keep-workloads"); result.ExitCode != 1 {
		t.Fatalf("unbind should have failed:\n%s", result.Stdout)
	}

	defer refuseOnce(t, tn.cProxy, http.StatusConflict, "delete", namespaces.Resource)()
	tn.wProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Resource == clusterRoles.Resource })
	result := unbind("--from-kubeconfig", tn.wProxy.Kubeconfig)
	check(t, result.Err())
	contains(t, result.Stderr, "warning", "clusterroles.rbac.authorization.k8s.io wsync-agent-"+tn.name)
	tn.w.global().absent(targets, tn.name)
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}
