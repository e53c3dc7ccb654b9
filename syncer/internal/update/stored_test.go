package update

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

var converter = applyconfigurations.NewTypeConverter(scheme.Scheme)

// stored is a copy whose managedFields are kept by the API server's own code.
type stored struct {
	t       *testing.T
	manager managedfieldstest.TestFieldManager
	input   Input
	// frozenHash stands for the run's frozen part as the tenant wrote it.
	frozenHash string
}

func create(t *testing.T, resource, manifest string) *stored {
	t.Helper()
	s := &stored{
		t:       t,
		manager: managedfieldstest.NewTestFieldManager(converter, parse(t, manifest).GroupVersionKind()),
		input:   Input{Kind: kinds.For(schema.ParseGroupResource(resource)), HasStatus: true},
	}
	if s.input.Kind.Run != nil {
		s.frozenHash = "first"
	}
	s.sync(manifest)
	return s
}

func (s *stored) live() *unstructured.Unstructured {
	return s.manager.Live().(*unstructured.Unstructured)
}

func (s *stored) plan(manifest string) *unstructured.Unstructured {
	in := s.input
	in.Desired = render.Result{Copy: parse(s.t, manifest), FrozenHash: s.frozenHash}
	if live := s.live(); live.GetName() != "" {
		in.Current = live
		KeepOwnFields(live)
	}
	return Plan(in)
}

// sync reports whether a write was needed, and checks that one is enough.
func (s *stored) sync(manifest string) bool {
	s.t.Helper()
	body := s.plan(manifest)
	if body == nil {
		return false
	}
	if err := s.manager.Apply(body, marks.FieldManager, true); err != nil {
		s.t.Fatal(err)
	}
	if again := s.plan(manifest); again != nil {
		s.t.Fatalf("a second write follows the first: %v", again)
	}
	return true
}

// body returns the copy as JSON, without managedFields.
func (s *stored) body() string {
	live := s.live()
	live.SetManagedFields(nil)
	encoded, err := json.Marshal(live.Object)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(encoded)
}

// edit replaces text in the copy's JSON, as somebody else.
func (s *stored) edit(from, to string) {
	s.t.Helper()
	edited := parse(s.t, replace(s.t, s.body(), from, to))
	if err := s.manager.Update(edited, "other"); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stored) expect(text string) {
	s.t.Helper()
	if !strings.Contains(s.body(), text) {
		s.t.Errorf("no %s in %s", text, s.body())
	}
}

func replace(t *testing.T, text, from, to string) string {
	t.Helper()
	if !strings.Contains(text, from) {
		t.Fatalf("no %s in %s", from, text)
	}
	return strings.Replace(text, from, to, 1)
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {team: a}, finalizers: [wsync.dev/deletion]}
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      nodeSelector: {disk: ssd}
      containers:
      - name: web
        image: web:1
        args: [serve]
        env: [{name: A, value: a}, {name: B, value: b}]
        ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
        securityContext: {allowPrivilegeEscalation: false, runAsUser: 1}
`

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}
