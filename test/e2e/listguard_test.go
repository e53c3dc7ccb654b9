package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/workspaces/apiimport"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/test/testbed"
)

// importedCRD returns the CRD that an agent would make of a server's resource.
func importedCRD(t *testing.T, server *testbed.Endpoint, r resource) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	client, err := kube.New(server.Config)
	check(t, err)
	survey, err := apis.Look(t.Context(), client)
	check(t, err)
	served, err := survey.Versions(t.Context(), r.GroupResource())
	check(t, err)
	definition, err := apiimport.NewCatalog(client).Define(t.Context(), served, "")
	check(t, err)
	crd, err := definition.CRD()
	check(t, err)
	return crd
}

// The pinned kcp needs no guard, so this puts it on a plain server and sends what
// an affected kcp would make of each client's patch.
func TestListGuardRefusesOnlyLossyWrites(t *testing.T) {
	t.Parallel()
	w := side{t, ownWorkspace(t).Endpoint, "default"}
	client, err := kube.New(w.Config)
	check(t, err)
	crd := importedCRD(t, w.Endpoint, deployments)
	check(t, listguard.Ensure(t.Context(), client, "east", []listguard.Kind{listguard.KindOf(crd)}))

	const both = "containers: [{name: a, image: a, args: [x]}, {name: b, image: b, terminationMessagePath: /log}]"
	manifest := withMeta(workload("Deployment", "web", both+", imagePullSecrets: [{name: old}]"), "finalizers: [example.com/a]")
	_, err = w.Kubectl(t.Context(), "---\n"+manifest, "apply", "-f", "-")
	check(t, err)
	send := func(stdin string, args ...string) error {
		_, err := w.Kubectl(t.Context(), "---\n"+stdin, append(args, "--dry-run=server")...)
		return err
	}
	merge := func(patch string) error { return send("", "patch", "deployment/web", "--type=merge", "-p", patch) }
	podSpec := func(spec string) error { return merge("spec: {template: {spec: {" + spec + "}}}") }
	refused := func(err error) error {
		if !strings.Contains(fmt.Sprint(err), "use `kubectl apply --server-side") {
			return fmt.Errorf("want a refusal that names --server-side, got: %w", err)
		}
		return nil
	}
	eventually(t, func(context.Context) error { return refused(podSpec("containers: [{name: a, image: new}]")) })
	shrunk := strings.Replace(manifest, ", {name: b, image: b, terminationMessagePath: /log}", "", 1)
	for what, err := range map[string]error{
		"a lost field":          podSpec("containers: [{name: a, image: new}, {name: b, image: b, terminationMessagePath: /log}]"),
		"a defaulted field":     podSpec("containers: [{name: a, image: a, args: [x]}, {name: b, image: new}]"),
		"a lost finalizer":      merge("metadata: {finalizers: [example.com/b]}"),
		"a kept pull secret":    podSpec("imagePullSecrets: [{name: new}, {name: old}]"),
		"an ignored removal":    merge("metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}}"),
		"a renamed plain apply": send(shrunk, "apply", "--field-manager=ci", "-f", "-"),
	} {
		if err := refused(err); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	for what, err := range map[string]error{
		"a changed scalar":    send("", "set", "image", "deployment/web", "a=new"),
		"a restart":           merge("spec: {template: {metadata: {annotations: {restarted: now}}}}"),
		"a removed finalizer": merge("metadata: {finalizers: null}"),
		"a removed list":      podSpec("imagePullSecrets: null"),
		"a server-side apply": send(shrunk, "apply", "--server-side", "--force-conflicts", "-f", "-"),
		"Helm's apply":        send(strings.Replace(manifest, "args: [x]", "args: [z]", 1), "apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f", "-"),
	} {
		if err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}

	check(t, listguard.Ensure(t.Context(), client, "east", nil))
	eventually(t, func(context.Context) error { return podSpec("containers: [{name: a, image: new}]") })
}
