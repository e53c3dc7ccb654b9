package transformations_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

var fenced = regexp.MustCompile("(?ms)^```\\w+ (\\w+)\n(.*?)^```$")

func TestEveryPluginFolderIsTested(t *testing.T) {
	readmes, err := filepath.Glob("*/README.md")
	if err != nil || len(readmes) != len(builtIn) {
		t.Errorf("there are %d plugins, and the READMEs %v (%v)", len(builtIn), readmes, err)
	}
}

func TestREADMEs(t *testing.T) {
	for _, plugin := range builtIn {
		t.Run(plugin.Name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(plugin.Name, "README.md"))
			if err != nil {
				t.Fatal(err)
			}
			sections := strings.Split(string(text), "\n## ")[1:]
			if !slices.EqualFunc(sections, []string{"Configuration\n", "Examples\n", "Limits\n"}, strings.HasPrefix) {
				t.Fatal("the sections must be Configuration, Examples and Limits")
			}
			examples := strings.Split(sections[1], "\n### ")[1:]
			if len(examples) == 0 {
				t.Fatal("there is no example")
			}
			for _, example := range examples {
				title, _, _ := strings.Cut(example, "\n")
				t.Run(title, func(t *testing.T) { checkExample(t, plugin, example) })
			}
		})
	}
}

func checkExample(t *testing.T, plugin transformations.Plugin, example string) {
	blocks := map[string]string{}
	for _, match := range fenced.FindAllStringSubmatch(example, -1) {
		blocks[match[1]] = match[2]
	}
	if len(blocks) != 3 || blocks["binding"] == "" || blocks["original"] == "" {
		t.Fatal("an example needs a binding, an original, and a copy or a refusal")
	}
	got, err := runExample(t, plugin, blocks["binding"], blocks["original"])
	if refusal, refused := blocks["refusal"]; refused {
		if err == nil || err.Error() != "plugin "+plugin.Name+": "+strings.TrimSpace(refusal) {
			t.Errorf("got %v, want %s", err, refusal)
		}
	} else if err != nil || !reflect.DeepEqual(got, parse(t, blocks["copy"])) {
		printed, _ := yaml.Marshal(got.Object)
		t.Errorf("got %v and\n%s", err, printed)
	}
}

func runExample(t *testing.T, plugin transformations.Plugin, binding, original string) (*unstructured.Unstructured, error) {
	var spec v1alpha1.WorkspaceBindingSpec
	if err := yaml.UnmarshalStrict([]byte(binding), &spec); err != nil {
		t.Fatal(err)
	}
	configs := map[string][]byte{}
	for _, entry := range spec.Transformations {
		configs[entry.Name] = entry.Config.Raw
	}
	var templates []*unstructured.Unstructured
	for _, template := range spec.Namespaces.Templates {
		templates = append(templates, parse(t, string(template.Raw)))
	}
	pipeline, err := transformations.NewPipeline([]transformations.Plugin{plugin}, configs, transformations.Settings{
		Binding: "team-a", WorkspaceURL: "https://hub.example.com", ClusterDomain: "cluster.local", Nameserver: "10.96.7.53", Templates: templates,
	})
	if err != nil {
		t.Fatal(err)
	}
	obj := parse(t, original)
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return obj, pipeline.Run(&transformations.Object{
		Unstructured: obj, Resource: resource.GroupResource(), WorkspaceNamespace: "shop",
		Namespaces: plugintest.Namespaces{Binding: "team-a"}, Network: plugintest.Network{},
		ServiceAccount: func(string) *unstructured.Unstructured { return &unstructured.Unstructured{} },
		Variables:      func() (map[string]string, error) { return spec.Variables, nil },
	})
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}
