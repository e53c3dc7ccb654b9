package manifests

import (
	"fmt"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 128 << 20
	// maxObjectBytes is well above the 3 MiB of an API server's largest request, as a
	// value that overrides a merged one counts twice here.
	maxObjectBytes = 16 << 20
	// maxDepth is that of an API server's parsers, and of ours.
	maxDepth = 10000
	// maxSettingsDepth is lower, as settings have a schema.
	maxSettingsDepth = 100
)

var errFileTooLarge = fmt.Errorf("it is larger than %d MiB, the limit for a file", maxFileBytes>>20)

// readBounded gives up on an endless input.
func readBounded(input io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, errFileTooLarge
	}
	return content, err
}

// extent is how large and how deep a value is, with its aliases expanded. Each key and
// value counts as its text and one byte, which is no more than it takes in JSON.
type extent struct{ bytes, depth int }

// gauge holds one file's documents to the limits, before anything expands their aliases.
type gauge struct {
	maxDepth         int
	documents, bytes int
	anchored         map[*yamlv3.Node]extent
}

func newGauge(maxDepth int) *gauge {
	return &gauge{maxDepth: maxDepth, anchored: map[*yamlv3.Node]extent{}}
}

// admit takes the next document.
func (g *gauge) admit(document *yamlv3.Node) *flaw {
	g.documents++
	clear(g.anchored)
	whole := g.measure(document)
	if whole.depth > g.maxDepth {
		return g.tooDeep(document.Line)
	}
	if whole.bytes > maxObjectBytes {
		if object := g.oversized(document); object != nil {
			return g.refuse(object.Line, "has an object of more than %d MiB with its aliases expanded, the limit for an object", maxObjectBytes>>20)
		}
	}
	if g.bytes += whole.bytes; g.bytes > maxFileBytes {
		return g.refuse(document.Line, "takes the file past %d MiB with its aliases expanded, the limit for a file", maxFileBytes>>20)
	}
	return nil
}

func (g *gauge) refuse(line int, format string, limit int) *flaw {
	return &flaw{line, fmt.Sprintf("document %d "+format, g.documents, limit)}
}

func (g *gauge) tooDeep(line int) *flaw {
	return g.refuse(line, "is nested more than %d levels deep, the limit for a document", g.maxDepth)
}

// parserGaveUp returns the refusal of the next document if err is a parser's own limit on nesting, or else nil.
func (g *gauge) parserGaveUp(line int, err error) *flaw {
	if err == nil || !strings.Contains(err.Error(), "exceeded max depth") {
		return nil
	}
	g.documents++
	return g.tooDeep(line)
}

// measure visits each node once, however many aliases it has.
func (g *gauge) measure(node *yamlv3.Node) extent {
	if node.Alias != nil {
		return g.anchored[node.Alias] // zero within the anchor itself, which the parser refuses
	}
	whole := extent{bytes: len(node.Value) + 1}
	for _, child := range node.Content {
		part := g.measure(child)
		// Capped, since aliases of aliases would overflow.
		whole = extent{min(whole.bytes+part.bytes, maxFileBytes+1), max(whole.depth, part.depth)}
	}
	if node.Kind == yamlv3.MappingNode || node.Kind == yamlv3.SequenceNode {
		whole.depth++
	}
	if node.Anchor != "" {
		g.anchored[node] = whole
	}
	return whole
}

// oversized returns the first object that is too large, or nil. A List is none, but has them.
func (g *gauge) oversized(node *yamlv3.Node) *yamlv3.Node {
	_, kind, _ := step(node, "kind")
	_, items, _ := step(node, "items")
	if node.Kind != yamlv3.MappingNode || kind == nil || !strings.HasSuffix(kind.Value, "List") || items == nil {
		if g.measure(node).bytes > maxObjectBytes {
			return node
		}
		return nil
	}
	for _, item := range items.Content {
		if object := g.oversized(item); object != nil {
			return object
		}
	}
	return nil
}

// checkSettings applies the limits to YAML or JSON that another parser will read. Mistakes are left to that one.
func checkSettings(content io.Reader) *flaw {
	limits, root := newGauge(maxSettingsDepth), yamlv3.Node{}
	if err := yamlv3.NewDecoder(content).Decode(&root); err != nil {
		return limits.parserGaveUp(1, err)
	}
	return limits.admit(root.Content[0])
}
