package naming

import (
	"slices"
	"strings"
)

// Matches reports whether any pattern matches a name. A final * stands for any ending.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}
