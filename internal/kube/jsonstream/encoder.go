package jsonstream

import (
	"encoding/json"
	"slices"
	"strconv"
)

// Encode gives the same bytes as encoding/json's Marshal, on which stored digests
// depend. It needs no reflection for the usual values of unstructured objects.
func Encode(value any) ([]byte, error) { return appendValue(make([]byte, 0, 512), value, 0) }

func appendValue(out []byte, value any, depth int) ([]byte, error) {
	switch v := value.(type) {
	case bool:
		return strconv.AppendBool(out, v), nil
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case string:
		return appendText(out, v), nil
	case []any:
		if v != nil && depth < maxDepth {
			return appendList(out, v, depth+1)
		}
	case map[string]any:
		if v != nil && depth < maxDepth {
			return appendObject(out, v, depth+1)
		}
	}
	encoded, err := json.Marshal(value) // it also notices a value that contains itself
	return append(out, encoded...), err
}

func appendList(out []byte, list []any, depth int) (_ []byte, err error) {
	out = append(out, '[')
	for index, item := range list {
		if index > 0 {
			out = append(out, ',')
		}
		if out, err = appendValue(out, item, depth); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendObject(out []byte, object map[string]any, depth int) (_ []byte, err error) {
	keys := make([]string, 0, 16)
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	out = append(out, '{')
	for index, key := range keys {
		if index > 0 {
			out = append(out, ',')
		}
		if out, err = appendValue(append(appendText(out, key), ':'), object[key], depth); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendText(out []byte, text string) []byte {
	for index := range len(text) {
		if c := text[index]; !plain[c] || c == '<' || c == '>' || c == '&' {
			encoded, _ := json.Marshal(text) // no string fails
			return append(out, encoded...)
		}
	}
	return append(append(append(slices.Grow(out, len(text)+2), '"'), text...), '"')
}
