package strategic

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web, resourceVersion: "7", finalizers: [a/b]}, spec: {
  newMap: {kept: 1, inner: {kept: 2}}, newList: [{name: x}],
  volumes: [{name: data, emptyDir: {}}],
  containers: [{name: a, image: a, args: [x], newField: 9007199254740993}, {name: b, image: b}]}}`

func canonical(t *testing.T, text string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestTranslate(t *testing.T) {
	const (
		marked = `resourceVersion: "7", selfLink: wsync.dev/merged`
		a      = `{name: a, image: a, args: [x], newField: 9007199254740993}`
	)
	spec := func(fields string) string { return "{metadata: {" + marked + "}, spec: {" + fields + "}}" }
	for name, c := range map[string]struct{ kind, patch, want, refusal string }{
		"no change":    {patch: `spec: {containers: [{name: b, image: b}]}`, want: "{metadata: {" + marked + "}}"},
		"one item":     {patch: `spec: {containers: [{name: b, image: c}]}`, want: spec("containers: [" + a + ", {name: b, image: c}]")},
		"removed item": {patch: `spec: {containers: [{name: b, $patch: delete}]}`, want: spec("containers: [" + a + "]")},
		"order":        {patch: `spec: {$setElementOrder/containers: [{name: b}, {name: a}]}`, want: spec("containers: [{name: b, image: b}, " + a + "]")},
		"retained keys": {
			patch: `spec: {volumes: [{name: data, $retainKeys: [name, secret], secret: {secretName: s}}]}`,
			want:  spec("volumes: [{name: data, secret: {secretName: s}}]"),
		},
		"removed field":        {patch: `spec: {volumes: null}`, want: spec("volumes: null")},
		"added finalizer":      {patch: `metadata: {finalizers: [a/c]}`, want: "metadata: {finalizers: [a/c, a/b], " + marked + "}"},
		"the caller's version": {patch: `metadata: {resourceVersion: "3"}`, want: `metadata: {resourceVersion: "3", selfLink: wsync.dev/merged}`},
		"no version":           {patch: `metadata: {resourceVersion: null}`, want: "{metadata: {" + marked + "}}"},
		"newer map":            {patch: `spec: {newMap: {inner: {added: 3}}}`, want: spec("newMap: {inner: {added: 3}}")},
		"newer list, unset":    {patch: `spec: {newerList: [{name: z}]}`, want: spec("newerList: [{name: z}]")},
		"newer list":           {patch: `spec: {newList: [{name: z}]}`, refusal: `does not know how the list "newList" is merged`},
		"newer kind":           {kind: "Hive", patch: `metadata: {finalizers: [a/c]}`, want: "metadata: {finalizers: [a/c, a/b], " + marked + "}"},
		"newer kind's list":    {kind: "Hive", patch: `spec: {containers: [{name: b}]}`, refusal: `the list "containers"`},
		"no key":               {patch: `spec: {containers: [{image: c}]}`, refusal: "merge key: name"},
		"odd key":              {patch: `spec: {containers: [{name: {}}, {name: {}}]}`, refusal: "key of the wrong type"},
		"a list":               {patch: `[]`, refusal: "not a JSON object"},
		"null":                 {patch: `null`, refusal: "not a JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			current := &unstructured.Unstructured{}
			if err := current.UnmarshalJSON(canonical(t, pod)); err != nil {
				t.Fatal(err)
			}
			if c.kind != "" {
				current.SetKind(c.kind)
			}
			got, err := Translate(current, canonical(t, c.patch))
			switch {
			case c.refusal != "":
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %s and %v, want an error with %q", got, err, c.refusal)
				}
			case err != nil || string(got) != string(canonical(t, c.want)):
				t.Errorf("got %s and %v\nwant %s", got, err, canonical(t, c.want))
			}
		})
	}
}
