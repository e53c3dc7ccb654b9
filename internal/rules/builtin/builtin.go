// Package builtin knows Kubernetes' own kinds, as of this build. It stands in for
// client-go's scheme, which links the types of every alpha and beta version, and
// registers them all in every process.
package builtin

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run ./generate

// table has a line for each group and version, followed by its kinds.
//
//go:embed kinds.txt
var table string

var kindsByGroup = sync.OnceValue(func() map[string][]schema.GroupVersionKind {
	groups := map[string][]schema.GroupVersionKind{}
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		for _, kind := range words[1:] {
			gvk := schema.FromAPIVersionAndKind(words[0], kind)
			groups[gvk.Group] = append(groups[gvk.Group], gvk)
		}
	}
	return groups
})

// HasGroup reports whether an API group is one of Kubernetes' own.
func HasGroup(group string) bool { return kindsByGroup()[group] != nil }

// Has reports whether Kubernetes has a kind in that very version.
func Has(kind schema.GroupVersionKind) bool { return slices.Contains(kindsByGroup()[kind.Group], kind) }

// HasLike reports whether Kubernetes has a kind in any version, and in any case of its letters.
func HasLike(kind schema.GroupKind) bool {
	return slices.ContainsFunc(kindsByGroup()[kind.Group], func(own schema.GroupVersionKind) bool { return strings.EqualFold(own.Kind, kind.Kind) })
}
