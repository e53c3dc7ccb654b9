package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

const staleCondition = "wsync.dev/Stale"

// runWorkloads returns the name of a pod's mirror.
func (tn *tenant) runWorkloads() string {
	tn.t.Helper()
	tn.w.apply(deployment("web"), job("run", "hold"), pod("bare", ""), cronJob("nightly"))
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
	tn.w.await(jobs, "run", is(".status.active", "1"))
	tn.w.await(pods, "bare", condition("Ready", "True"))
	return tn.w.awaitOne(pods, "app=web", condition("Ready", "True")).GetName()
}

func TestUnbindRefusesAnotherWorkspace(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	tn.w.apply(configMap("cm", ""))
	made := tn.c.await(configMaps, "cm")
	refuse := func() {
		t.Helper()
		result := wsync(t, "", "unbind", tn.name, "--yes", "--kubeconfig", tn.c.Kubeconfig, "--from-kubeconfig", kcpHub(t).Kubeconfig)
		if contains(t, result.Stderr, "is for the workspace at", "has no target", "nothing was changed"); result.ExitCode != 1 {
			t.Fatalf("exit code %d", result.ExitCode)
		}
	}
	refuse()
	tn.wProxy.Set(proxy.Cut())
	refuse()
	tn.c.get(configMaps, "cm", untouched(made))
	tn.c.global().get(bindings, tn.name, is(mark("unbinding"), ""))

	contains(t, tn.admin("unbind", "--yes"), "workloads keep their last status", "-l wsync.dev/mirror="+tn.name, "synctargets.wsync.dev "+tn.name, "The workspace keeps")
}

func TestUnbindTellsWorkloadsWithTheBindingsCredentials(t *testing.T) {
	t.Parallel()
	onBoth(t, setup{}, func(t *testing.T, tn *tenant, _ bool) {
		mirror := tn.runWorkloads()
		said := tn.admin("unbind", "--yes")
		if strings.Contains(said, "warning") {
			t.Error(said)
		}
		tn.w.absent(pods, mirror)
		tn.w.get(deployments, "web", reason(staleCondition, "Unbound"), condition("Available", "False"), isNot(".status.readyReplicas", "1"), isNot(".status.replicas", "1"))
		tn.w.get(pods, "bare", is(".status.phase", "Unknown"), condition("Ready", "False"))
		tn.w.get(jobs, "run", reason(staleCondition, "Unbound"), condition("Failed", ""), condition("Complete", ""))
		tn.w.awaitWarning("nightly", "Unbound", "removed from its cluster")

		// What it leaves goes by the commands that it prints.
		tn.w.global().get(targets, tn.name, reason("Ready", "Unbound"), is(".status.counts.synced", "0"))
		for line := range strings.Lines(said) {
			if command, isCommand := strings.CutPrefix(line, "  kubectl "); isCommand {
				tn.w.global().kubectl(strings.Fields(command)...)
			}
		}
		tn.w.global().absent(targets, tn.name)
		tn.w.global().absent(clusterRoles, "wsync-agent-"+tn.name)
		tn.w.in("wsync-system").absent(serviceAccounts, "wsync-agent-"+tn.name)
	})
}

func TestASecondUnbindRemovesWhatTheFirstLeftInTheWorkspace(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.admin("unbind", "--yes")
	contains(t, tn.admin("unbind", "--yes", "--from-kubeconfig", tn.w.Kubeconfig), `Unbound "`+tn.name+`".`)
	tn.w.global().absent(targets, tn.name)
	tn.w.global().absent(clusterRoles, "wsync-agent-"+tn.name)
}

func TestWorkloadsThatAreLeftRunningSaySoUntilTheNextBind(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	mirror := tn.runWorkloads()
	tn.admin("unbind", "--yes", "--keep-workloads")
	tn.w.get(deployments, "web", says(staleCondition, "left running"), is(".status.readyReplicas", "1"))
	tn.w.get(pods, mirror, says(staleCondition, "left running"))

	tn.bind()
	tn.w.await(deployments, "web", condition(staleCondition, ""))
	tn.w.await(pods, mirror, condition(staleCondition, ""))

	// Also for a binding that was deleted by hand, whose target only its credentials tell.
	check(t, tn.agent.Stop())
	tn.c.global().delete(bindings, tn.name)
	contains(t, tn.admin("unbind", "--yes", "--from-kubeconfig", tn.w.Kubeconfig), `Unbound "`+tn.name+`".`)
	tn.w.get(deployments, "web", says(staleCondition, "removed"), isNot(".status.readyReplicas", "1"))
	tn.w.absent(pods, mirror)
	tn.w.global().absent(targets, tn.name)
}

// The simulator has the orderings. This shows that an agent's rights and fence let it write on another's mirrors.
func TestAnotherAgentTellsOfASilentTarget(t *testing.T) {
	long(t)
	t.Parallel()
	resources := only("deployments.apps", "replicasets.apps", "pods", "jobs.batch", "cronjobs.batch")
	f := newFleet(t, kcpWorkspace(t, "silent"), resources)
	mirror, w := f.east.runWorkloads(), f.east.w
	f.east.whileDown(func() {
		patient := w.shared()
		patient.Patience += 3 * time.Minute // an agent waits for at least two
		patient.Await(deployments, "web", reason(staleCondition, "TargetSilent"), isNot(".status.readyReplicas", "1"))
		w.await(pods, mirror, reason(staleCondition, "TargetSilent"), condition("Ready", "False"))
		w.await(jobs, "run", reason(staleCondition, "TargetSilent"), condition("Failed", ""))
		w.awaitWarning("nightly", "TargetSilent", f.east.name)
	})
	w.await(deployments, "web", condition(staleCondition, ""), is(".status.readyReplicas", "1"))
	w.await(pods, mirror, condition(staleCondition, ""), condition("Ready", "True"))
}
