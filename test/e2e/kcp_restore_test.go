package e2e

import (
	"path/filepath"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed"
)

func TestKCPRestoreIntoANewLogicalClusterIsAdoptedOncePinned(t *testing.T) {
	t.Parallel()
	path := uniqueName()
	tn := newTenant(t, setup{workspace: kcpWorkspace(t, path), spec: only("configmaps")})
	tn.w.apply(configMap("cm", "old"))
	made := tn.c.await(configMaps, "cm")
	tn.whileDown(func() {
		check(t, kcp(t).DeleteWorkspace(t.Context(), path))
		tn.w.Endpoint = kcpWorkspace(t, path)
		tn.addNamespace(tn.name).apply(configMap("cm", "restored"))
		tn.bind()
	})
	tn.awaitBinding(reason("Held", "TargetReplaced"))
	tn.admin("release", "--adopt", "--yes")
	tn.awaitBinding(reason("Held", "OtherWorkspace"), says("Held", "wsync.dev/logical-cluster"))

	tn.configure("logicalCluster: " + tn.c.global().get(namespaces, tn.c.namespace).GetAnnotations()["wsync.dev/logical-cluster"])
	tn.c.await(configMaps, "cm", untouched(made), is(".data.key", "restored"), heldFor(""))
}

func TestKCPRestartRightAfterAnImport(t *testing.T) {
	long(t)
	t.Parallel()
	server, err := testbed.StartKCP(t.Context(), filepath.Join(runDir, uniqueName()))
	check(t, err)
	t.Cleanup(server.Stop)
	workspace, err := server.NewWorkspace(t.Context(), "team")
	check(t, err)
	tn := prepareTenant(t, setup{workspace: workspace, spec: only("poddisruptionbudgets.policy")})
	tn.bind()
	tn.startAgent()
	// kcp establishes a CRD five seconds after it has accepted its names.
	tn.w.global().await(crds, "poddisruptionbudgets.policy", condition("NamesAccepted", "True"))
	server.KillAPIServer()
	check(t, server.StartAPIServer(t.Context()))
	tn.awaitReady()
}
