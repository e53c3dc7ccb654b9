// Package expressions compiles the CEL that bindings hold, with the libraries and the
// cost limit that Kubernetes has for its admission policies.
package expressions

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

const costLimit = 1_000_000

// Environment returns an environment that is built on first use, which most agents
// never reach.
func Environment(variables ...cel.EnvOption) func() (*cel.Env, error) {
	return sync.OnceValues(func() (*cel.Env, error) {
		return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(variables...)
	})
}

// Compile refuses an expression that is malformed, or known to give another type.
func Compile(env *cel.Env, source string, want *cel.Type) (cel.Program, error) {
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at %d:%d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if got := ast.OutputType(); !got.IsExactType(cel.DynType) && !want.IsAssignableType(got) {
		return nil, fmt.Errorf("gives %s, not %s", got, want)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}
