package patch

import (
	"strconv"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// listAt returns the list at a JSON pointer, or nil.
func listAt(subject fields.Map, pointer string) []any {
	var current any = subject
	for _, token := range strings.Split(pointer, "/")[1:] {
		switch parent := current.(type) {
		case fields.Map:
			current = parent[unescape.Replace(token)]
		case []any:
			i, err := strconv.Atoi(token)
			if i < 0 {
				i += len(parent)
			}
			if err != nil || i < 0 || i >= len(parent) {
				return nil
			}
			current = parent[i]
		default:
			return nil
		}
	}
	list, _ := current.([]any)
	return list
}
