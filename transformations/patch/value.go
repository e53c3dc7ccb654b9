package patch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/cel"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// celKey makes the object that has it stand for an expression's result.
const celKey = "$cel"

// value builds JSON that shares nothing with the configuration.
type value func(*scope) (any, error)

func compileValue(env *cel.Env, path string, literal any) (value, error) {
	switch v := literal.(type) {
	case fields.Map:
		if _, computed := v[celKey]; !computed {
			return compileObject(env, path, v)
		}
		source, ok := v[celKey].(string)
		if !ok || len(v) > 1 {
			return nil, fmt.Errorf("%s: %s must be a string, and the only key", path, celKey)
		}
		compiled, err := compileExpression(env, path, source, cel.DynType)
		if err != nil {
			return nil, err
		}
		return compiled.evaluate, nil
	case []any:
		return compileList(env, path, v)
	default:
		return func(*scope) (any, error) { return literal, nil }, nil
	}
}

func compileObject(env *cel.Env, path string, literal fields.Map) (_ value, err error) {
	keys := slices.Sorted(maps.Keys(literal))
	children := make([]value, len(keys))
	for i, key := range keys {
		if children[i], err = compileValue(env, path+"."+key, literal[key]); err != nil {
			return nil, err
		}
	}
	return func(s *scope) (_ any, err error) {
		object := fields.Map{}
		for i, key := range keys {
			if object[key], err = children[i](s); err != nil {
				return nil, err
			}
		}
		return object, nil
	}, nil
}

func compileList(env *cel.Env, path string, literal []any) (_ value, err error) {
	children := make([]value, len(literal))
	for i, item := range literal {
		if children[i], err = compileValue(env, fmt.Sprintf("%s[%d]", path, i), item); err != nil {
			return nil, err
		}
	}
	return func(s *scope) (_ any, err error) {
		list := make([]any, len(children))
		for i, child := range children {
			if list[i], err = child(s); err != nil {
				return nil, err
			}
		}
		return list, nil
	}, nil
}
