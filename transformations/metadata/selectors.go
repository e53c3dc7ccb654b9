package metadata

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/transformations"
)

// selection is one requirement of a selector, and the template that meets it.
type selection struct {
	requirement labels.Requirement
	template    fields.Map
}

func (s selection) holds() bool {
	return s.requirement.Matches(kinds.LabelSet(fields.Object(s.template, "metadata", "labels")))
}

// findSelections reads each selector that stands beside a template, which is
// where built-in kinds and most custom ones have it.
func findSelections(obj fields.Map) []selection {
	var found []selection
	fields.Walk(obj, func(parent fields.Map) {
		template := fields.Object(parent, "template")
		if template == nil {
			return
		}
		for _, requirement := range kinds.Requirements(fields.Object(parent, "selector")) {
			if s := (selection{requirement, template}); s.holds() {
				found = append(found, s)
			}
		}
	})
	return found
}

func checkSelections(selections []selection) error {
	var broken []string
	for _, s := range selections {
		if !s.holds() {
			broken = append(broken, s.requirement.Key())
		}
	}
	if len(broken) > 0 {
		return fmt.Errorf("its selector relies on the label %q, which the binding sets or drops; select by another label", slices.Min(broken))
	}
	return nil
}

// selectingKinds replace, without end, a pod that their selector does not match.
var selectingKinds = []string{"ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController"}

// checkMaker stands in for the selector, which a Pod does not show. A copy's pods
// pass, since their template has had the same edits.
func (m *metadata) checkMaker(obj *transformations.Object) error {
	if obj.Maker == nil || !slices.Contains(selectingKinds, obj.Maker.Kind.String()) {
		return nil
	}
	current := fields.Object(obj.Object, "metadata", "labels")
	for _, key := range slices.Sorted(maps.Keys(current)) {
		if m.Labels.changes(key, current[key]) {
			return fmt.Errorf("the selector of %s %q may rely on the label %q, which the binding sets or drops; take it out of the pod template", obj.Maker.Kind.Kind, obj.Maker.Name, key)
		}
	}
	return nil
}
