package selectors

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Within reports whether b selects all that a does.
func Within(a, b metav1.LabelSelector) bool {
	return !slices.ContainsFunc(requirements(b), func(r metav1.LabelSelectorRequirement) bool { return !implies(a, r) })
}

// Both returns a selector for what a and b both select, which is a itself if that is
// within b. ok is false if b rules out all of a.
func Both(a, b metav1.LabelSelector) (both metav1.LabelSelector, ok bool) {
	both = *a.DeepCopy()
	for _, requirement := range requirements(*b.DeepCopy()) {
		if implies(both, requirement) {
			continue
		}
		if implies(both, opposite(requirement)) {
			return both, false
		}
		both.MatchExpressions = append(both.MatchExpressions, requirement)
	}
	return both, true
}

var opposites = map[metav1.LabelSelectorOperator]metav1.LabelSelectorOperator{
	metav1.LabelSelectorOpIn:           metav1.LabelSelectorOpNotIn,
	metav1.LabelSelectorOpNotIn:        metav1.LabelSelectorOpIn,
	metav1.LabelSelectorOpExists:       metav1.LabelSelectorOpDoesNotExist,
	metav1.LabelSelectorOpDoesNotExist: metav1.LabelSelectorOpExists,
}

func opposite(requirement metav1.LabelSelectorRequirement) metav1.LabelSelectorRequirement {
	requirement.Operator = opposites[requirement.Operator]
	return requirement
}

// implies reports whether all that a selector selects meets a requirement. It tries each
// case that they can tell apart: no such label, a value that they name, and any other.
func implies(selector metav1.LabelSelector, wanted metav1.LabelSelectorRequirement) bool {
	given := slices.DeleteFunc(requirements(selector), func(r metav1.LabelSelectorRequirement) bool { return r.Key != wanted.Key })
	cases := []labels.Set{{}, {wanted.Key: "no label has this value"}}
	for _, requirement := range append(slices.Clone(given), wanted) {
		for _, value := range requirement.Values {
			cases = append(cases, labels.Set{wanted.Key: value})
		}
	}
	isGiven, errGiven := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: given})
	isWanted, errWanted := metav1.LabelSelectorAsSelector(only(wanted))
	return errGiven == nil && errWanted == nil &&
		!slices.ContainsFunc(cases, func(set labels.Set) bool { return isGiven.Matches(set) && !isWanted.Matches(set) })
}
