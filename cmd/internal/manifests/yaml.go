package manifests

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// parseYAML runs two parsers in step: v2 reads values as kubectl does (yes is
// true), and only v3 tells lines.
func parseYAML(text string) ([]value, *flaw) {
	contents, nodes := yamlv2.NewDecoder(strings.NewReader(text)), yamlv3.NewDecoder(strings.NewReader(text))
	var values []value
	for limits := newGauge(maxDepth); ; {
		var content any
		var root yamlv3.Node
		// v3 first, as it leaves aliases as they are.
		nodeErr := nodes.Decode(&root)
		if nodeErr == nil {
			if refusal := limits.admit(root.Content[0]); refusal != nil {
				return nil, refusal
			}
		}
		err := contents.Decode(&content)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err == nil {
			err = nodeErr
		}
		if err == nil {
			content, err = asJSON(content)
		}
		if err != nil {
			problem := yamlFlaw(text, max(root.Line, 1), err)
			return nil, cmp.Or(limits.parserGaveUp(problem.line, nodeErr), problem)
		}
		values = append(values, value{content, root.Content[0]})
	}
}

// asJSON gives what viaText would. It shares the text of aliases, and indents nothing,
// which would cost the square of the depth.
func asJSON(content any) (_ any, err error) {
	switch content := content.(type) {
	case nil, bool:
		return content, nil
	case int:
		return int64(content), nil
	case string:
		if utf8.ValidString(content) {
			return content, nil
		}
	case []any:
		items := make([]any, len(content))
		for i := 0; err == nil && i < len(content); i++ {
			items[i], err = asJSON(content[i])
		}
		return items, err
	case map[any]any:
		object := make(fields.Map, len(content))
		for key, child := range content {
			name, err := keyAsJSON(key)
			if err == nil {
				object[name], err = asJSON(child)
			}
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return viaText(content)
}

func keyAsJSON(key any) (name string, _ error) {
	if name, isText := key.(string); isText && utf8.ValidString(name) {
		return name, nil
	}
	converted, err := viaText(map[any]any{key: nil})
	object, _ := converted.(fields.Map)
	for only := range object {
		name = only
	}
	return name, err
}

// viaText converts as kubectl does.
func viaText(content any) (result any, err error) {
	encoded, err := yamlv2.Marshal(content)
	if err == nil {
		encoded, err = yaml.YAMLToJSON(encoded)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &result)
	}
	return result, err
}

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// The parser counts lines from zero, unlike the scanner.
	fromParser    = regexp.MustCompile(`^did not find expected (key|node content|'-'|',' or|<document start>)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)'`)
)

func yamlFlaw(text string, line int, err error) *flaw {
	parts := yamlError.FindStringSubmatch(err.Error())
	cause := parts[2]
	if number, err := strconv.Atoi(parts[1]); err == nil {
		if line = number; fromParser.MatchString(cause) {
			line++
		}
	}
	if anchor := unknownAnchor.FindStringSubmatch(cause); anchor != nil {
		return &flaw{lineAt(text, max(0, strings.Index(text, "*"+anchor[1]))), "a value starts with * but names no anchor; quote it"}
	}
	if strings.HasPrefix(cause, "invalid map key") {
		// The rest of that message is a dump of the key.
		return &flaw{max(line, lineAt(text, max(0, strings.Index(text, "{{")))), "a key is not text; is this a template that was not filled in?"}
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	line = min(line, len(lines))
	// A mistake may only trip the parser on the next line.
	for number := line; number >= max(1, line-1); number-- {
		for _, slip := range slips {
			if slip.pattern.MatchString(lines[number-1]) {
				return &flaw{number, slip.cause}
			}
		}
	}
	return &flaw{line, "not valid YAML: " + cause}
}

// slips are common causes that the parser's message would not reveal.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`^ *\t`), "the line is indented with a tab; use spaces"},
	{regexp.MustCompile(`^([ -]*|[^:#]*:)(\p{Cf}|[^\P{Zs} ])`), "the line has a non-breaking or invisible space; use plain spaces"},
	{regexp.MustCompile("^ *```"), "the line is a Markdown fence; remove it"},
	{regexp.MustCompile(`^\s*/[/*]`), "comments with slashes are neither JSON nor YAML"},
}
