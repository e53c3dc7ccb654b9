package preview

import (
	"strings"
	"testing"
)

func TestNamespacesAndNodesAmongTheInputsCount(t *testing.T) {
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p},
  spec: {ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: front}}}]}]}}`
	const warning = `it would get a Warning: an ingress rule selects the namespace "front"`
	if got := run(t, binding, policy); !strings.Contains(got, "name: team-front-") || !strings.Contains(got, warning) {
		t.Errorf("without the namespace, got:\n%s", got)
	}
	if got := run(t, binding, policy, "{apiVersion: v1, kind: Namespace, metadata: {name: front}}"); strings.Contains(got, warning) {
		t.Errorf("with the namespace, got:\n%s", got)
	}
	got := run(t, binding, "{apiVersion: v1, kind: Endpoints, metadata: {name: e}, subsets: [{addresses: [{ip: 192.0.2.1}, {ip: 192.0.2.2}]}]}",
		"{apiVersion: v1, kind: Node, metadata: {name: node}, status: {addresses: [{type: ExternalIP, address: 192.0.2.2}]}}")
	if !strings.Contains(got, "ip: 192.0.2.1") || strings.Contains(got, "ip: 192.0.2.2") {
		t.Errorf("with a node, got:\n%s", got)
	}
}
