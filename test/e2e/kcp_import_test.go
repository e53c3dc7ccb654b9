package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/testbed"
)

const importedLabel = `.metadata.labels.wsync\.dev/imported`

func importedBy(tn *tenant) expectation {
	return is(`.metadata.annotations.wsync\.dev/imported-by`, tn.name)
}

func importedRelease(release string) expectation {
	return is(`.metadata.annotations.wsync\.dev/imported-release`, release)
}

func sameSpec(obj *unstructured.Unstructured) expectation {
	return is(".metadata['uid','generation','deletionTimestamp']", field(obj, ".metadata['uid','generation']"))
}

func resourceError(name string) string {
	return fmt.Sprintf(`.status.resources[?(@.name==%q)].error`, name)
}

func (s side) release() string {
	s.t.Helper()
	info, err := s.Client.Discovery().ServerVersion()
	check(s.t, err)
	return strings.Join(strings.Split(strings.TrimPrefix(info.GitVersion, "v"), ".")[:2], ".")
}

// bigCRD has about 800 KB, and two versions with a webhook between them that is
// never there. The spec has the integer fields that are named.
func bigCRD(tn *tenant, w widgets, webhook string, fields ...string) string {
	var properties []string
	for _, name := range fields {
		properties = append(properties, name+": {type: integer}")
	}
	for i := range 400 {
		properties = append(properties, fmt.Sprintf("field%d: {type: string, description: %s}", i, strings.Repeat("filler ", 137)))
	}
	version := func(name string, storage bool) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}},
  additionalPrinterColumns: [{name: Phase, type: string, jsonPath: .status.phase}],
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}},
    status: {type: object, properties: {phase: {type: string}}}}}}}`, name, storage, strings.Join(properties, ", "))
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s},
  spec: {group: %s, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [%s, %s], conversion: {strategy: Webhook,
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s/convert", caBundle: %s}}}}}`,
		w.name(), w.group, version("v1beta1", false), version("v1", true), webhook, base64.StdEncoding.EncodeToString(tn.c.Config.CAData))
}

func TestImportOfACustomKind(t *testing.T) {
	t.Parallel()
	t.Run("into kcp", func(t *testing.T) {
		t.Parallel()
		importCustomKind(t, kcpWorkspace(t, uniqueName()))
	})
	t.Run("into a plain server", func(t *testing.T) {
		t.Parallel()
		importCustomKind(t, plainHub(t).Endpoint)
	})
}

