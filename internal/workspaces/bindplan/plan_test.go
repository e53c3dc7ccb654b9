package bindplan

import (
	"slices"
	"testing"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func TestBindingAgainAddsTheLaterDefaults(t *testing.T) {
	later := kinds.LaterDefaults()
	first := slices.DeleteFunc(kinds.Defaults(), func(name string) bool { return slices.Contains(later, name) })
	widgets := []string{"widgets.example.com"}
	for name, c := range map[string]struct {
		listed, added, want []string
		labels              map[string]string
	}{
		"no list":                  {want: kinds.Defaults()},
		"the first release's list": {listed: first, want: kinds.Defaults()},
		"with a custom kind":       {listed: slices.Concat(first, widgets), want: slices.Concat(first, widgets, later)},
		"asking for one of them":   {listed: first, added: later[:1], want: kinds.Defaults()},
		"a narrowed list":          {listed: first[1:], want: first[1:]},
		"one of them chosen":       {listed: slices.Concat(first, later[:1]), want: slices.Concat(first, later[:1])},
		"the chart's list":         {listed: first, labels: map[string]string{chart.InstalledBy: "helm"}, want: first},
	} {
		existing := &v1alpha1.WorkspaceBinding{Spec: v1alpha1.WorkspaceBindingSpec{SyncTarget: "east", Resources: c.listed}}
		existing.Name, existing.Labels = "a", c.labels
		plan, err := New(Request{Name: "a", Resources: c.added}, existing)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := plan.Binding.Spec.Resources; !slices.Equal(got, c.want) {
			t.Errorf("%s: the resources are %q, want %q", name, got, c.want)
		}
	}
}
