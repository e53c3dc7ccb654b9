package namespaces

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/builtin"
)

// elsewhere matches, as resource:path, the fields that need no row.
var elsewhere = regexp.MustCompile(strings.Join([]string{
	`Affinity\..*\.namespace(s|Selector)$`, `\.dataSourceRef\.namespace$`, // the plugin confine
	`^networkpolicies\.`,              // the plugin networkpolicies
	`^serviceaccounts:secrets\.`,      // it does not travel
	`\.storageos\.volumeNamespace$`,   // the storage system's own
	`^nodes:spec\.configSource\.`,     // no kubelet reads it
	`^(events|bindings|\w+reviews)\b`, // never synced
}, "|"))

// A newer Kubernetes may add fields.
func TestEveryFieldThatNamesANamespaceHasARow(t *testing.T) {
	table, err := os.ReadFile("../../internal/rules/builtin/kinds.txt")
	if err != nil {
		t.Fatal(err)
	}
	covered := 0
	for line := range strings.Lines(string(table)) {
		words := strings.Fields(line)
		for _, name := range words[1:] {
			kind := schema.FromAPIVersionAndKind(words[0], name)
			typed := builtin.New(kind)
			if _, err := meta.Accessor(typed); typed == nil || err != nil {
				continue
			}
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			resource := plural.GroupResource().String()
			for _, field := range namespaceFields(reflect.TypeOf(typed), nil) {
				if hasRow(builtIn[resource], field) {
					covered++
				} else if !elsewhere.MatchString(resource + ":" + field.String()) {
					t.Errorf("%s: %s is not translated", resource, field)
				}
			}
		}
	}
	if covered == 0 {
		t.Error("no field was found")
	}
}

func hasRow(at places, field path) bool {
	return slices.ContainsFunc(slices.Concat(at.Names, at.Selectors), func(text string) bool {
		row, _ := parsePath(text)
		return slices.EqualFunc(row, field, func(a, b string) bool { return a == "*" || a == b })
	})
}

func namespaceFields(typ reflect.Type, at path) (found []path) {
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
		return namespaceFields(typ.Elem(), at)
	case kind == reflect.Bool:
		return nil
	case len(at) > 0 && strings.Contains(strings.ToLower(at[len(at)-1]), "namespace"):
		return []path{at}
	case kind != reflect.Struct:
		return nil
	}
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			found = append(found, namespaceFields(field.Type, at)...)
		case name != "" && name != "metadata" && name != "status":
			found = append(found, namespaceFields(field.Type, append(slices.Clone(at), name))...)
		}
	}
	return found
}
