package namespaces

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// path leads to fields. It passes through lists, and * stands for every key of a map.
type path []string

// step is a key, or one in brackets, which may have dots. Empty brackets mark a list, and may be left out.
var step = regexp.MustCompile(`^(?:\.([A-Za-z0-9_-]+|\*)|\[([^\[\]]*)\])`)

func parsePath(text string) (p path, err error) {
	for rest := "." + text; rest != ""; {
		match := step.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%q is not a path such as spec.backendRefs.namespace or metadata.annotations[example.com/key]", text)
		}
		if key := match[1] + strings.Trim(match[2], `'"`); key != "" && match[2] != "*" {
			p = append(p, key)
		}
		rest = rest[len(match[0]):]
	}
	if p[len(p)-1] == "*" {
		return nil, fmt.Errorf("%q must end in the name of a field", text)
	}
	return p, nil
}

func (p path) String() string { return strings.Join(p, ".") }

// edit replaces each value that the path leads to, and each item if that is a list.
func (p path) edit(obj fields.Map, change func(value any) any) {
	key := p[len(p)-1]
	for _, parent := range fields.All(obj, p[:len(p)-1]...) {
		list, isList := parent[key].([]any)
		for i, item := range list {
			list[i] = change(item)
		}
		if !isList && parent[key] != nil {
			parent[key] = change(parent[key])
		}
	}
}

// values returns what edit would replace.
func (p path) values(obj fields.Map) (values []any) {
	key := p[len(p)-1]
	for _, parent := range fields.All(obj, p[:len(p)-1]...) {
		if list, isList := parent[key].([]any); isList {
			values = append(values, list...)
		} else if parent[key] != nil {
			values = append(values, parent[key])
		}
	}
	return values
}
