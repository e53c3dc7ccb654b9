package manifests

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
)

// value is one document, and the tree that has its lines.
type value struct {
	content any
	node    *yamlv3.Node
}

var startsAsJSON = regexp.MustCompile(`^\s*(/[/*]|\{\s*["/])`)

// parseText reads a JSON stream or else YAML, which may start with a brace too.
func parseText(text string) ([]value, *flaw) {
	if !startsAsJSON.MatchString(text) {
		return parseYAML(text)
	}
	values, asJSON := parseJSON(text)
	if asJSON == nil {
		return values, nil
	}
	values, asYAML := parseYAML(text)
	switch {
	case strings.Contains(text, "\n---"):
		return values, asYAML
	case asYAML != nil, hasSlashComment.MatchString(text):
		// YAML would take a comment for part of a key.
		return nil, asJSON
	}
	return values, nil
}

var hasSlashComment = regexp.MustCompile(`(?m)(^|[\s,{])/[/*]`)

// checkKeys finds the mistakes that would parse, and silently lose a field.
func checkKeys(node *yamlv3.Node) *flaw {
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value != "<<" {
			if line, repeated := seen[child.Value]; repeated {
				cause := fmt.Sprintf("%q was already set on line %d", child.Value, line)
				if child.Value == "apiVersion" || child.Value == "kind" {
					cause += "; is a --- missing between two objects?"
				}
				return &flaw{child.Line, cause}
			}
			seen[child.Value] = child.Line
			if first, _ := utf8.DecodeRuneInString(child.Value); child.Style == 0 && invisible(first) {
				return &flaw{child.Line, fmt.Sprintf("the line is indented with %U; use plain spaces", first)}
			}
		}
		if problem := checkKeys(child); problem != nil {
			return problem
		}
	}
	return nil
}

// invisible reports whether r is one of the blanks that come with text copied from a page.
func invisible(r rune) bool { return r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Cf) }
