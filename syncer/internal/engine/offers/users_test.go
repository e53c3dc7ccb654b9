package offers

import (
	"slices"
	"testing"
)

func TestOnlyAChangeThatMayMatterNeedsAPass(t *testing.T) {
	node, first, second, third := key{name: "node"}, user{uid: "1"}, user{uid: "2"}, user{uid: "3"}
	var u users
	arrive := func(pod user) []key { return u.move(key{}, user{}, node, pod) }
	leave := func(pod user) []key { return u.move(node, pod, key{}, user{}) }
	expect := func(change string, got []key, want ...key) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s: passes for %v, want %v", change, got, want)
		}
	}

	expect("a first pod", arrive(first), node)
	expect("another, before one is found", arrive(second), node)
	u.noteFound(node, u.search(node)[0])
	expect("another, after that", arrive(third))
	expect("the end of another", leave(third))
	u.search(node)
	expect("another, after a search that has found none", arrive(third), node)
	u.noteFound(node, first)
	expect("the end of the one found", leave(first), node)
	u.noteFound(node, first)
	expect("another, after the one found has left during the search", leave(second), node)
}
