package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// answer is what one side said to a step.
type answer struct {
	exitCode int
	// parts are the masked lines by their subject: the command, or each object of a state.
	parts map[string][]string
}

func (a answer) lines() (lines []string) {
	for _, subject := range slices.Sorted(maps.Keys(a.parts)) {
		for _, line := range a.parts[subject] {
			if !strings.Contains(subject, " ") { // an object
				line = subject + " " + line
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// difference is the lines about one subject that only one side has.
type difference struct {
	subject            string
	cluster, workspace []string
}

func (d difference) empty() bool { return len(d.cluster)+len(d.workspace) == 0 }

func (d difference) String() string {
	var text strings.Builder
	text.WriteString(d.subject)
	for _, line := range slices.Compact(slices.Clone(d.cluster)) {
		text.WriteString("\n  - " + line)
	}
	for _, line := range slices.Compact(slices.Clone(d.workspace)) {
		text.WriteString("\n  + " + line)
	}
	return text.String()
}

// The lines for an object that one side lacks.
const present, absent = "(exists)", "(does not exist)"

func compare(cluster, workspace answer) (differences []difference) {
	subjects := slices.AppendSeq(slices.Collect(maps.Keys(cluster.parts)), maps.Keys(workspace.parts))
	slices.Sort(subjects)
	for _, subject := range slices.Compact(subjects) {
		want, inCluster := cluster.parts[subject]
		got, inWorkspace := workspace.parts[subject]
		d := difference{subject: subject}
		switch {
		case !inWorkspace:
			d.cluster, d.workspace = []string{present}, []string{absent}
		case !inCluster:
			d.cluster, d.workspace = []string{absent}, []string{present}
		default:
			d.cluster, d.workspace = compareLines(want, got)
		}
		if cluster.exitCode != workspace.exitCode {
			d.cluster = append(d.cluster, fmt.Sprint("exit code ", cluster.exitCode))
			d.workspace = append(d.workspace, fmt.Sprint("exit code ", workspace.exitCode))
		}
		if !d.empty() {
			differences = append(differences, d)
		}
	}
	return differences
}

// compareLines returns the lines that each side has more of, and the first that are out of order.
func compareLines(a, b []string) (onlyA, onlyB []string) {
	onlyA, sharedA := split(a, b)
	onlyB, sharedB := split(b, a)
	for i := range sharedA {
		if sharedA[i] != sharedB[i] {
			return append(onlyA, "(first) "+sharedA[i]), append(onlyB, "(first) "+sharedB[i])
		}
	}
	return onlyA, onlyB
}

// split returns the lines that other lacks, and those that it shares and that have a fixed place.
// A line with a generated name has none, as lists are sorted by name.
func split(lines, other []string) (only, shared []string) {
	left := map[string]int{}
	for _, line := range other {
		left[line]++
	}
	for _, line := range lines {
		left[line]--
		if left[line] < 0 {
			only = append(only, line)
		} else if !strings.Contains(line, "HASH") && !strings.Contains(line, "-ID") {
			shared = append(shared, line)
		}
	}
	return only, shared
}

func TestCompare(t *testing.T) {
	printed := func(exitCode int, lines ...string) answer {
		return answer{exitCode: exitCode, parts: map[string][]string{"it": lines}}
	}
	for _, c := range []struct {
		cluster, workspace answer
		want               string
	}{
		{printed(0, "a", "b"), printed(0, "a", "b"), "[]"},
		{printed(0, "a-HASH 1", "a-HASH 0"), printed(0, "a-HASH 0", "a-HASH 1"), "[]"},
		{printed(0, "a", "b"), printed(0, "a", "c"), "[it\n  - b\n  + c]"},
		{printed(0, "a", "a"), printed(0, "a"), "[it\n  - a]"},
		{printed(0, "a", "b"), printed(0, "b", "a"), "[it\n  - (first) a\n  + (first) b]"},
		{printed(1), printed(0), "[it\n  - exit code 1\n  + exit code 0]"},
		{printed(0, "a"), answer{}, "[it\n  - (exists)\n  + (does not exist)]"},
	} {
		if got := fmt.Sprint(compare(c.cluster, c.workspace)); got != c.want {
			t.Errorf("%v and %v differ by %q, want %q", c.cluster, c.workspace, got, c.want)
		}
	}
}
