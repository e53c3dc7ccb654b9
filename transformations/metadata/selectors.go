package metadata

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// selection is one requirement of a selector, and the template that meets it.
type selection struct {
	requirement labels.Requirement
	template    fields.Map
}

func (s selection) holds() bool {
	return s.requirement.Matches(stringEntries(fields.Object(s.template, "metadata", "labels")))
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
		for _, requirement := range requirements(fields.Object(parent, "selector")) {
			if s := (selection{requirement, template}); s.holds() {
				found = append(found, s)
			}
		}
	})
	return found
}

// requirements leaves a malformed selector for the cluster to refuse.
func requirements(selector fields.Map) labels.Requirements {
	var typed metav1.LabelSelector
	if plain := stringEntries(selector); len(plain) > 0 {
		typed.MatchLabels = plain // as in a ReplicationController
	} else if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &typed) != nil {
		return nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return nil
	}
	all, _ := parsed.Requirements()
	return all
}

func stringEntries(entries fields.Map) labels.Set {
	set := labels.Set{}
	for key, value := range entries {
		if text, ok := value.(string); ok {
			set[key] = text
		}
	}
	return set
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
