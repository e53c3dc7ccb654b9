package render

import (
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func newRenderer(spec string) (*Renderer, error) {
	var binding v1alpha1.WorkspaceBinding
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: team-a}, spec: "+spec+"}"), &binding); err != nil {
		return nil, err
	}
	return New(&binding, "https://workspace.example")
}

func renderer(t *testing.T, spec string) *Renderer {
	t.Helper()
	r, err := newRenderer(spec)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestBadBindingsNameTheField(t *testing.T) {
	for spec, want := range map[string]string{
		`{resources: [pods, Deployment]}`:                           "spec.resources[1]",
		`{runs: [builds.example.com]}`:                              "spec.runs[0]",
		`{propagateDeletions: [jobs]}`:                              "spec.propagateDeletions[0]",
		`{transformations: [{name: identiy}]}`:                      "spec.transformations[identiy]",
		`{transformations: [{name: identity, config: {adres: x}}]}`: `spec.transformations[identity].config: unknown field "adres"`,
	} {
		if _, err := newRenderer(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestDeletionPolicy(t *testing.T) {
	for _, tt := range []struct {
		spec, resource, annotation string
		propagates, finalizer      bool
	}{
		{`{}`, "jobs.batch", "", true, true},
		{`{}`, "secrets", "", false, false},
		{`{}`, "secrets", "true", true, true},
		{`{}`, "jobs.batch", "false", false, true},
		{`{propagateDeletions: []}`, "jobs.batch", "", false, true},
		{`{propagateDeletions: [secrets]}`, "secrets", "", true, true},
		{`{propagateDeletions: ["*"]}`, "secrets", "", true, true},
		{`{propagateDeletions: ["*"]}`, "secrets", "false", false, false},
		{`{resources: [builds.example.com], runs: [builds.example.com]}`, "builds.example.com", "", true, true},
	} {
		r, resource := renderer(t, tt.spec), schema.ParseGroupResource(tt.resource)
		original := parse(t, `metadata: {annotations: {wsync.dev/propagate-deletion: "`+tt.annotation+`"}}`)
		got, err := r.Copy(Input{Resource: resource, Original: original})
		if err != nil || r.Propagates(resource, original) != tt.propagates || marks.HasFinalizer(got.Copy) != tt.finalizer {
			t.Errorf("%+v: got %v, %v, propagates %v", tt, got.Copy, err, r.Propagates(resource, original))
		}
	}
}

func TestNamespaceAllowList(t *testing.T) {
	original := parse(t, `metadata: {name: shop, uid: u, annotations: {note: a, wsync.dev/namespace: forged}, labels:
  {team: a, teams: b, example.com/x: c, pod-security.kubernetes.io/enforce: privileged, wsync.dev/binding: other, kubernetes.io/metadata.name: shop}}`)
	type entries = map[string]string
	for policy, tt := range map[string]struct{ labels, annotations entries }{
		`{}`:                        {},
		`{podSecurity: restricted}`: {labels: entries{"pod-security.kubernetes.io/enforce": "restricted"}},
		`{allowedLabels: [team, note, "example.com/*"]}`:    {labels: entries{"team": "a", "example.com/x": "c"}},
		`{allowedLabels: ["*"], allowedAnnotations: ["*"]}`: {entries{"team": "a", "teams": "b", "example.com/x": "c"}, entries{"note": "a"}},
	} {
		labels := entries{"wsync.dev/binding": "team-a", "pod-security.kubernetes.io/enforce": "baseline"}
		annotations := entries{"wsync.dev/namespace": "shop", "wsync.dev/original-uid": "u"}
		for key, value := range (entries{"team": "a", "teams": "b", "example.com/x": "c", "pod-security.kubernetes.io/enforce": "privileged"}) {
			labels[marks.NamespaceLabel(key)] = value
		}
		maps.Copy(labels, tt.labels)
		maps.Copy(annotations, tt.annotations)
		got := renderer(t, "{namespaces: "+policy+"}").Namespace(original, "mapped")
		annotations[marks.Warnings] = marks.Annotation(got, marks.Warnings) // on the level, which has a test of its own
		if got.GetName() != "mapped" || !maps.Equal(got.GetLabels(), labels) || !maps.Equal(got.GetAnnotations(), annotations) {
			t.Errorf("%s: got %v", policy, got.Object)
		}
	}
}

func TestAPinnedLogicalClusterKeepsItsNamespaces(t *testing.T) {
	got := renderer(t, `{logicalCluster: old}`).Mapper("new").Namespace("shop")
	if want := renderer(t, `{}`).Mapper("old").Namespace("shop"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
