package preview

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
)

func deepObject(levels int) string {
	return "{apiVersion: example.com/v1, kind: Thing, metadata: {name: deep}, spec: " + strings.Repeat("{a: ", levels) + "1" + strings.Repeat("}", levels+1)
}

// numbered repeats a text, with each # replaced by the number of the repeat.
func numbered(text string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

// BenchmarkRender reads, renders and prints each input at one and ten times its size.
func BenchmarkRender(b *testing.B) {
	const (
		configMap = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c#"}, "data": {"key": "value"}}`
		workload  = `---
{apiVersion: v1, kind: Namespace, metadata: {name: n#}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a#, namespace: n#}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: n#}, spec: {template: {spec: {serviceAccountName: a#, containers: [{name: c, image: i}]}}}}
`
		custom = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: k#s.example.com}, spec: {group: example.com, names: {kind: K#, plural: k#s}}}
---
{apiVersion: example.com/v1, kind: K#, metadata: {name: k}}
`
	)
	for _, input := range []struct {
		name string
		size int
		text func(size int) string
	}{
		{"configmaps", 1000, func(n int) string { return numbered("---\n"+configMap+"\n", n) }},
		{"list", 1000, func(n int) string { return `{"kind": "List", "items": [` + numbered(configMap+",", n) + "null]}" }},
		{"workloads", 300, func(n int) string { return numbered(workload, n) }},
		{"crds", 300, func(n int) string { return numbered(custom, n) }},
		{"aliases", 3, func(n int) string {
			return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: &a " + strings.Repeat("x", 100<<10) + "\n" + numbered("  k#: *a\n", n-1)
		}},
		{"nesting", 900, deepObject},
	} {
		for _, size := range []int{input.size, 10 * input.size} {
			b.Run(fmt.Sprint(input.name, "/", size), func(b *testing.B) {
				text := []byte(input.text(size) + "\n---\n" + binding + "  resources: [configmaps, serviceaccounts, deployments.apps, things.example.com, k0s.example.com]")
				if input.name == "list" {
					text = []byte(input.text(size))
				}
				b.ReportAllocs()
				for b.Loop() {
					documents, err := manifests.Parse("f", text)
					if err != nil {
						b.Fatal(err)
					}
					result, err := Render(b.Context(), Request{Objects: documents})
					if err != nil || len(result.Refusals) > 0 || len(result.Copies) == 0 {
						b.Fatal(err, result.Refusals, len(result.Copies))
					}
					if err := Print(io.Discard, result.Copies, "yaml"); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