func importCustomKind(t *testing.T, workspace *testbed.Endpoint) {
	w, webhook := newWidgets(t), reserveAddress(t)
	tn := prepareTenant(t, setup{workspace: workspace, bindArgs: []string{"--resources", w.name()}, spec: only("configmaps", w.name())})
	tn.c.global().apply(bigCRD(tn, w, webhook, "size"))
	eventually(t, func(context.Context) error { return tn.tryBind().Err() })
	tn.bind()
	tn.startAgent()
	tn.awaitReady()
	tn.c.namespace = tn.mapped(tn.name)
	tn.w.global().get(crds, w.name(), isNot(importedLabel, ""), importedBy(tn),
		is(".spec.versions[*].name", "v1"), is(".spec.conversion", `{"strategy":"None"}`))

	tn.w.apply(w.object("w", "size: 1, field399: last"))
	tn.c.await(w.v1(), "w", is(".spec.size", "1"), is(".spec.field399", "last"))
	tn.c.patch(w.v1(), "w", "status: {phase: Spinning}", "status")
	original := tn.w.await(w.v1(), "w", is(".status.phase", "Spinning"))
	contains(t, tn.w.kubectl("get", w.name()), "PHASE", "Spinning")

	tn.c.global().apply(bigCRD(tn, w, webhook, "size", "weight"))
	// Until each server uses the new schema, it drops the field.
	for _, s := range []side{tn.c, tn.w} {
		eventually(t, func(ctx context.Context) error {
			tried, err := s.client(w.v1()).Patch(ctx, "w", types.MergePatchType, []byte(`{"spec":{"weight":2}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			if err != nil {
				return err
			}
			return is(".spec.weight", "2")(tried)
		})
	}
	// So do the watches that were opened before the change.
	tn.w.apply(w.object("w", "weight: 2"))
	tn.c.await(w.v1(), "w", is(".spec.weight", "2"))
	imported := tn.w.global().get(crds, w.name())
	tn.expectQuiet()

	nothingIsDeleted := func() {
		t.Helper()
		tn.settle()
		tn.w.global().get(crds, w.name(), sameSpec(imported))
		tn.w.get(w.v1(), "w", untouched(original))
	}
	tn.configure(only("configmaps"))
	nothingIsDeleted()
	tn.configure(only("configmaps", w.name()))
	tn.awaitReady()
	tn.c.global().delete(crds, w.name())
	tn.w.global().await(targets, tn.name, has(resourceError(w.name()), "the cluster does not serve"))
	nothingIsDeleted()
}

// An apply that empties a map makes it null, which a custom kind's schema refuses.
func TestImportedObjectCanEmptyItsSpec(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := prepareTenant(t, setup{bindArgs: []string{"--resources", w.name()}, spec: only(w.name())})
	tn.c.global().apply(strings.Replace(w.crd(), "x-kubernetes-preserve-unknown-fields: true",
		"properties: {spec: {type: object, properties: {size: {type: integer}}}}", 1))
	eventually(t, func(context.Context) error { return tn.tryBind().Err() })
	tn.bind()
	tn.startAgent()
	tn.c.namespace = tn.mapped(tn.name)
	tn.w.apply(w.object("w", "size: 1"))
	made := tn.c.await(w.v1(), "w", is(".spec.size", "1"))
	tn.w.patch(w.v1(), "w", "spec: {size: null}")
	tn.c.await(w.v1(), "w", untouched(made), is(".spec", "{}"))
}

func TestImportLeavesATenantsCRDAlone(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := prepareTenant(t, setup{workspace: kcpWorkspace(t, uniqueName()), bindArgs: []string{"--resources", w.name()}, spec: only(w.name())})
	w.serving("v1", "v2").install(tn.c)
	// It comes after bind, so that the agent has the right to overwrite it.
	tn.bind()
	w.install(tn.w)
	theirs := tn.w.global().get(crds, w.name())
	tn.startAgent()
	tn.awaitReady()
	tn.w.apply(w.object("w", "size: 1"))
	tn.c.in(tn.mapped(tn.name)).await(w.v1(), "w")
	w.serving("v1", "v2", "v3").install(tn.c)
	tn.settle()
	tn.w.global().get(crds, w.name(), sameSpec(theirs), is(importedLabel, ""))
}

func TestImportIsNotFoughtOver(t *testing.T) {
	t.Parallel()
	const claimsCRD = "persistentvolumeclaims.core"
	w := newWidgets(t)
	w.install(side{t, cluster(t).Endpoint, ""})
	s := setup{workspace: kcpWorkspace(t, uniqueName()), bindArgs: []string{"--resources", w.name()}, spec: only("persistentvolumeclaims", w.name())}
	first, second := newTenant(t, s), newTenant(t, s)
	workspace, release := first.w.global(), first.c.release()
	workspace.get(crds, claimsCRD, isNot(importedLabel, ""), importedBy(first), importedRelease(release), is(".metadata.generation", "1"))
	for _, tn := range []*tenant{first, second} {
		tn.w.apply(w.object(tn.name, "size: 1"))
		tn.c.await(w.v1(), tn.name)
	}

	// Meanwhile the second target's cluster differs from what the first imported.
	imported := workspace.get(crds, w.name(), importedBy(first), is(".metadata.generation", "1"))
	first.whileDown(func() {
		w.serving("v1", "v2").install(second.c)
		second.expectQuiet()
		workspace.get(crds, w.name(), sameSpec(imported), importedBy(first))
	})
	workspace.await(crds, w.name(), is(".spec.versions[*].name", "v1 v2"), importedBy(first))

	// pretend makes the import look like that of a second cluster of another release.
	check(t, second.agent.Stop())
	pretend := func(release string) {
		first.whileDown(func() {
			workspace.patch(crds, claimsCRD, fmt.Sprintf(`{spec: {names: {shortNames: [other]}}, metadata: {annotations: {
  wsync.dev/imported-by: %s, wsync.dev/imported-release: %q, wsync.dev/imported-hash: other}}}`, second.name, release))
		})
	}
	pretend("1.100")
	first.w.apply(claim("data"))
	first.c.await(claims, "data")
	first.settle()
	workspace.get(crds, claimsCRD, importedBy(second), importedRelease("1.100"), is(".spec.names.shortNames[*]", "other"))
	pretend("1.9")
	workspace.await(crds, claimsCRD, importedBy(first), importedRelease(release), is(".spec.names.shortNames[*]", "pvc"))
}

func TestImportThatIsRefusedFailsAlone(t *testing.T) {
	t.Parallel()
	const cause = "no widgets in this workspace"
	w := newWidgets(t)
	tn := prepareTenant(t, setup{
		workspace: kcpWorkspace(t, uniqueName()), bindArgs: []string{"--resources", w.name()}, spec: only(w.name(), "persistentvolumeclaims"),
	})
	w.install(tn.c)
	tn.w.global().apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-widgets}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [apiextensions.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [customresourcedefinitions]}]},
  validations: [{expression: "!request.name.startsWith('widgets.')", message: %s}]}}`, cause),
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-widgets},
  spec: {policyName: no-widgets, validationActions: [Deny]}}`)
	eventually(t, func(ctx context.Context) error {
		_, err := tn.w.Kubectl(ctx, "# YAML\n"+w.crd(), "create", "--dry-run=server", "--validate=false", "-f", "-")
		if got := fmt.Sprint(err); !strings.Contains(got, cause) {
			return fmt.Errorf("the policy is not in force: %s", got)
		}
		return nil
	})
	tn.bind()
	tn.startAgent()
	tn.w.global().await(targets, tn.name, has(resourceError(w.name()), cause), is(resourceError("persistentvolumeclaims"), ""), reason("Ready", "ResourcesFailing"))
	tn.w.apply(claim("data"))
	tn.c.in(tn.mapped(tn.name)).await(claims, "data")

	tn.w.global().delete(admissionPolicyBindings, "no-widgets")
	tn.awaitReady()
	tn.w.global().get(crds, w.name(), importedBy(tn))
}
