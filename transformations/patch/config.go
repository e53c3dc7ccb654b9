package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/cel-go/cel"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// config is the plugin's entry in a binding.
type config struct {
	Rules []ruleConfig `json:"rules"`
}

type target string

const (
	targetObject target = "Object"
	targetPod    target = "Pod"
)

type ruleConfig struct {
	Name       string            `json:"name"`
	Target     target            `json:"target"`
	Match      string            `json:"match"`
	JSONPatch  []operationConfig `json:"jsonPatch"`
	MergePatch fields.Map        `json:"mergePatch"`
	Refuse     string            `json:"refuse"`
}

type operationConfig struct {
	Op   string `json:"op"`
	Path string `json:"path"`
	From string `json:"from"`
	// Value is raw, to tell null from nothing.
	Value json.RawMessage `json:"value"`
}

func (c ruleConfig) compile(path string) (rule, error) {
	r := rule{name: cmp.Or(c.Name, path), target: cmp.Or(c.Target, targetObject)}
	if r.target != targetObject && r.target != targetPod {
		return rule{}, fmt.Errorf("%s.target: %q is neither Object nor Pod", path, c.Target)
	}
	given := []bool{len(c.JSONPatch) > 0, len(c.MergePatch) > 0, c.Refuse != ""}
	if len(slices.DeleteFunc(given, func(set bool) bool { return !set })) != 1 {
		return rule{}, fmt.Errorf("%s: needs exactly one of jsonPatch, mergePatch and refuse", path)
	}
	env, err := environmentFor(r.target)
	if err == nil && c.Match != "" {
		r.match, err = compileExpression(env, "match", c.Match, cel.BoolType)
	}
	if err == nil {
		r.act, err = c.compileAction(env)
	}
	if err != nil {
		return rule{}, fmt.Errorf("%s.%w", path, err)
	}
	return r, nil
}

func (c ruleConfig) compileAction(env *cel.Env) (action, error) {
	switch {
	case c.Refuse != "":
		return func(*scope, fields.Map) error { return errors.New(c.Refuse) }, nil
	case len(c.MergePatch) > 0:
		document, err := compileValue(env, "mergePatch", c.MergePatch)
		return mergePatch(document), err
	}
	var operations []operation
	for i, entry := range c.JSONPatch {
		compiled, err := entry.compile(env, fmt.Sprintf("jsonPatch[%d]", i))
		if err != nil {
			return nil, err
		}
		operations = append(operations, compiled)
	}
	return jsonPatch(operations), nil
}

var pointerSyntax = regexp.MustCompile(`^(/([^/~]|~[01])*)+$`)

func (c operationConfig) compile(env *cel.Env, path string) (operation, error) {
	takesValue := slices.Contains([]string{"add", "replace", "test"}, c.Op)
	takesFrom := c.Op == "move" || c.Op == "copy"
	switch {
	case !takesValue && !takesFrom && c.Op != "remove":
		return operation{}, fmt.Errorf("%s.op: %q is not add, remove, replace, move, copy or test", path, c.Op)
	case !pointerSyntax.MatchString(c.Path):
		return operation{}, fmt.Errorf("%s.path: %q is not a JSON pointer such as /spec/replicas", path, c.Path)
	case takesFrom && !pointerSyntax.MatchString(c.From), !takesFrom && c.From != "":
		return operation{}, fmt.Errorf("%s.from: move and copy need a JSON pointer, and the others take none", path)
	case takesValue != (len(c.Value) > 0):
		return operation{}, fmt.Errorf("%s.value: add, replace and test need one, and the others take none", path)
	}
	var literal any
	if takesValue {
		if err := utiljson.Unmarshal(c.Value, &literal); err != nil {
			return operation{}, fmt.Errorf("%s.value: %w", path, err)
		}
	}
	compiled, err := compileValue(env, path+".value", literal)
	return operation{op: c.Op, path: c.Path, from: c.From, value: compiled}, err
}
