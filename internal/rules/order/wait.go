package order

import (
	"fmt"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/events"
)

// maxChain is how far a wait is followed.
const maxChain = 12

// State is how an object stands with those that wait for it. The zero value is
// healthy.
type State struct {
	// Why reads on from the object's name, as in "does not exist".
	Why string
	// Unwritten is set if its copy has yet to be made or updated, so that it may
	// itself be waiting.
	Unwritten bool
	// Bad is set if no object that the binding syncs can have this ID.
	Bad bool
}

// Healthy reports whether nothing need wait for the object.
func (s State) Healthy() bool { return s.Why == "" }

// Link is one object in a chain of waits.
type Link struct {
	ID ID
	// Wave is set if it is waited for as a member of that wave.
	Wave *Wave
}

func (l Link) String() string {
	if l.Wave != nil {
		return fmt.Sprintf("%s (%s)", l.ID, l.Wave)
	}
	return l.ID.String()
}

// Wait is what holds an original back. The zero value is nothing.
type Wait struct {
	// Fault is set if the original's own place is impossible.
	Fault string
	// Chain has what it waits for, what that waits for, and so on.
	Chain []Link
	// Cause is the Why of the last link.
	Cause string
}

// Over reports whether the original may go on.
func (w Wait) Over() bool { return w.Fault == "" && len(w.Chain) == 0 }

// Reason returns that of the Event which tells of the wait.
func (w Wait) Reason() string {
	if w.Fault != "" {
		return events.InvalidOrder
	}
	return events.Waiting
}

// Steps words the chain, one link at a time.
func (w Wait) Steps() []string {
	var steps []string
	for i, link := range w.Chain {
		next := "waits for"
		if i == len(w.Chain)-1 {
			next = w.Cause
		}
		steps = append(steps, fmt.Sprintf("%s, which %s", link, next))
	}
	return steps
}

func (w Wait) String() string {
	if len(w.Chain) == 0 {
		return w.Fault
	}
	return "waiting for " + strings.Join(w.Steps(), " ")
}

// Wait returns what holds back the original with this ID and place. It asks judge
// about each object on which the answer rests, but for the members of a cycle.
func (g *Graph) Wait(id ID, place Place, judge func(ID) State) Wait {
	w := Wait{Fault: g.fault(id, place, judge)}
	for w.Fault == "" && len(w.Chain) < maxChain {
		link, state := g.blocker(id, place, judge)
		if state.Healthy() {
			break
		}
		if w.Chain, w.Cause = append(w.Chain, link), state.Why; !state.Unwritten {
			break
		}
		id, place = link.ID, g.Place(link.ID)
		if fault := g.fault(id, place, judge); fault != "" {
			w.Cause = "cannot start: " + fault
			break
		}
	}
	return w
}

func (g *Graph) fault(id ID, place Place, judge func(ID) State) string {
	if place.Empty() || place.Fault != "" {
		return place.Fault
	}
	for _, dependency := range place.DependsOn {
		if state := judge(dependency); state.Bad {
			return fmt.Sprintf("it depends on %s, which %s", dependency, state.Why)
		}
	}
	var names []string
	for _, member := range g.cycle(id, place) {
		names = append(names, member.String())
	}
	if names == nil {
		return ""
	}
	return "it is in a cycle: " + names[0] + " waits for " + strings.Join(names[1:], ", which waits for ")
}

// blocker returns the first object that comes before one and is not healthy.
func (g *Graph) blocker(id ID, place Place, judge func(ID) State) (Link, State) {
	for _, dependency := range place.DependsOn {
		if state := judge(dependency); !state.Healthy() {
			return Link{ID: dependency}, state
		}
	}
	for _, m := range g.lower(id, place) {
		if state := judge(m.id); !state.Healthy() {
			return Link{m.id, &Wave{place.Wave.Group, m.wave}}, state
		}
	}
	return Link{}, State{}
}
