package differential

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// step is a line of a script in testdata/scripts, with the indented lines below it:
//
//	kubectl ARGS, helm ARGS   runs once, and must succeed on the cluster
//	state                     reads every object in the namespace, until the sides agree
//	  > LINE                  a line that the cluster must print, after masking
//	  < LINE                  a line of standard input
//
// Before a command may stand, in this order:
//
//	eventually   it only reads, and is repeated until the sides agree
//	merging      it sends a strategic merge patch, and so needs the gateway on a kcp that replaces lists
//	set NAME     its output is ${NAME} in later steps, on each side its own
//	!            it must fail on the cluster
type step struct {
	position string // file:line
	command  string // as written, without those prefixes
	args     []string
	stdin    string
	prints   []string

	repeats, merges, fails bool
	variable               string
}

const stateCommand = "state"

func readScript(path string) (steps []step, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		position := fmt.Sprintf("%s:%d", path, i+1)
		input, isInput := strings.CutPrefix(line, "  < ")
		output, isOutput := strings.CutPrefix(line, "  > ")
		switch last := len(steps) - 1; {
		case line == "" || strings.HasPrefix(line, "#"):
		case isInput && last >= 0:
			steps[last].stdin += input + "\n"
		case isOutput && last >= 0:
			steps[last].prints = append(steps[last].prints, output)
		default:
			s, err := parseStep(line)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", position, err)
			}
			s.position = position
			steps = append(steps, s)
		}
	}
	return steps, nil
}

var word = regexp.MustCompile(`'[^']*'|\S+`)

func parseStep(line string) (s step, err error) {
	line, s.repeats = strings.CutPrefix(line, "eventually ")
	line, s.merges = strings.CutPrefix(line, "merging ")
	if rest, sets := strings.CutPrefix(line, "set "); sets {
		s.variable, line, _ = strings.Cut(rest, " ")
	}
	s.command, s.fails = strings.CutPrefix(line, "! ")
	for _, arg := range word.FindAllString(s.command, -1) {
		s.args = append(s.args, strings.Trim(arg, "'"))
	}
	switch {
	case s.command == stateCommand:
		s.repeats = true
	case len(s.args) < 2 || s.args[0] != "kubectl" && s.args[0] != "helm":
		return s, errors.New("a step is kubectl, helm or state")
	}
	return s, nil
}

// verify says how the cluster's answer falls short of the script. Without it, sides that all
// fail alike, or have all not begun, would pass.
func (s step) verify(a answer) error {
	if failed := a.exitCode != 0; failed != s.fails {
		return fmt.Errorf("the exit code is %d:\n%s", a.exitCode, strings.Join(a.lines(), "\n"))
	}
	for _, want := range s.prints {
		if lines := a.lines(); !slices.Contains(lines, want) {
			subject, _, _ := strings.Cut(want, " ")
			if s.command == stateCommand {
				lines = a.parts[subject]
			}
			return fmt.Errorf("the line %q is missing from:\n%s", want, strings.Join(lines, "\n"))
		}
	}
	return nil
}

func TestParseStep(t *testing.T) {
	s, err := parseStep(`eventually ! kubectl patch --patch '{"a": 1}'`)
	if want := []string{"kubectl", "patch", "--patch", `{"a": 1}`}; err != nil || !s.repeats || !s.fails || !slices.Equal(s.args, want) {
		t.Errorf("got %+v, %v", s, err)
	}
	for _, line := range []string{"  > early", "eventualy kubectl get pods", "kubectl", " "} {
		if _, err := parseStep(line); err == nil {
			t.Errorf("%q is taken for a step", line)
		}
	}
}
