package patch

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/expressions"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/transformations"
)

// objectCost is what Kubernetes allows all expressions of one admission policy.
const objectCost = 10_000_000

// The variables of an expression.
const (
	varObject    = "object"
	varPod       = "pod"
	varMaker     = "maker"
	varBinding   = "binding"
	varNamespace = "workspaceNamespace"
	varResource  = "resource"
)

var objectEnvironment = expressions.Environment(
	cel.Variable(varObject, cel.DynType), cel.Variable(varMaker, cel.DynType),
	cel.Variable(varBinding, cel.StringType), cel.Variable(varNamespace, cel.StringType), cel.Variable(varResource, cel.StringType),
)

func environmentFor(t target) (*cel.Env, error) {
	env, err := objectEnvironment()
	if err != nil || t != targetPod {
		return env, err
	}
	return env.Extend(cel.Variable(varPod, cel.DynType))
}

// scope is what the expressions see of one object, and what they have spent on it.
type scope struct {
	binding string
	obj     *transformations.Object
	// subject is what the current rule works on.
	subject fields.Map
	cost    uint64
	bytes   int
}

// variables are made anew for each expression, as patches come between them.
func (s *scope) variables() map[string]any {
	var maker any
	if m := s.obj.Maker; m != nil {
		maker = fields.Map{"group": m.Kind.Group, "kind": m.Kind.Kind, "name": m.Name}
	}
	show := adapter{}.NativeToValue
	return map[string]any{
		varObject: show(s.obj.Object), varPod: show(s.subject), varMaker: show(maker),
		varBinding: s.binding, varNamespace: s.obj.WorkspaceNamespace, varResource: s.obj.Resource.String(),
	}
}

// failure words a library's error, which may quote the object.
func (s *scope) failure(path string, err error) error {
	if s.obj.Resource == kinds.Secrets {
		err = errors.New("failed; the cause is not shown for a Secret")
	}
	return fmt.Errorf("%s: %w", path, err)
}

type expression struct {
	// path is where its rule has it.
	path    string
	program cel.Program
}

func compileExpression(env *cel.Env, path, source string, want *cel.Type) (*expression, error) {
	program, err := expressions.Compile(env, source, want)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &expression{path: path, program: program}, nil
}

// evaluate returns the result as JSON.
func (e *expression) evaluate(s *scope) (any, error) {
	result, details, err := e.program.Eval(s.variables())
	if err != nil {
		return nil, s.failure(e.path, err)
	}
	if cost := details.ActualCost(); cost != nil {
		s.cost += *cost
	}
	if s.cost > objectCost {
		return nil, fmt.Errorf("%s: the rules together exceed the cost limit for one object", e.path)
	}
	converted, err := s.toJSON(result)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.path, err)
	}
	return converted, nil
}
