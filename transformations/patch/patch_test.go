package patch

import (
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

func rules(entries ...string) string { return "rules: [{" + strings.Join(entries, "}, {") + "}]" }

func computing(source string) string { return rules(`mergePatch: {out: {$cel: "` + source + `"}}`) }

func TestPatches(t *testing.T) {
	templates := func(obj *transformations.Object) { obj.PodTemplatePaths = []string{"pods"} }
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{Name: "merge", Config: rules("mergePatch: {a: null, b: {c: [{d: 1}]}}"), In: "a: 1, b: {big: 9007199254740993}", Want: "b: {big: 9007199254740993, c: [{d: 1}]}"},
		{Name: "missing paths", Config: rules("jsonPatch: [{op: add, path: /a/b~1c, value: 1}, {op: remove, path: /x/z}, {op: add, path: /l/-, value: {k: v}}]"), Want: "a: {b/c: 1}, l: [{k: v}]"},
		{Name: "an appended object comes last, once", Config: rules("jsonPatch: [{op: add, path: /c/0/env/-, value: {v: admin}}]"),
			In: "c: [{env: [{v: admin}, {v: tenant}]}]", Want: "c: [{env: [{v: tenant}, {v: admin}]}]"},
		{Name: "other operations", OnePass: true, In: "a: 1, l: [x]", Want: "a: null, c: 1, l: [x, x]", Config: rules(`jsonPatch: [{op: test, path: /a, value: 1},
			{op: copy, from: /a, path: /b}, {op: move, from: /b, path: /c}, {op: replace, path: /a, value: null}, {op: add, path: /l/-, value: x}]`)},
		{Name: "a failed operation", Config: rules("jsonPatch: [{op: replace, path: /a/b, value: 1}]"), Error: "rules[0]: jsonPatch[0]: "},
		{Name: "each template", Resource: "widgets.example.com", Prepare: templates, Config: rules("target: Pod, match: pod.i > 1, mergePatch: {j: {$cel: pod.i + object.i}}"),
			In: "i: 10, pods: [{i: 1}, {i: 2}]", Want: "i: 10, pods: [{i: 1}, {i: 2, j: 12}]"},
		{Name: "no template", Resource: "services", Config: rules("target: Pod, refuse: never")},
		{Name: "rules see earlier ones", Config: rules("mergePatch: {a: 1}", "name: one, match: size(object) == 1, refuse: not this"), Error: "one: not this"},
	})
}

func TestExpressions(t *testing.T) {
	list := "l: [" + strings.Repeat("1, ", 300) + "]"
	const quadratic = `match: "object.l.all(a, object.l.all(b, a == b))", mergePatch: {a: 1}`
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{Name: "variables", Config: computing("[binding, workspaceNamespace, resource, string(maker == null)]"), Want: "out: [team, shop, pods, 'true']"},
		{Name: "a maker", Config: computing("maker"), Prepare: plugintest.MadeBy("Job.batch", "j"), Want: "out: {group: batch, kind: Job, name: j}"},
		{Name: "libraries", Config: computing("quantity(object.?cpu.orValue('2')).isGreaterThan(quantity('500m'))"), Want: "out: true"},
		{Name: "equal maps", Config: computing("object.a == object.b && {'k': 1} == object.a && 'k' in object.a"), In: "a: {k: 1}, b: {k: 1}", Want: "a: {k: 1}, b: {k: 1}, out: true"},
		{Name: "keys in order", Config: computing("object.m[0].map(k, k).join() + object.m[0].transformList(k, v, k).join()"),
			In: "m: [{a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}]", Want: "m: [{a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}], out: abcdefghiabcdefghi"},
		{Name: "a failed match refuses", Config: rules("match: object.a.b, mergePatch: {a: 1}"), Error: "rules[0]: match: no such key"},
		{Name: "a match of another type", Config: rules("match: object.a, refuse: x"), In: "a: 1", Error: "rules[0]: match: the result is not a bool"},
		{Name: "not JSON", Config: computing("duration('1s')"), Error: "rules[0]: mergePatch.out: JSON cannot hold"},
		{Name: "not an object", Config: rules("mergePatch: {$cel: '[1]'}"), Error: "rules[0]: mergePatch: the result is not an object"},
		{Name: "a Secret is not quoted", Resource: "secrets", Config: computing("object[object.data.k]"), In: "data: {k: hunter2}", Error: "rules[0]: mergePatch.out: failed; the cause is not shown"},
		{Name: "one expression's cost", Config: computing("object.l.all(a, string(object.s).contains(string(object.s)))"), In: list + ", s: " + strings.Repeat("x", 9000), Error: "rules[0]: mergePatch.out: operation cancelled: actual cost limit"},
		{Name: "affordable", Config: rules(quadratic), In: list, Want: list + ", a: 1", OnePass: true},
		{Name: "the result's size", Config: computing("object.l.map(i, object.s)"), In: list + ", s: " + strings.Repeat("x", 20000), Error: "rules[0]: mergePatch.out: the result is larger"},
	})
}

func TestCostAddsUpOverAnObject(t *testing.T) {
	// A search costs the product of the lengths of its operands, and is fast.
	text := strings.Repeat("x", 9000)
	plugintest.Run(t, Plugin(), []plugintest.Case{{
		Name: "many templates", Resource: "widgets.example.com", Prepare: func(obj *transformations.Object) { obj.PodTemplatePaths = []string{"pods"} },
		Config: rules("target: Pod, match: '!string(object.s).contains(string(object.s))', refuse: x"),
		In:     "s: " + text + ", pods: [" + strings.Repeat("{}, ", 20) + "]", Error: "rules[0]: match: the rules together exceed",
	}})
}

func TestBadConfig(t *testing.T) {
	plugintest.Refuses(t, Plugin(), map[string]string{
		rules("when: x"):                                       `unknown field "rules[0].when"`,
		rules("name: a"):                                       "rules[0]: needs exactly one",
		rules("refuse: x, mergePatch: {a: 1}"):                 "rules[0]: needs exactly one",
		rules("refuse: x", "refuse: x, target: pod"):           "rules[1].target: ",
		rules("refuse: x, match: 'object.'"):                   "rules[0].match: at 1:",
		rules("refuse: x, match: pod.a"):                       "rules[0].match: at 1:1: undeclared reference",
		rules("refuse: x, match: binding"):                     "rules[0].match: gives string",
		rules("mergePatch: {a: [{$cel: nope}]}"):               "rules[0].mergePatch.a[0]: ",
		rules("mergePatch: {a: {$cel: binding, b: 1}}"):        "rules[0].mergePatch.a: ",
		rules("jsonPatch: [{op: set, path: /a}]"):              "rules[0].jsonPatch[0].op: ",
		rules("jsonPatch: [{op: remove, path: a.b}]"):          "rules[0].jsonPatch[0].path: ",
		rules("jsonPatch: [{op: move, path: /a}]"):             "rules[0].jsonPatch[0].from: ",
		rules("jsonPatch: [{op: add, path: /a}]"):              "rules[0].jsonPatch[0].value: ",
		rules("jsonPatch: [{op: remove, path: /a, value: 1}]"): "rules[0].jsonPatch[0].value: ",
	})
}
