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

func TestRemovedResourceThatIsBrokenFailsAlone(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{proxied: true})
	tn.w.apply(job("run", "hold"))
	tn.w.await(jobs, "run", is(".status.ready", "1"))
	tn.cProxy.Set(proxy.Status(http.StatusServiceUnavailable), func(r proxy.Request) bool { return r.Resource == jobs.Resource })
	tn.whileDown(func() { tn.c.global().patch(bindings, tn.name, "spec: {resources: [configmaps]}") })
	tn.awaitBinding(reason("Ready", "ResourcesFailing"), says("Ready", "jobs.batch: it is no longer listed"))
	tn.w.global().await(targets, tn.name, is(".status.resources[*].name", "configmaps"))

	tn.whileDown(func() { tn.w.apply(configMap("cm", "")) })
	tn.c.await(configMaps, "cm")
	tn.c.get(jobs, "run", has(".metadata.finalizers", "wsync.dev/"))
	tn.cProxy.Clear()
	tn.c.await(jobs, "run", is(".metadata.finalizers", ""))
	tn.awaitBinding(condition("Ready", "True"), is(".status.resources[*].name", "configmaps"))
}

// The cluster is the test's own, as such a CRD upsets everybody's discovery.
func TestCRDThatIsNeverEstablishedBlocksNothing(t *testing.T) {
	t.Parallel()
	own, err := testbed.StartCluster(t.Context(), filepath.Join(runDir, uniqueName()), testbed.Options{})
	check(t, err)
	t.Cleanup(own.Stop)
	workspace := ownWorkspace(t)
	tn := newTenant(t, setup{cluster: own, workspace: workspace.Endpoint, proxied: true})
	spare := tn.addNamespace(tn.name + "-spare").namespace
	mapped := tn.mapped(spare)

	// Gadgets claim the widgets' kind, and are alone in v2.
	w := newWidgets()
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
