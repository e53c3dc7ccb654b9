// Package selectors reads, translates and compares label selectors.
package selectors

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// Parse refuses what it does not know: to drop a part of a selector would widen it.
func Parse(value any) (selector metav1.LabelSelector, err error) {
	encoded, isObject := value.(fields.Map)
	if !isObject {
		return selector, errors.New("it is not a label selector")
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(encoded, &selector, true); err != nil {
		return selector, err
	}
	// One requirement at a time, so that the first error is always the same.
	for _, requirement := range requirements(selector) {
		if _, err := metav1.LabelSelectorAsSelector(only(requirement)); err != nil {
			return selector, err
		}
	}
	return selector, nil
}

// Encode is the reverse of Parse.
func Encode(selector metav1.LabelSelector) fields.Map {
	encoded, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&selector) // strings cannot fail
	return encoded
}

// Matches reports whether a selector that Parse has taken selects a set of labels.
func Matches(selector metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	return err == nil && parsed.Matches(set)
}

// Names returns the namespaces that a selector asks for by name.
func Names(selector metav1.LabelSelector) (names []string) {
	for _, requirement := range requirements(selector) {
		if requirement.Key == corev1.LabelMetadataName && requirement.Operator == metav1.LabelSelectorOpIn {
			names = append(names, requirement.Values...)
		}
	}
	return names
}

// Own translates a selector of the workspace's namespaces. The result selects their mapped
// namespaces, and no other. It stays the same as those come and go, or get other labels.
func Own(selector metav1.LabelSelector, binding string, namespaces transformations.Namespaces) metav1.LabelSelector {
	own := metav1.LabelSelector{MatchLabels: map[string]string{marks.Binding: binding}}
	for key, value := range selector.MatchLabels {
		switch {
		case key == corev1.LabelMetadataName:
			own.MatchLabels[key] = namespaces.InCluster(value)
		case key != marks.Binding || value != binding:
			own.MatchLabels[mappedKey(key)] = value
		}
	}
	for _, requirement := range selector.DeepCopy().MatchExpressions {
		switch requirement.Key {
		case marks.Binding: // it can only narrow what matchLabels selects
		case corev1.LabelMetadataName:
			for i, name := range requirement.Values {
				requirement.Values[i] = namespaces.InCluster(name)
			}
		default:
			requirement.Key = mappedKey(requirement.Key)
		}
		own.MatchExpressions = append(own.MatchExpressions, requirement)
	}
	return own
}

func mappedKey(key string) string {
	if strings.HasPrefix(key, marks.NamespaceLabelPrefix) {
		return key
	}
	return marks.NamespaceLabel(key)
}

// requirements spells all of a selector as expressions, in a fixed order.
func requirements(selector metav1.LabelSelector) (all []metav1.LabelSelectorRequirement) {
	for key, value := range selector.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	slices.SortFunc(all, func(a, b metav1.LabelSelectorRequirement) int { return strings.Compare(a.Key, b.Key) })
	return append(all, selector.MatchExpressions...)
}

func only(requirement metav1.LabelSelectorRequirement) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}
