package update

import (
	"reflect"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
)

// member is a list's item in a field set, which names it by its key or its value.
type member struct {
	keyed bool
	name  any
	owned fields.Map
}

type members []member

func membersOf(owned fields.Map) members {
	all := make(members, 0, len(owned))
	for name := range owned {
		if prefix, encoded, _ := strings.Cut(name, ":"); prefix == "k" || prefix == "v" {
			if decoded, err := jsonstream.Decode([]byte(encoded)); err == nil {
				all = append(all, member{prefix == "k", decoded, fields.Object(owned, name)})
			}
		}
	}
	return all
}

// find returns what is owned of an item. key is nil for an item of a set.
func (all members) find(item any) (key, owned fields.Map) {
	object, _ := item.(fields.Map)
	best := -1
	for _, m := range all {
		switch candidate, _ := m.name.(fields.Map); {
		case !m.keyed && reflect.DeepEqual(m.name, item):
			return nil, m.owned
		case m.keyed && object != nil:
			if score := matchKey(candidate, object, m.owned); score > best {
				best, key, owned = score, candidate, m.owned
			}
		}
	}
	return key, owned
}

// matchKey scores how well an item fits a key, or returns -1. The item may leave
// part of the key to a default, and then the agent does not own that part.
func matchKey(key, item, owned fields.Map) int {
	score := 0
	for field, value := range key {
		switch have, set := item[field]; {
		case set && !reflect.DeepEqual(have, value):
			return -1
		case set == (owned["f:"+field] != nil):
			score++
		}
	}
	return score
}

func findItem(list []any, key fields.Map) any {
	for _, item := range list {
		if contains(item, key) {
			return item
		}
	}
	return nil
}
