package manifests

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Decode fills the struct that into points to. A value that does not fit is an
// error; the fields that the struct lacks are returned, each with its place.
func (d Document) Decode(into any) (unknown []error, err error) {
	strict, err := decode(d.Object, into)
	if err != nil {
		fails := func(part any) error {
			_, err := decode(part, reflect.New(reflect.TypeOf(into).Elem()).Interface())
			return err
		}
		path, err := culprit(d.Object, fails)
		return nil, d.Errorf(path, "%s: %s", strings.TrimPrefix(path, "."), Reword(err))
	}
	for _, problem := range strict {
		var field strictjson.FieldError
		if errors.As(problem, &field) {
			unknown = append(unknown, d.Errorf(field.FieldPath(), "%w", problem))
		}
	}
	return unknown, nil
}

func decode(content, into any) (strict []error, err error) {
	encoded, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	return strictjson.UnmarshalStrict(encoded, into)
}

// culprit finds the value that fails by trying each part alone. The decoder's own
// errors have no list indexes, and for a quantity no path at all.
func culprit(content any, fails func(any) error) (path string, err error) {
	switch content := content.(type) {
	case fields.Map:
		for _, key := range slices.Sorted(maps.Keys(content)) {
			alone := func(part any) error { return fails(fields.Map{key: part}) }
			if alone(content[key]) != nil && fails(fields.Map{}) == nil {
				path, err = culprit(content[key], alone)
				return "." + key + path, err
			}
		}
	case []any:
		for i, item := range content {
			alone := func(part any) error { return fails([]any{part}) }
			if alone(item) != nil && fails([]any{}) == nil {
				path, err = culprit(item, alone)
				return fmt.Sprintf("[%d]%s", i, path), err
			}
		}
	}
	return "", fails(content)
}

// Reword leaves Go's types out of a decoder's error.
func Reword(err error) string {
	var mismatch *json.UnmarshalTypeError
	if !errors.As(err, &mismatch) {
		return err.Error()
	}
	switch kind := mismatch.Type.Kind(); {
	case kind == reflect.String && (mismatch.Value == "bool" || mismatch.Value == "number"):
		return "must be text, but reads as a " + mismatch.Value + "; quote it"
	case kind == reflect.String:
		return "must be text"
	case kind == reflect.Bool:
		return "must be true or false, without quotes"
	case kind == reflect.Slice && mismatch.Type.Elem().Kind() == reflect.Uint8:
		return "must be base64 text"
	case kind == reflect.Slice:
		return "must be a list"
	case kind == reflect.Map, kind == reflect.Struct:
		return "must be a map of fields"
	}
	return "must be a whole number in range, without quotes"
}
