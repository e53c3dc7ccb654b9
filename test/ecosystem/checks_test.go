//go:build node

package ecosystem

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/node"
	"github.com/wsync-dev/wsync/test/testbed/node/suite"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

// whileAgentIsDown stops the webhook too, and does not wait for either to be back. The test must not be parallel.
func whileAgentIsDown(t *testing.T, do func()) {
	t.Helper()
	system := suite.Cluster(t, node.AgentNamespace)
	for _, name := range []string{node.Release, node.Webhook} {
		replicas := expect.Field(system.Get(resource.Deployments, name), ".spec.replicas")
		system.Kubectl("scale", "deployment", name, "--replicas=0")
		defer system.Kubectl("scale", "deployment", name, "--replicas="+replicas)
	}
	system.AwaitCount(resource.Pods, node.AgentPods, 0)
	do()
}

func names(s side.Side, r resource.Resource, selector string) (names []string) {
	s.T.Helper()
	for _, obj := range s.List(r, selector) {
		names = append(names, obj.GetName())
	}
	slices.Sort(names)
	return names
}

// awaitMirrors waits until so many objects match a selector in the cluster, and the workspace has a
// mirror of each, and no other. It returns their names.
func awaitMirrors(tn *suite.Tenant, r resource.Resource, selector string, count int, expectations ...expect.Expectation) (sources []string) {
	tn.W.T.Helper()
	tn.W.Eventually(func(context.Context) error {
		sources = names(tn.C, r, selector)
		if mirrors := names(tn.W, r, selector+",wsync.dev/mirror"); len(sources) != count || !slices.Equal(sources, mirrors) {
			return fmt.Errorf("want %d %s with %s on each side; the cluster has %q, and the workspace %q", count, r.Resource, selector, sources, mirrors)
		}
		return nil
	})
	for _, name := range sources {
		tn.W.Await(r, name, expectations...)
	}
	return sources
}

// writes returns what the audit log has on a resource in the side's namespace.
func writes(s side.Side, r resource.Resource, tests ...func(audit.Event) bool) audit.Events {
	s.T.Helper()
	events, err := s.Audit.All()
	side.Check(s.T, err)
	return events.Where(func(e audit.Event) bool { return e.Resource == r.Resource && e.Namespace == s.Namespace }).Where(tests...)
}

// expectOnceEach expects one event for each of the names, and no other.
func expectOnceEach(t *testing.T, events audit.Events, names ...string) {
	t.Helper()
	var got []string
	for _, event := range events {
		got = append(got, event.Name)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Fatalf("want one write for each of %q, but got:\n%s", names, events)
	}
}

// by tests for a request by one of the side's ServiceAccounts.
func by(s side.Side, account string) func(audit.Event) bool {
	return func(e audit.Event) bool { return e.User == "system:serviceaccount:"+s.Namespace+":"+account }
}

// grant gives one of the side's ServiceAccounts the rights of a rule.
func grant(s side.Side, account, rule string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s}
rules: [{%[2]s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s}]
`, account, rule))
}

const createConfigMaps = `apiGroups: [""], resources: [configmaps], verbs: [create]`
