package manifests

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Document is an object, and where it was read.
type Document struct {
	*unstructured.Unstructured
	file string
	node *yamlv3.Node
}

// At returns file:line for a path such as spec.ports[0].name, or for as much of it
// as exists. An index may also be an item's name.
func (d Document) At(path string) string {
	line := d.node.Line
	for node := d.node; node != nil && path != ""; {
		var label *yamlv3.Node
		if label, node, path = step(node, strings.TrimPrefix(path, ".")); label != nil {
			line = label.Line
		}
	}
	return fmt.Sprintf("%s:%d", d.file, line)
}

// Errorf returns an error that starts with At(path).
func (d Document) Errorf(path, format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.At(path), fmt.Errorf(format, args...))
}

// step follows the first part of path. label is the key or the item that it names.
func step(node *yamlv3.Node, path string) (label, child *yamlv3.Node, rest string) {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Kind == yamlv3.SequenceNode {
		index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		for i, item := range node.Content {
			if _, name, _ := step(item, "name"); index == strconv.Itoa(i) || name != nil && name.Value == index {
				return item, item, rest
			}
		}
		return nil, nil, ""
	}
	// Keys may have dots, so the longest that fits wins.
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		after, fits := strings.CutPrefix(path, key.Value)
		if fits && (after == "" || strings.ContainsAny(after[:1], `.[": `)) && (label == nil || len(after) < len(rest)) {
			label, child, rest = key, node.Content[i+1], after
		}
	}
	return label, child, rest
}

// flatten returns the object that a document is, or the items of its List.
func flatten(file string, v value) ([]Document, error) {
	content, isObject := v.content.(fields.Map)
	d := Document{&unstructured.Unstructured{Object: content}, file, v.node}
	switch {
	case v.content == nil:
		return nil, nil
	case !isObject:
		return nil, d.Errorf("", "not a Kubernetes object: expected apiVersion, kind and metadata (several go in a List, or between --- lines)")
	}
	if _, hasItems := content["items"]; !hasItems || !strings.HasSuffix(d.GetKind(), "List") {
		return []Document{d}, d.checkHeader()
	}
	if _, isList := content["items"].([]any); !isList && content["items"] != nil {
		return nil, d.Errorf("items", "items must be a list")
	}
	var documents []Document
	_, items, _ := step(v.node, "items")
	for i, item := range fields.List(content, "items") {
		// A server leaves the type out of the items of a typed list.
		if m, ok := item.(fields.Map); ok && m["kind"] == nil && m["apiVersion"] == nil {
			m["apiVersion"], m["kind"] = d.GetAPIVersion(), strings.TrimSuffix(d.GetKind(), "List")
		}
		node := v.node
		if items != nil && i < len(items.Content) {
			node = items.Content[i]
		}
		found, err := flatten(file, value{item, node})
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

var kindPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

func (d Document) checkHeader() error {
	for _, field := range []string{"apiVersion", "kind"} {
		if fields.String(d.Object, field) == "" {
			return d.Errorf(field, "not a Kubernetes object: %s is not set", field)
		}
	}
	if !kindPattern.MatchString(d.GetKind()) {
		return d.Errorf("kind", "%+q is not the name of a kind", d.GetKind())
	}
	if _, err := schema.ParseGroupVersion(d.GetAPIVersion()); err != nil {
		return d.Errorf("apiVersion", "apiVersion must be group/version, not %q", d.GetAPIVersion())
	}
	_, err := d.Decode(&metav1.PartialObjectMetadata{})
	return err
}
