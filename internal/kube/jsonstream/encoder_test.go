package jsonstream

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
)

func TestEncodeMatchesTheStandardLibrary(t *testing.T) {
	circle := map[string]any{}
	circle["self"] = circle
	values := []any{
		nil, true, int64(math.MinInt64), 1.5, 1e21, math.NaN(), 7, "", "é\u2028", []string{"a"}, struct{ A int }{1}, circle,
		[]any(nil), []any{}, map[string]any(nil), map[string]any{}, []any{make(chan int)},
		map[string]any{"b": []any{int64(1), nil, "x"}, "a": map[string]any{"<": false, "\"": 0.1, "é": "", "B": ""}},
	}
	for c := range 256 {
		values = append(values, "a"+string([]byte{byte(c)}))
	}
	for index, value := range values {
		want, wantErr := json.Marshal(value)
		if got, err := Encode(value); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("value %d: got %s (%v), want %s (%v)", index, got, err, want, wantErr)
		}
	}
}
