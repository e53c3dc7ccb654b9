// Package variables expands ${name} in the strings of originals that opt in.
package variables

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// Plugin returns the plugin, which is on by default.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "variables", Default: true, New: func(settings transformations.Settings) (transformations.Transformer, error) {
		return transformations.TransformerFunc(transform), settings.Decode(&struct{}{})
	}}
}

func transform(obj *transformations.Object) error {
	// A Pod inherits the annotation from a template that is already expanded.
	if obj.Maker != nil || obj.Variables == nil {
		return nil
	}
	switch choice := marks.Annotation(obj.Unstructured, marks.Variables); choice {
	case "true":
	case "", "false":
		return nil
	default:
		return fmt.Errorf("%s is %q; it must be true or false", marks.Variables, choice)
	}
	values, err := obj.Variables()
	if err != nil {
		return err
	}
	e := &expander{values: values, secret: obj.Resource == kinds.Secrets}
	_, err = e.walk(obj.Object, "")
	return err
}

// walk expands the strings in value. Keys go in order, so that an object with two
// mistakes always reports the same one.
func (e *expander) walk(value any, path string) (_ any, err error) {
	switch v := value.(type) {
	case fields.Map:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key], err = e.walk(v[key], child(path, key)); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range v {
			if v[i], err = e.walk(v[i], fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return nil, err
			}
		}
	case string:
		if value, err = e.field(v, path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return value, nil
}

func child(path, key string) string {
	switch {
	case key == "" || strings.ContainsAny(key, "./"):
		return path + "[" + key + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

var identifying = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

func (e *expander) field(text, path string) (string, error) {
	switch {
	// A Secret's type was vetted before the plugins ran.
	case slices.Contains(identifying, path), e.secret && path == "type":
		return text, nil
	case e.secret && (strings.HasPrefix(path, "data.") || strings.HasPrefix(path, "data[")):
		return e.expandEncoded(text)
	default:
		return e.expand(text)
	}
}

func (e *expander) expandEncoded(encoded string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", errors.New("is not base64")
	}
	// In a keystore or the like, "${" is chance.
	if !utf8.Valid(decoded) {
		return encoded, nil
	}
	text, err := e.expand(string(decoded))
	return base64.StdEncoding.EncodeToString([]byte(text)), err
}
