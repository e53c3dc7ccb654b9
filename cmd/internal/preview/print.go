package preview

import (
	"bufio"
	"encoding/json"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// maxIndented is the depth past which an object is printed on one line, as its
// indentation would grow with the square of its size.
const maxIndented = 100

// Print writes YAML documents, or for the format "json" one List. It encodes one copy at a time.
func Print(w io.Writer, copies []*unstructured.Unstructured, format string) error {
	encode, opening, separator, closing := YAML, "", "---\n", ""
	if format == "json" {
		encode, opening, separator, closing = asListItem, "{\n  \"apiVersion\": \"v1\",\n  \"items\": [", ",", "],\n  \"kind\": \"List\"\n}\n"
		if len(copies) > 0 {
			closing = "\n  " + closing
		}
	}
	out := bufio.NewWriter(w) // Flush returns its first error
	_, _ = out.WriteString(opening)
	for i, obj := range copies {
		encoded, err := encode(obj.Object)
		if err != nil {
			return err
		}
		if i > 0 {
			_, _ = out.WriteString(separator)
		}
		_, _ = out.Write(encoded)
	}
	_, _ = out.WriteString(closing)
	return out.Flush()
}

// YAML encodes an object, and escapes control characters. A very deep one becomes a line of JSON, which is YAML too.
func YAML(obj fields.Map) ([]byte, error) {
	if depth(obj) <= maxIndented {
		return yaml.Marshal(obj)
	}
	encoded, err := json.Marshal(obj)
	return append(encoded, '\n'), err
}

func asListItem(obj fields.Map) (encoded []byte, err error) {
	const margin = "    "
	if depth(obj) <= maxIndented {
		encoded, err = json.MarshalIndent(obj, margin, "  ")
	} else {
		encoded, err = json.Marshal(obj)
	}
	return append([]byte("\n"+margin), encoded...), err
}

func depth(value any) (deepest int) {
	switch value := value.(type) {
	case fields.Map:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	case []any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	default:
		return 0
	}
	return deepest + 1
}
