package explain

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/preview"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// shortestSought is the length below which a value would match ordinary words.
const shortestSought = 4

// mask hides tokens, and a Secret's values also where an annotation or a message
// repeats them.
type mask struct {
	secret bool
	// versions are the values that each key has had, so that a change shows.
	versions map[string][]string
	values   map[string]bool
}

func newMask(resource schema.GroupResource, original *unstructured.Unstructured) *mask {
	m := &mask{secret: resource == kinds.Secrets, versions: map[string][]string{}, values: map[string]bool{}}
	if original != nil {
		m.hideData(original.DeepCopy().Object)
	}
	return m
}

// hideData replaces a Secret's values, and remembers them.
func (m *mask) hideData(obj fields.Map) {
	if !m.secret {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		data := fields.Object(obj, field)
		for key := range data {
			value := fmt.Sprint(data[key])
			m.values[value] = true
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
				m.values[strings.TrimSpace(string(decoded))] = true
			}
			if !slices.Contains(m.versions[key], value) {
				m.versions[key] = append(m.versions[key], value)
			}
			data[key] = preview.Hidden
			if version := slices.Index(m.versions[key], value); version > 0 {
				data[key] = fmt.Sprintf("(hidden, value %d)", version+1)
			}
		}
	}
}

func (m *mask) text(text string) string {
	// The longest first, as one value may be part of another.
	for _, value := range slices.SortedFunc(maps.Keys(m.values), func(a, b string) int { return len(b) - len(a) }) {
		if len(value) >= shortestSought {
			text = strings.ReplaceAll(text, value, preview.Hidden)
		}
	}
	return preview.HideTokensIn(text)
}

// yaml prints obj, which it does not change.
func (m *mask) yaml(obj *unstructured.Unstructured) string {
	// Not DeepCopy, since a plugin may have stored any Go value.
	var shown unstructured.Unstructured
	encoded, err := obj.MarshalJSON()
	if err == nil {
		err = shown.UnmarshalJSON(encoded)
	}
	if err != nil {
		return "(not an object)\n"
	}
	m.hideData(shown.Object)
	if m.secret {
		// Deployment tools keep whole manifests there, with past values too.
		preview.EditStrings(fields.Get(shown.Object, "metadata", "annotations"), func(text string) string {
			if strings.Contains(text, `"data"`) || strings.Contains(text, `"stringData"`) {
				return preview.Hidden
			}
			return text
		})
	}
	preview.EditStrings(shown.Object, m.text)
	encoded, _ = preview.YAML(shown.Object) // what was decoded from JSON cannot fail
	return string(encoded)
}
