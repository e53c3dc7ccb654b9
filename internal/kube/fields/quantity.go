package fields

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// SameQuantity reports whether two values are one quantity, however each is spelt.
func SameQuantity(a, b any) bool {
	var parsed [2]resource.Quantity
	for i, value := range []any{a, b} {
		encoded, err := json.Marshal(value)
		// A long exponent makes parsing slow, and no real quantity has one.
		if err != nil || value == nil || strings.ContainsAny(string(encoded), "eE") || parsed[i].UnmarshalJSON(encoded) != nil {
			return false
		}
	}
	return parsed[0].Cmp(parsed[1]) == 0
}
