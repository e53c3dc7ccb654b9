package patch

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// adapter shows JSON to CEL with each object's keys in order. In Go's random
// order, labels.map(k, k) would have the agent rewrite the copy for ever.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case fields.Map:
		return sortedMap{Mapper: types.NewStringInterfaceMap(a, v), entries: v}
	case []any:
		return types.NewDynamicList(a, v)
	default:
		return types.DefaultTypeAdapter.NativeToValue(value)
	}
}

type sortedMap struct {
	traits.Mapper
	entries fields.Map
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewStringList(adapter{}, slices.Sorted(maps.Keys(m.entries))).Iterator()
}

func (m sortedMap) IsZeroValue() bool { return len(m.entries) == 0 }

// toJSON counts what it builds: CEL charges little for many references to one
// large value.
func (s *scope) toJSON(value ref.Val) (any, error) {
	text, _ := value.(types.String)
	if s.bytes += 1 + len(text); s.bytes > maxBytes {
		return nil, errTooLarge
	}
	switch v := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Double, types.String:
		return v.Value(), nil
	case traits.Mapper:
		return s.toObject(v)
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); items.HasNext() == types.True; {
			item, err := s.toJSON(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	default:
		return nil, fmt.Errorf("JSON cannot hold a value of type %s; convert it with string() or int()", value.Type().TypeName())
	}
}

func (s *scope) toObject(m traits.Mapper) (_ any, err error) {
	object := fields.Map{}
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key, ok := keys.Next().(types.String)
		if !ok {
			return nil, errors.New("a map's keys must be strings")
		}
		s.bytes += len(key)
		if object[string(key)], err = s.toJSON(m.Get(key)); err != nil {
			return nil, err
		}
	}
	return object, nil
}
