package preview

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube/fields"
)

func objectsIn(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	t.Helper()
	documents, err := manifests.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range documents {
		objects = append(objects, d.Unstructured)
	}
	return objects
}

func printed(t *testing.T, objects []*unstructured.Unstructured, format string) string {
	t.Helper()
	var out bytes.Buffer
	if err := Print(&out, objects, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDeepObjectsArePrintedWholeAndNoLarger(t *testing.T) {
	text := deepObject(9000) + "\n---\n" + pod
	objects := objectsIn(t, text)
	for _, format := range []string{"yaml", "json"} {
		out := printed(t, objects, format)
		if len(out) > 2*len(text) || !reflect.DeepEqual(objectsIn(t, out), objects) {
			t.Errorf("%s: %d bytes became %d, or other objects", format, len(text), len(out))
		}
	}
}

func TestListIsIndentedAsAWhole(t *testing.T) {
	for count := range 3 {
		objects := objectsIn(t, strings.Repeat(pod+"\n---\n", count))
		want, err := json.MarshalIndent(fields.Map{"apiVersion": "v1", "kind": "List", "items": append([]*unstructured.Unstructured{}, objects...)}, "", "  ")
		if got := printed(t, objects, "json"); err != nil || got != string(want)+"\n" {
			t.Errorf("got\n%s\nwant\n%s\n%v", got, want, err)
		}
	}
}
