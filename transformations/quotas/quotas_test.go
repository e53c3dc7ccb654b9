package quotas

import (
	"testing"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

func TestCounts(t *testing.T) {
	const quotas, kept = "resourcequotas", "pods: '1', count/jobs.batch: '2', services.nodeports: '0', requests.storage: 1Gi"
	plugintest.Run(t, plugintest.With(Plugin(), transformations.Settings{}, "apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy"), []plugintest.Case{
		{Name: "the agent's", Resource: quotas, In: "spec: {hard: {" + kept + ", secrets: '1', count/configmaps: '1'}}", Want: "spec: {hard: {" + kept + "}}"},
		{Name: "a template's", Resource: quotas, In: "spec: {hard: {count/ciliumnetworkpolicies.cilium.io: '0'}}", Want: "spec: {}"},
		{Name: "a later template's", Resource: quotas, In: "spec: {hard: {count/networkpolicies.networking.k8s.io: '0'}}", Want: "spec: {}"},
		{Name: "another kind", Resource: "widgets.example.com", In: "spec: {hard: {secrets: '1'}}"},
	})
	plugintest.Refuses(t, Plugin(), map[string]string{"enabled: false": `unknown field "enabled"`})
}
