package record

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNoteOutcomes(t *testing.T) {
	numbered := func(prefix string, from, to int) (digests []string) {
		for i := from; i < to; i++ {
			digests = append(digests, fmt.Sprint(prefix, i))
		}
		return digests
	}
	for _, tc := range []struct {
		name     string
		before   []string
		outcomes []Outcome
		want     []string
	}{
		{"a completed run is added", []string{"a"}, []Outcome{{"b", true}}, []string{"a", "b"}},
		{"once, as the newest", []string{"a", "b"}, []Outcome{{"a", true}, {"a", true}}, []string{"b", "a"}},
		{"a later run that fails takes it away", []string{"a", "b"}, []Outcome{{"a", false}, {"c", true}, {"c", false}}, []string{"b"}},
		{"the oldest that is not needed gives way", slices.Concat([]string{"needed"}, numbered("spare", 0, spareRuns)), []Outcome{{"new", true}},
			slices.Concat([]string{"needed"}, numbered("spare", 1, spareRuns), []string{"new"})},
		{"even needed ones have a limit", numbered("needed", 0, maxRuns), []Outcome{{"needed", true}}, append(numbered("needed", 1, maxRuns), "needed")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			shared := slices.Clone(tc.before)
			r := Record{CompletedRuns: shared}
			r.NoteOutcomes(tc.outcomes, func(digest string) bool { return strings.HasPrefix(digest, "needed") })
			if !slices.Equal(r.CompletedRuns, tc.want) {
				t.Errorf("got %v, want %v", r.CompletedRuns, tc.want)
			}
			if !slices.Equal(shared, tc.before) {
				t.Error("the earlier record, which others may be reading, was changed")
			}
		})
	}
}
