package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

func parseJSON(text string) ([]value, *flaw) {
	contents := json.NewDecoder(strings.NewReader(text))
	tree := jsonTree{text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	tree.tokens.UseNumber()
	var values []value
	for limits := newGauge(maxDepth); ; {
		var raw json.RawMessage
		var content any
		start := int(contents.InputOffset())
		err := contents.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		var node *yamlv3.Node
		if err == nil {
			node = tree.next()
			if refusal := limits.admit(node); refusal != nil {
				return nil, refusal
			}
			err = kubejson.Unmarshal(raw, &content)
		}
		if err != nil {
			// A decoder's offsets are not reliable after its first value.
			offset := len(strings.TrimSpace(text))
			if syntax := new(json.SyntaxError); errors.As(json.Unmarshal([]byte(text[start:]), new(any)), &syntax) {
				offset = start + max(0, int(syntax.Offset)-1)
			}
			if strings.HasPrefix(text[offset:], "/") {
				err = errors.New("it allows no comments")
			}
			line := lineAt(text, offset)
			return nil, cmp.Or(limits.parserGaveUp(line, err), &flaw{line, "not valid JSON: " + err.Error()})
		}
		values = append(values, value{content, node})
	}
}

// jsonTree gives valid JSON the nodes that YAML has. A YAML parser would not do,
// as it rejects some of JSON's escapes.
type jsonTree struct {
	text         string
	tokens       *json.Decoder
	offset, line int
}

func (t *jsonTree) next() *yamlv3.Node {
	token, _ := t.tokens.Token()
	end := int(t.tokens.InputOffset())
	t.line, t.offset = t.line+strings.Count(t.text[t.offset:end], "\n"), end
	node := &yamlv3.Node{Kind: yamlv3.ScalarNode, Style: yamlv3.DoubleQuotedStyle, Line: t.line}
	switch token := token.(type) {
	case string:
		node.Value = token
	case json.Delim:
		if node.Kind = yamlv3.SequenceNode; token == '{' {
			node.Kind = yamlv3.MappingNode
		}
		for t.tokens.More() {
			node.Content = append(node.Content, t.next())
		}
		_, _ = t.tokens.Token() // the closing bracket
	}
	return node
}
