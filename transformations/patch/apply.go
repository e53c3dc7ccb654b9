package patch

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// maxBytes is the most that an API server accepts in a request.
const maxBytes = 3 << 20

var errTooLarge = fmt.Errorf("the result is larger than %d bytes", maxBytes)

type operation struct {
	op, path, from string
	value          value
}

func mergePatch(document value) action {
	return func(s *scope, subject fields.Map) error {
		changes, err := document(s)
		if err != nil {
			return err
		}
		if _, ok := changes.(fields.Map); !ok {
			return errors.New("mergePatch: the result is not an object")
		}
		if err := rewrite(subject, changes, jsonpatch.MergePatch); err != nil {
			return s.failure("mergePatch", err)
		}
		return nil
	}
}

func jsonPatch(operations []operation) action {
	return func(s *scope, subject fields.Map) error {
		for i, o := range operations {
			operand, err := o.value(s)
			if err != nil {
				return err
			}
			if err := rewrite(subject, o.steps(subject, operand), applyJSONPatch); err != nil {
				return s.failure(fmt.Sprintf("jsonPatch[%d]", i), err)
			}
		}
		return nil
	}
}

// steps spells out o. Appending an object that the list already has moves it to
// the end, because the webhook gives a Pod a second pass after its template's.
func (o operation) steps(subject fields.Map, operand any) []fields.Map {
	step := fields.Map{"op": o.op, "path": o.path, "from": o.from, "value": operand}
	list, appends := strings.CutSuffix(o.path, "/-")
	if _, isObject := operand.(fields.Map); isObject && appends && o.op == "add" {
		if i := slices.IndexFunc(listAt(subject, list), func(item any) bool { return reflect.DeepEqual(item, operand) }); i >= 0 {
			return []fields.Map{{"op": "remove", "path": fmt.Sprintf("%s/%d", list, i)}, step}
		}
	}
	return []fields.Map{step}
}

func applyJSONPatch(document, encoded []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	return operations.ApplyWithOptions(document, &jsonpatch.ApplyOptions{
		SupportNegativeIndices: true, EnsurePathExistsOnAdd: true, AllowMissingPathOnRemove: true,
	})
}

// rewrite keeps subject's identity, as it may be a template within the object.
func rewrite(subject fields.Map, changes any, apply func(document, changes []byte) ([]byte, error)) error {
	document, err := json.Marshal(subject)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	if document, err = apply(document, encoded); err != nil {
		return err
	}
	if len(document) > maxBytes {
		return errTooLarge
	}
	var result fields.Map
	if err := json.Unmarshal(document, &result); err != nil {
		return err
	}
	clear(subject)
	maps.Copy(subject, result)
	return nil
}
