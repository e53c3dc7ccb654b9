package health

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/expressions"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

const variable = "object"

var celEnvironment = expressions.Environment(cel.Variable(variable, cel.DynType))

// Rules are a binding's own rules for health. nil has none.
type Rules map[schema.GroupResource]*rule

type rule struct {
	program cel.Program
	// secret is set if an error must not be shown, as it may quote the object.
	secret bool
}

// Compile checks the rules of a binding that syncs resources.
func Compile(given []v1alpha1.HealthRule, resources []schema.GroupResource) (Rules, error) {
	rules := Rules{}
	for i, entry := range given {
		resource := schema.ParseGroupResource(entry.Resource)
		if !slices.Contains(resources, resource) {
			return nil, fmt.Errorf("spec.order.health[%d].resource: %q is not among spec.resources", i, entry.Resource)
		}
		program, err := compile(entry.Expression)
		if err != nil {
			return nil, fmt.Errorf("spec.order.health[%d].expression: %w", i, err)
		}
		rules[resource] = &rule{program, resource == kinds.Secrets}
	}
	return rules, nil
}

func compile(expression string) (cel.Program, error) {
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	return expressions.Compile(env, expression, cel.BoolType)
}

func (r *rule) judge(obj *unstructured.Unstructured) order.State {
	const unmet = "does not meet the binding's health rule"
	result, _, err := r.program.Eval(map[string]any{variable: obj.Object})
	switch {
	case err != nil && r.secret:
		return because("%s, which fails; the cause is not shown for a Secret", unmet)
	case err != nil:
		return because("%s: %v", unmet, err)
	}
	switch healthy, ok := result.Value().(bool); {
	case !ok:
		return because("%s: it gives %s, not bool", unmet, result.Type().TypeName())
	case !healthy:
		return because(unmet)
	}
	return order.State{}
}
