package apiserver

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file has the merge patch and the JSON patch. Both duplicate only the maps that they change.

func (s *Server) mergePatch(w write, patch fields.Map) (result, error) {
	return s.modify(w, func(old fields.Map) (fields.Map, error) { return Merge(old, patch), nil })
}

// Merge returns the outcome of a merge patch.
func Merge(content, patch fields.Map) fields.Map {
	merged := make(fields.Map, len(content)+len(patch))
	maps.Copy(merged, content)
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, name)
		case fields.Map:
			merged[name] = Merge(fields.Object(content, name), value)
		default:
			merged[name] = value
		}
	}
	return merged
}

// jsonPatch adds, replaces and removes the members of objects. It does not reach into lists.
func (s *Server) jsonPatch(w write, operations []any) (result, error) {
	return s.modify(w, func(content fields.Map) (_ fields.Map, err error) {
		for _, item := range operations {
			operation, _ := item.(fields.Map)
			path := strings.Split(fields.String(operation, "path"), "/")[1:]
			if content, err = operate(content, path, operation); err != nil {
				return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", err.Error(), 0, false)
			}
		}
		return content, nil
	})
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

func operate(content fields.Map, path []string, operation fields.Map) (_ fields.Map, err error) {
	if content == nil || len(path) == 0 {
		return nil, fmt.Errorf("%s is in no object", operation["path"])
	}
	name, changed := unescape.Replace(path[0]), maps.Clone(content)
	switch _, exists := content[name]; {
	case len(path) > 1:
		changed[name], err = operate(fields.Object(content, name), path[1:], operation)
	case operation["op"] == "add", operation["op"] == "replace" && exists:
		changed[name] = operation["value"]
	case operation["op"] == "remove" && exists:
		delete(changed, name)
	default:
		err = fmt.Errorf("cannot %s %s", operation["op"], operation["path"])
	}
	return changed, err
}
