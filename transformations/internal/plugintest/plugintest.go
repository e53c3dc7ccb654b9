// Package plugintest runs tables of cases against one plugin.
package plugintest

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// Case is one object under one configuration, for the binding "team" and the
// namespace "shop". Config, In and Want are YAML mappings without their braces.
type Case struct {
	Name, Config, In string
	// Resource is pods if empty.
	Resource string
	// Prepare, if set, completes the object.
	Prepare func(*transformations.Object)
	// Want is In if empty.
	Want string
	// Error is the start of the expected error.
	Error string
	// Warns has a part of each expected warning.
	Warns []string
	// OnePass excuses the case from being idempotent.
	OnePass bool
}

// MadeBy makes the object a Pod that a controller, given as Kind.group, creates.
func MadeBy(kind, name string) func(*transformations.Object) {
	return func(obj *transformations.Object) {
		obj.Maker = &transformations.Maker{Kind: schema.ParseGroupKind(kind), Name: name}
	}
}

// Run checks each case's result, that a second pass keeps it, and that it shares
// no memory with the plugin.
func Run(t *testing.T, plugin transformations.Plugin, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			transformer, err := plugin.New(transformations.Settings{Binding: "team", Config: toJSON(t, c.Config)})
			if err != nil {
				t.Fatal(err)
			}
			want := cmp.Or(c.Want, c.In)
			warnings := c.check(t, transformer, c.In, want)
			if !slices.EqualFunc(warnings, c.Warns, strings.Contains) {
				t.Errorf("got the warnings %q, want %q", warnings, c.Warns)
			}
			c.check(t, transformer, c.In, want)
			if c.Error == "" && !c.OnePass {
				c.check(t, transformer, want, want)
			}
		})
	}
}

func (c Case) check(t *testing.T, transformer transformations.Transformer, in, want string) (warnings []string) {
	t.Helper()
	obj := &transformations.Object{
		Unstructured: &unstructured.Unstructured{Object: parse(t, in)}, Resource: schema.ParseGroupResource(cmp.Or(c.Resource, "pods")), WorkspaceNamespace: "shop",
		Namespaces: Namespaces{}, Network: Network{},
	}
	if c.Prepare != nil {
		c.Prepare(obj)
	}
	err := transformer.Transform(obj)
	if (err != nil) != (c.Error != "") || err != nil && !strings.HasPrefix(err.Error(), c.Error) {
		t.Fatalf("got the error %v, want %q", err, c.Error)
	}
	if err == nil && !reflect.DeepEqual(obj.Object, parse(t, want)) {
		got, _ := json.Marshal(obj.Object)
		t.Fatalf("from {%s}\n got %s\nwant %s", in, got, toJSON(t, want))
	}
	// The next run shows it if the plugin kept a hold on any of this.
	fields.Walk(obj.Object, func(m fields.Map) { m["scribble"] = true })
	return obj.Warnings()
}

// Refuses checks that each configuration fails, with an error that starts as given.
func Refuses(t *testing.T, plugin transformations.Plugin, errors map[string]string) {
	t.Helper()
	for config, want := range errors {
		if _, err := plugin.New(transformations.Settings{Config: toJSON(t, config)}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", config, err, want)
		}
	}
}

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func parse(t *testing.T, text string) (object fields.Map) {
	t.Helper()
	if err := json.Unmarshal(toJSON(t, text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}
