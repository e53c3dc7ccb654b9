package manifests

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	corev1 "k8s.io/api/core/v1"
)

const (
	clean     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: é/\n"
	cleanJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"key": "\u00e9\/"}}`
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFormsOfOneObject(t *testing.T) {
	want := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"key": "é/"}}
	for name, test := range map[string]struct {
		text  string
		count int
	}{
		"clean":           {clean, 1},
		"CRLF":            {strings.ReplaceAll(clean, "\n", "\r\n"), 1},
		"BOMs":            {"\ufeff" + clean + "\ufeff---\n" + clean, 2},
		"UTF-16LE":        {inUTF16(binary.LittleEndian, clean), 1},
		"UTF-16BE JSON":   {inUTF16(binary.BigEndian, cleanJSON), 1},
		"empty documents": {"---\n# none\n---\n" + clean + "--- # more\n" + clean + "...\n---\n", 2},
		"nothing":         {"# none\n", 0},
		"JSON stream":     {cleanJSON + cleanJSON + "\n" + cleanJSON, 3},
		"JSON, then YAML": {strings.Replace(cleanJSON, `\/`, "/", 1) + "\n---\n" + clean, 2},
		"List":            {`{"kind": "List", "items": [` + cleanJSON + "," + cleanJSON + "]}", 2},
		"empty List":      {"kind: List\nitems:\n", 0},
		"typed List":      {"{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}, data: {key: é/}}]}", 1},
		"merge key":       {strings.Replace(clean, "data:\n  key", "data:\n  <<: {key: old}\n  key", 1), 1},
	} {
		documents, err := Parse("f", []byte(test.text))
		if err != nil || len(documents) != test.count {
			t.Errorf("%s: %d objects, want %d: %v", name, len(documents), test.count, err)
		}
		for _, d := range documents {
			if !reflect.DeepEqual(d.Object, want) {
				t.Errorf("%s: read as %v", name, d.Object)
			}
		}
	}
}

func TestMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		clean + clean:                                     `f:7: "apiVersion" was already set on line 1; is a --- missing`,
		clean + "\tother: x\n":                            "f:7: the line is indented with a tab",
		clean + "\u00a0\u00a0other: x\n":                  "f:7: the line is indented with U+00A0",
		"```yaml\n" + clean:                               "f:1: the line is a Markdown fence",
		strings.Replace(clean, ": ", ":\u00a0", 1):        "f:1: the line has a non-breaking",
		strings.Replace(clean, "Map", "Map.", 1):          `f:2: "ConfigMap." is not the name of a kind`,
		"// why\n" + cleanJSON:                            "f:1: not valid JSON: it allows no comments",
		clean + " other: x\n":                             "f:7: not valid YAML",
		clean + "  other: a: b\n":                         "f:7: not valid YAML",
		clean + "  other: *.example.com\n":                "f:7: ",
		clean + "  other: *nothing\n":                     "f:7: a value starts with *",
		clean + "  other: {{ .Values.x }}\n":              "f:7: a key is not text",
		clean + "  other: caf\xe9\n":                      "f:7: the text is neither UTF-8",
		clean + "\x1b[0m":                                 "f:7: the control character U+001B",
		clean + "---\nkind: Pod\n":                        "f:8: not a Kubernetes object: apiVersion is not set",
		clean + "---\n- a\n":                              "f:8: not a Kubernetes object",
		cleanJSON + "\n{\n\"kind\" 1}":                    "f:3: not valid JSON",
		"{\"kind\": \"Pod\",\n// why\n\"a\": 1}":          "f:2: not valid JSON",
		"{\"kind\": \"Pod\",\n\"kind\": \"Job\"}":         `f:2: "kind" was already set`,
		"kind: List\nitems:\n- apiVersion: v1\n":          "f:3: not a Kubernetes object: kind is not set",
		strings.Replace(clean, "name: a", "name: yes", 1): "f:4: metadata.name: must be text, but reads as a bool; quote it",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestDecodeFindsTheValue(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: a\n  - name: b\n    "
	for field, want := range map[string]string{
		"resources: {limits: {cpu: lots}}": "f:7: spec.containers[1].resources.limits.cpu: quantities must match",
		`ports: [{containerPort: "80"}]`:   "f:7: spec.containers[1].ports[0].containerPort: must be a whole number",
		"args: {a: b}":                     "f:7: spec.containers[1].args: must be a list",
		"imag: x":                          `f:7: unknown field "spec.containers[1].imag"`,
	} {
		documents, err := Parse("f", []byte(pod+field))
		if err != nil {
			t.Fatal(err)
		}
		unknown, err := documents[0].Decode(&corev1.Pod{})
		if len(unknown) > 0 {
			err = unknown[0]
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", field, err, want)
		}
	}
}

func TestDirectory(t *testing.T) {
	dir := t.TempDir()
	if _, err := Read(nil, dir); err == nil {
		t.Error("an empty directory was accepted")
	}
	for name, content := range map[string]string{"a.yaml": clean, "b.yml": clean, "c.json": cleanJSON, "README.md": "- text"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if documents, err := Read(strings.NewReader(clean), dir, Stdin); err != nil || len(documents) != 4 {
		t.Errorf("%d objects, want 4: %v", len(documents), err)
	}
}
