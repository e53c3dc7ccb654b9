package e2e

import (
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

func TestUnbindRemovesOnlyWhatTheBindingMade(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: `propagateDeletions: ["*"]`})
	tn.w.apply(job("run", "hold"), deployment("web"))
	tn.addNamespace(tn.name + "-shared").apply(configMap("cm", ""))
	shared := tn.c.in(tn.mapped(tn.name + "-shared"))
	shared.await(configMaps, "cm")
	shared.apply(configMap("admins", ""))
	run, made := tn.w.await(jobs, "run", is(".status.active", "1")), tn.c.get(jobs, "run")

	refused := wsync(t, "n\n", "unbind", tn.name, "--kubeconfig", tn.c.Kubeconfig)
	if contains(t, refused.Stdout+refused.Stderr, "DELETES its 3 copies in 2 namespaces", "nothing was changed"); refused.ExitCode != 1 {
		t.Fatalf("exit code %d", refused.ExitCode)
	}
	tn.c.get(jobs, "run", untouched(made))

	contains(t, tn.admin("unbind", "--yes", "--from-kubeconfig", tn.w.Kubeconfig), "configmaps/admins")
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
	shared.absent(configMaps, "cm")
	shared.get(configMaps, "admins")
	tn.c.global().absent(bindings, tn.name)
	tn.c.in("wsync-system").awaitCount(secrets, "wsync.dev/binding="+tn.name, 0)
	tn.c.in("wsync-system").awaitCount(leases, "wsync.dev/binding="+tn.name, 0)
	tn.w.global().absent(targets, tn.name)
	tn.w.global().absent(clusterRoles, "wsync-agent-"+tn.name)
	tn.w.get(jobs, "run", untouched(run))
	tn.w.in(tn.name+"-shared").get(configMaps, "cm")
}

func TestUnbindNeedsNeitherAgentNorWorkspace(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	tn.w.apply(job("run", "hold"), pod("bare", ""), claim("data"))
	tn.awaitBinding(is(".status.counts.synced", "3"))
	check(t, tn.agent.Stop())
	tn.w.global().delete(namespaces, tn.name)
	tn.w.global().awaitGone(namespaces, tn.name)
	tn.wProxy.Set(proxy.Cut())
	check(t, wsync(t, "y\n", "unbind", tn.name, "--kubeconfig", tn.c.Kubeconfig, "--from-kubeconfig", tn.wProxy.Kubeconfig).Err())
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}

func TestUnbindCutShortLeavesOriginals(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	tn.w.apply(job("run", "hold"))
	run := tn.w.await(jobs, "run", is(".status.active", "1"))
	// The copy is deleted, and unbind never learns of it.
	tn.cProxy.Set(proxy.LoseReply(), func(r proxy.Request) bool { return r.Verb == "delete" })
	if wsync(t, "", "unbind", tn.name, "--yes", "--kubeconfig", tn.cProxy.Kubeconfig).ExitCode != 1 {
		t.Fatal("unbind should have failed")
	}
	tn.cProxy.Clear()
	tn.c.awaitGone(jobs, "run")
	tn.bind()
	tn.w.await(jobs, "run", untouched(run), reason("Failed", "RunLost"))
	tn.expectMadeOnce(jobs, "run")
}

func TestUnbindCanLeaveWorkloadsRunning(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "hold"), deployment("web"))
	run, web := tn.c.await(jobs, "run", isNot(".metadata.finalizers", "")), tn.c.await(deployments, "web")
	tn.admin("unbind", "--keep-workloads", "--yes")
	tn.c.get(jobs, "run", untouched(run), is(".metadata.finalizers", ""))

	tn.bind()
	tn.finishRun()
	tn.w.await(jobs, "run", condition("Complete", "True"))
	tn.c.get(deployments, "web", untouched(web))
}

func TestDeletingTheBindingDeletesNoWorkload(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(job("run", "hold"), deployment("web"))
	run, web := tn.c.await(jobs, "run"), tn.c.await(deployments, "web")
	tn.c.global().delete(bindings, tn.name)
	tn.bind()
	tn.awaitBinding(is(".status.counts.synced", "2"))
	tn.c.get(jobs, "run", untouched(run))
	tn.c.get(deployments, "web", untouched(web))

	tn.c.global().delete(bindings, tn.name)
	tn.admin("unbind", "--yes")
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
	tn.w.get(jobs, "run")
}
