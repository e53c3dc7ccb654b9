package order

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func TestRead(t *testing.T) {
	type annotations = map[string]string
	db := ID{schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, "data", "db"}
	login := ID{schema.GroupKind{Kind: "Secret"}, "shop", "login"}
	role := ID{schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}, "", "system:viewer"}
	own := func(n int32) *Wave { return &Wave{Group{Namespace: "shop"}, n} }
	var many []string
	for i := range maxReferences + 1 {
		many = append(many, fmt.Sprint("/Namespace/n", i))
	}
	for _, tc := range []struct {
		name  string
		given annotations
		argo  bool
		want  Place
		fault string
	}{
		{name: "nothing", given: annotations{"other": "1"}},
		{name: "empty values", given: annotations{marks.DependsOn: " ", marks.Wave: "", marks.WaveGroup: ""}},
		{name: "a list over several lines", given: annotations{marks.DependsOn: "apps/namespaces/data/StatefulSet/db,\n /namespaces/shop/Secret/login,\n"}, want: Place{DependsOn: []ID{db, login}}},
		{name: "cluster-scoped", given: annotations{kptDependsOn: "rbac.authorization.k8s.io/ClusterRole/system:viewer"}, want: Place{DependsOn: []ID{role}}},
		{name: "both spellings add up", given: annotations{marks.DependsOn: "/namespaces/shop/Secret/login", kptDependsOn: "/namespaces/shop/Secret/login,apps/namespaces/data/StatefulSet/db"}, want: Place{DependsOn: []ID{login, db}}},
		{name: "a negative wave", given: annotations{marks.Wave: "-2"}, want: Place{Wave: own(-2)}},
		{name: "a group", given: annotations{marks.Wave: "3", marks.WaveGroup: "addons"}, want: Place{Wave: &Wave{Group{Name: "addons"}, 3}}},
		{name: "a group alone is wave 0", given: annotations{marks.WaveGroup: "addons"}, want: Place{Wave: &Wave{Group: Group{Name: "addons"}}}},
		{name: "Argo CD's, not opted in", given: annotations{argoCDWave: "soon"}},
		{name: "Argo CD's, opted in", given: annotations{argoCDWave: "5"}, argo: true, want: Place{Wave: own(5)}},
		{name: "ours wins", given: annotations{argoCDWave: "5", marks.Wave: "1"}, argo: true, want: Place{Wave: own(1)}},

		{name: "as for kubectl", given: annotations{marks.DependsOn: "deploy/web"}, fault: `wsync.dev/depends-on: "deploy/web" is neither GROUP/namespaces/`},
		{name: "a misspelt keyword", given: annotations{kptDependsOn: "apps/namespace/shop/Deployment/web"}, fault: `config.kubernetes.io/depends-on: "apps/namespace/shop/Deployment/web" is neither`},
		{name: "no namespace", given: annotations{marks.DependsOn: "apps/namespaces//Deployment/web"}, fault: "has no valid namespace"},
		{name: "a bad group", given: annotations{marks.DependsOn: "Apps/Deployment/web"}, fault: "has no valid API group"},
		{name: "no kind", given: annotations{marks.DependsOn: "apps//web"}, fault: "has no valid kind"},
		{name: "no name", given: annotations{marks.DependsOn: "apps/Deployment/"}, fault: "has no valid name"},
		{name: "control characters are quoted", given: annotations{marks.DependsOn: "apps/Deployment/a\x1b[2J"}, fault: `a\x1b[2J" has no valid name`},
		{name: "the rest still counts", given: annotations{marks.DependsOn: "x,/namespaces/shop/Secret/login", marks.Wave: "1"}, want: Place{DependsOn: []ID{login}, Wave: own(1)}, fault: `"x" is neither`},
		{name: "a fraction", given: annotations{marks.Wave: "1.5"}, fault: `wsync.dev/wave: "1.5" is not a whole number`},
		{name: "too large", given: annotations{argoCDWave: "2147483648"}, argo: true, fault: `argocd.argoproj.io/sync-wave: "2147483648" is not`},
		{name: "a bad group name", given: annotations{marks.WaveGroup: "Add ons"}, fault: `wsync.dev/wave-group: "Add ons" is not a name`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			obj := &unstructured.Unstructured{}
			obj.SetAnnotations(tc.given)
			got := Read(obj, "shop", v1alpha1.OrderPolicy{ArgoCDSyncWaves: tc.argo})
			if (got.Fault == "") != (tc.fault == "") || !strings.Contains(got.Fault, tc.fault) {
				t.Errorf("the fault is %q, want %q", got.Fault, tc.fault)
			}
			if got.Fault = ""; !reflect.DeepEqual(got, tc.want) {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
	obj := &unstructured.Unstructured{}
	obj.SetAnnotations(annotations{marks.DependsOn: strings.Join(many, ",")})
	if got := Read(obj, "", v1alpha1.OrderPolicy{}); len(got.DependsOn) != maxReferences || !strings.Contains(got.Fault, "more than 64 references") {
		t.Errorf("too many references give %d and %q", len(got.DependsOn), got.Fault)
	}
}

func named(name string) ID { return ID{Kind: schema.GroupKind{Kind: "K"}, Name: name} }

func needs(names ...string) (p Place) {
	for _, name := range names {
		p.DependsOn = append(p.DependsOn, named(name))
	}
	return p
}

func (p Place) in(group string, number int32) Place {
	p.Wave = &Wave{Group{Name: group}, number}
	return p
}

func wave(number int32) Place { return Place{}.in("", number) }

type places map[string]Place

func (ps places) graph() *Graph {
	g := &Graph{}
	for name, place := range ps {
		g.Set(named(name), place)
	}
	return g
}

func TestWait(t *testing.T) {
	sick, absent, bad := State{Why: "is sick"}, State{Why: "is absent", Unwritten: true}, State{Why: "is bad", Bad: true}
	type states = map[string]State
	for _, tc := range []struct {
		name   string
		places places
		// states has those that are not healthy.
		states states
		// want is what a waits for.
		want string
	}{
		{"all healthy", places{"a": needs("b", "c").in("", 1), "d": wave(0)}, nil, ""},
		{"one of several", places{"a": needs("b", "c")}, states{"c": sick}, "waiting for K c, which is sick"},
		{"a chain", places{"a": needs("b"), "b": needs("c")}, states{"b": absent, "c": sick}, "waiting for K b, which waits for K c, which is sick"},
		{"the chain ends at what has been written", places{"a": needs("b"), "b": needs("c")}, states{"b": sick, "c": sick}, "waiting for K b, which is sick"},
		{"and at what waits for nothing", places{"a": needs("b"), "b": needs("c")}, states{"b": absent}, "waiting for K b, which is absent"},
		{"a healthy one hides its own dependencies", places{"a": needs("b"), "b": needs("c")}, states{"c": sick}, ""},
		{"the lowest wave first", places{"a": wave(9), "b": wave(2), "c": wave(-1)}, states{"b": absent, "c": sick}, "waiting for K c (wave -1), which is sick"},
		{"every lower wave", places{"a": wave(2), "b": wave(1), "c": wave(0)}, states{"c": sick}, "waiting for K c (wave 0), which is sick"},
		{"not its own or a higher one", places{"a": wave(1), "b": wave(1), "c": wave(2)}, states{"b": sick, "c": sick}, ""},
		{"not another group's", places{"a": wave(1), "b": needs().in("g", 0)}, states{"b": sick}, ""},
		{"a wave in a chain", places{"a": needs("b"), "b": needs().in("g", 1), "c": needs().in("g", 0)}, states{"b": absent, "c": sick}, "waiting for K b, which waits for K c (wave 0 of group g), which is sick"},
		{"a bad annotation", places{"a": {Fault: "nonsense"}}, nil, "nonsense"},
		{"a bad reference comes before a wait", places{"a": needs("b", "c")}, states{"b": sick, "c": bad}, "it depends on K c, which is bad"},
		{"itself", places{"a": needs("a")}, nil, "it is in a cycle: K a waits for K a"},
		{"a cycle, however healthy", places{"a": needs("b"), "b": needs("c"), "c": needs("a")}, nil, "it is in a cycle: K a waits for K b, which waits for K c, which waits for K a"},
		{"a cycle through a wave", places{"a": wave(1), "b": needs("a").in("", 0)}, nil, "it is in a cycle: K a waits for K b, which waits for K a"},
		{"beside a cycle", places{"a": wave(0), "b": needs("c").in("", 0), "c": wave(1)}, states{"b": absent, "c": absent}, ""},
		{"after a cycle that runs", places{"a": needs("b"), "b": needs("c"), "c": needs("b")}, nil, ""},
		{"after a cycle that does not", places{"a": needs("b"), "b": needs("c"), "c": needs("b")}, states{"b": absent, "c": absent}, "waiting for K b, which cannot start: it is in a cycle: K b waits for K c, which waits for K b"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := tc.places.graph().Wait(named("a"), tc.places["a"], func(id ID) State { return tc.states[id.Name] })
			if got.String() != tc.want || got.Over() != (tc.want == "") {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestWaitGoesByThePlaceThatItIsGiven(t *testing.T) {
	g := places{"a": wave(0), "b": needs("c")}.graph()
	if got := g.Wait(named("a"), wave(1), func(ID) State { return State{Why: "is sick"} }); !got.Over() {
		t.Errorf("an object that has moved up a wave is held by itself: %s", got)
	}
}

func TestLongChainIsCut(t *testing.T) {
	ps := places{}
	for i := range 100 {
		ps[fmt.Sprint(i)] = needs(fmt.Sprint(i + 1))
	}
	got := ps.graph().Wait(named("0"), ps["0"], func(ID) State { return State{Why: "is absent", Unwritten: true} })
	if len(got.Chain) != maxChain || got.Cause != "is absent" {
		t.Errorf("got %s", got)
	}
}

// TestSearchesAgreeWithTheDefinition compares the walks, which skip what they have
// seen of a group, with the closure of all edges, in graphs that have been edited.
func TestSearchesAgreeWithTheDefinition(t *testing.T) {
	names := strings.Split("gfedcba", "")
	rapid.Check(t, func(t *rapid.T) {
		g, ps := &Graph{}, places{}
		for range rapid.IntRange(0, 15).Draw(t, "edits") {
			name := rapid.SampledFrom(names).Draw(t, "name")
			place := needs(rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, 2, rapid.ID).Draw(t, "needs")...)
			if rapid.Bool().Draw(t, "in a wave") {
				place = place.in(rapid.SampledFrom([]string{"", "g"}).Draw(t, "group"), rapid.Int32Range(-1, 2).Draw(t, "wave"))
			}
			if changed := g.Set(named(name), place); changed == reflect.DeepEqual(ps[name], place) {
				t.Fatalf("Set says %t for %+v over %+v", changed, place, ps[name])
			}
			ps[name] = place
		}
		waits := map[[2]string]bool{}
		for a, pa := range ps {
			for _, b := range names {
				wa, wb := pa.Wave, ps[b].Wave
				waits[[2]string{a, b}] = slices.Contains(pa.DependsOn, named(b)) || wa != nil && wb != nil && wa.Group == wb.Group && wb.Number < wa.Number
			}
		}
		for _, via := range names {
			for _, a := range names {
				for _, b := range names {
					if waits[[2]string{a, via}] && waits[[2]string{via, b}] {
						waits[[2]string{a, b}] = true
					}
				}
			}
		}
		for _, a := range names {
			if cycle := g.cycle(named(a), ps[a]); (cycle != nil) != waits[[2]string{a, a}] {
				t.Fatalf("the cycle of %s is %v", a, cycle)
			}
			var want []ID
			for _, b := range names {
				if waits[[2]string{b, a}] && !waits[[2]string{a, b}] {
					want = append(want, named(b))
				}
			}
			if got := g.After(named(a)); !slices.Equal(got, want) {
				t.Fatalf("after %s come %v, want %v", a, got, want)
			}
		}
		if g.DropKind(named("").Kind); len(g.places)+len(g.dependants)+len(g.groups) > 0 {
			t.Fatalf("an emptied graph keeps %v, %v and %v", g.places, g.dependants, g.groups)
		}
	})
}
