package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFloodStopsAtTheBudget(t *testing.T) {
	long(t)
	t.Parallel()
	const flood, budget = 40, 16 << 20
	metrics, value := reserveAddress(t), strings.Repeat("x", 900<<10)
	tn := newTenant(t, setup{agentArgs: []string{"--metrics-bind-address", metrics}})
	tn.configure("budget: {bytes: 16Mi}")
	client := tn.w.Client.CoreV1().ConfigMaps(tn.w.namespace)
	many(t, flood, func(name string) error {
		_, err := client.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"test": "many"}}, Data: map[string]string{"value": value},
		}, metav1.CreateOptions{})
		return err
	})
	for range 2 {
		tn.awaitBinding(reason("Ready", "OverBudget"), says("Ready", "16Mi, mostly taken by configmaps"))
		if used := metric(t, metrics, `wsync_budget_used{binding="`+tn.name+`",unit="bytes"}`); used > 1.1*budget {
			t.Errorf("it caches %.0f bytes", used)
		}
		tn.whileDown(func() {})
		tn.awaitFirstReport()
	}
	tn.configure("budget: null")
	tn.c.awaitCount(configMaps, "test=many", flood)
	tn.awaitReady()
}
