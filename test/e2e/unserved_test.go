package e2e

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// removeBrokenJobs takes Jobs off a binding that has two running, while requests for them fail.
func removeBrokenJobs(t *testing.T) *tenant {
	t.Helper()
	tn := newTenant(t, setup{proxied: true})
	for _, name := range []string{"first", "second"} {
		tn.w.apply(job(name, "hold"))
		tn.w.await(jobs, name, is(".status.ready", "1"))
	}
	tn.whileDown(func() {
		tn.c.global().patch(bindings, tn.name, "spec: {resources: [configmaps]}")
		tn.cProxy.Set(proxy.Status(http.StatusServiceUnavailable), func(r proxy.Request) bool { return r.Resource == jobs.Resource })
	})
	tn.awaitBinding(reason("Ready", "ResourcesFailing"), says("Ready", "jobs.batch: it is no longer listed"))
	return tn
}

func TestUnbindKeepsTheRecordOfARemovedResourceThatIsBroken(t *testing.T) {
	t.Parallel()
	tn := removeBrokenJobs(t)
	for range 2 {
		result := wsync(t, "", "unbind", tn.name, "--yes", "--keep-workloads", "--kubeconfig", tn.cProxy.Kubeconfig)
		if result.Err() == nil {
			t.Fatalf("unbind should have failed:\n%s", result.Stdout)
		}
		contains(t, result.Stderr, "run the same command again", "listing jobs.batch")
	}
	tn.admin("unbind", "--yes", "--keep-workloads")
	tn.c.get(jobs, "first", is(".metadata.finalizers", ""))
	tn.c.global().awaitGone(bindings, tn.name)
}

// The cluster is the test's own, as such a CRD upsets everybody's discovery.
func TestCRDThatIsNeverEstablishedBlocksNothing(t *testing.T) {
	long(t)
	t.Parallel()
	own, err := testbed.StartCluster(t.Context(), filepath.Join(runDir, uniqueName()), testbed.Options{})
	check(t, err)
	t.Cleanup(own.Stop)
	workspace := ownWorkspace(t)
	tn := newTenant(t, setup{cluster: own, workspace: workspace.Endpoint, proxied: true})
	spare := tn.addNamespace(tn.name + "-spare").namespace
	mapped := tn.mapped(spare)

	// Gadgets claim the widgets' kind, and are alone in v2.
	w := newWidgets(t)
	w.install(tn.c)
	gadgets := "gadgets." + w.group
	tn.c.global().apply(strings.ReplaceAll(w.serving("v1", "v2").crd(), "widgets", "gadgets"))
	eventually(t, func(context.Context) error {
		// Aggregated discovery, which the agent does not use, leaves it out.
		groups, err := tn.c.Client.Discovery().WithLegacy().ServerGroups()
		if err == nil && !slices.Contains(metav1.ExtractGroupVersions(groups), w.group+"/v2") {
			return errors.New("v2 is not listed")
		}
		return err
	})
	if _, err := tn.c.Client.Discovery().ServerResourcesForGroupVersion(w.group + "/v2"); !apierrors.IsNotFound(err) {
		t.Fatalf("v2 should not be served: %v", err)
	}
	tn.configure("resources: [configmaps, " + gadgets + "]")
	tn.awaitBinding(says("Ready", gadgets))
	tn.admin("release")

	// It does not account for a 404 in the version that it shares with the widgets.
	tn.cProxy.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Path == "/apis/"+w.group+"/v1" })
	tn.configure("resources: [configmaps]")
	tn.w.global().delete(namespaces, spare)
	tn.awaitBinding(says("Synced", "discovering "+w.group+"/v1"))
	cleanUp := wsync(t, "", "uninstall", "--clean-up-only", "--yes", "--kubeconfig", tn.cProxy.Kubeconfig)
	check(t, cleanUp.Err())
	contains(t, cleanUp.Stderr, "finalizers may be left: finding "+gadgets)
	tn.cProxy.Clear()
	tn.awaitReady()
	tn.c.global().awaitGone(namespaces, mapped)

	// A wiped workspace does not serve targets either, and has nothing to warn of.
	check(t, workspace.Wipe(t.Context()))
	if said := tn.admin("unbind", "--yes", "--from-kubeconfig", workspace.Kubeconfig); strings.Contains(said, "warning") {
		t.Errorf("unbind should have removed everything:\n%s", said)
	}
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}
