package manifests

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	yamlv2 "go.yaml.in/yaml/v2"
)

const header = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"

var large = strings.Repeat("x", 100<<10)

func nested(levels int, inner string) string {
	return strings.Repeat("[", levels) + inner + strings.Repeat("]", levels)
}

// doubling has each anchor refer twice to the one before, by a format.
func doubling(first, format string, levels int) string {
	text := "a0: &a0 " + first + "\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d ", i+1) + fmt.Sprintf(format, i) + "\n"
	}
	return text
}

func aliases(count int) string {
	return "a: &a " + large + "\nb: [" + strings.Repeat("*a,", count) + "]\n"
}

func listOfAliases(count int) string {
	return "kind: List\na: &a " + large + "\nitems:\n" + strings.Repeat("- {apiVersion: v1, kind: ConfigMap, data: {key: *a}}\n", count)
}

func TestLimits(t *testing.T) {
	const (
		object = "has an object of more than 16 MiB with its aliases expanded"
		file   = "takes the file past 128 MiB with its aliases expanded"
		deep   = "is nested more than 10000 levels deep"
	)
	inJSON := func(value string) string {
		return `{"apiVersion": "example.com/v1", "kind": "Thing", "a": ` + value + "}"
	}
	for name, test := range map[string]struct{ text, refusal string }{
		"a server's largest request":   {text: header + aliases(31)},
		"a List past an object's size": {text: listOfAliases(200)},
		"a server's deepest YAML":      {text: header + "a: " + nested(9999, "")},
		"a server's deepest JSON":      {text: inJSON(nested(9999, ""))},

		"aliases":             {clean + "---\n" + header + aliases(900), "f:8: document 2 " + object},
		"aliases of aliases":  {header + doubling("x", "[*a%d, *a%[1]d]", 100), "f:1: document 1 " + object},
		"merge keys":          {header + doubling("{k: v}", "{<<: [*a%d, *a%[1]d]}", 100), "f:1: document 1 " + object},
		"an item of a List":   {listOfAliases(1) + "- {b: [" + strings.Repeat("*a,", 900) + "]}", "f:5: document 1 " + object},
		"a List of aliases":   {listOfAliases(2000), "f:1: document 1 " + file},
		"many documents":      {strings.Repeat("---\n"+header+aliases(150), 9), "f:50: document 9 " + file},
		"a large JSON object": {cleanJSON + "\n" + inJSON(`"`+strings.Repeat("x", maxObjectBytes)+`"`), "f:2: document 2 " + object},
		"deep YAML":           {clean + "---\n" + header + "a: " + nested(10001, ""), "f:11: document 2 " + deep},
		"deep blocks":         {header + "a:\n" + strings.Repeat("- ", 10001), "f:5: document 1 " + deep},
		"deep JSON":           {cleanJSON + "\n" + inJSON(nested(10001, "")), "f:2: document 2 " + deep},
		"deep by an alias":    {header + "a: &a " + nested(6000, "") + "\nb: " + nested(6000, "*a"), "f:1: document 1 " + deep},
		"an anchor in itself": {header + "a: &a [*a]", "f:1: not valid YAML: anchor 'a' value contains itself"},
	} {
		_, err := Parse("f", []byte(test.text))
		if test.refusal == "" && err != nil || test.refusal != "" && (err == nil || !strings.HasPrefix(err.Error(), test.refusal)) {
			t.Errorf("%s: got %.200v, want %q", name, err, test.refusal)
		}
	}
}

func TestLimitsOfSettings(t *testing.T) {
	for text, refusal := range map[string]string{
		"":                        "",
		"a: [not closed":          "",
		aliases(31):               "",
		aliases(900):              "<stdin>:1: document 1 has an object of more than 16 MiB",
		"a: " + nested(100, ""):   "<stdin>:1: document 1 is nested more than 100 levels deep",
		"a: " + nested(10001, ""): "<stdin>:1: document 1 is nested more than 100 levels deep",
	} {
		content, err := ReadSettings(strings.NewReader(text), Stdin)
		if refusal == "" && (err != nil || string(content) != text) || refusal != "" && (err == nil || !strings.HasPrefix(err.Error(), refusal)) {
			t.Errorf("%.20q: got %v, want %q", text, err, refusal)
		}
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestEndlessInput(t *testing.T) {
	const want = "<stdin>: it is larger than 128 MiB, the limit for a file"
	if _, err := Read(endless{}, Stdin); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestValuesAreKubectls(t *testing.T) {
	for _, text := range []string{
		"[1, -1, 0x10, 0o7, 017, 1_000, 1.0, 1.5, 1e3, 1e30, 9223372036854775807, 18446744073709551615]",
		`[yes, "yes", off, ~, null, "", "1", 2001-01-01, 2001-01-01T10:00:00Z, !!timestamp 2001-01-01, 1:30, "a\tb\u2028 \n"]`,
		"[!!binary aGk=, !!binary /w==, [], {}, [[{a: []}]]]",
		"{1: a, 1.5: b, yes: c, 2001-01-01: d, !!binary /w==: e}",
		"{a: &a {b: 1}, c: {<<: *a, d: *a}}",
		"[.nan]", "{~: a}",
	} {
		var content any
		if err := yamlv2.Unmarshal([]byte(text), &content); err != nil {
			t.Fatal(err)
		}
		got, err := asJSON(content)
		want, wantErr := viaText(content)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v; want %#v, %v", text, got, err, want, wantErr)
		}
	}
}
