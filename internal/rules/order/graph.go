package order

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Graph has the places of the objects that have one. The zero value is empty, and
// it is safe for concurrent use.
type Graph struct {
	mu         sync.RWMutex
	places     map[ID]Place
	dependants map[ID]map[ID]struct{}
	groups     map[Group][]member // each sorted
}

type member struct {
	wave int32
	id   ID
}

// compare puts the last name of a wave first. Objects tend to be applied in the
// order of their names, so a wait that names that one seldom has to change.
func (m member) compare(other member) int {
	return cmp.Or(cmp.Compare(m.wave, other.wave), other.id.compare(m.id))
}

// Set gives an object a place, or with an empty one removes it. It reports whether
// that changed anything.
func (g *Graph) Set(id ID, place Place) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.places[id].equal(place) {
		return false
	}
	if g.remove(id); place.Empty() {
		return true
	}
	if g.places == nil {
		g.places, g.dependants, g.groups = map[ID]Place{}, map[ID]map[ID]struct{}{}, map[Group][]member{}
	}
	g.places[id] = place
	for _, dependency := range place.DependsOn {
		if g.dependants[dependency] == nil {
			g.dependants[dependency] = map[ID]struct{}{}
		}
		g.dependants[dependency][id] = struct{}{}
	}
	if wave := place.Wave; wave != nil {
		joining := member{wave.Number, id}
		at, _ := slices.BinarySearchFunc(g.groups[wave.Group], joining, member.compare)
		g.groups[wave.Group] = slices.Insert(g.groups[wave.Group], at, joining)
	}
	return true
}

func (g *Graph) remove(id ID) {
	place := g.places[id]
	delete(g.places, id)
	for _, dependency := range place.DependsOn {
		if delete(g.dependants[dependency], id); len(g.dependants[dependency]) == 0 {
			delete(g.dependants, dependency)
		}
	}
	if wave := place.Wave; wave != nil {
		at, _ := slices.BinarySearchFunc(g.groups[wave.Group], member{wave.Number, id}, member.compare)
		if g.groups[wave.Group] = slices.Delete(g.groups[wave.Group], at, at+1); len(g.groups[wave.Group]) == 0 {
			delete(g.groups, wave.Group)
		}
	}
}

// DropKind removes all objects of a kind.
func (g *Graph) DropKind(kind schema.GroupKind) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id := range g.places {
		if id.Kind == kind {
			g.remove(id)
		}
	}
}

// Place returns an object's place, which is empty if it has none.
func (g *Graph) Place(id ID) Place {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.places[id]
}

// Dependencies returns every object that some reference names.
func (g *Graph) Dependencies() []ID {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.Collect(maps.Keys(g.dependants))
}

// Involves reports whether an object has a place, or some reference names it.
func (g *Graph) Involves(id ID) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	_, placed := g.places[id]
	return placed || g.dependants[id] != nil
}

// split returns the members of a wave's group that are below it and above it.
func (g *Graph) split(wave *Wave) (lower, higher []member) {
	if wave == nil {
		return nil, nil
	}
	members := g.groups[wave.Group]
	start := sort.Search(len(members), func(i int) bool { return members[i].wave >= wave.Number })
	end := sort.Search(len(members), func(i int) bool { return members[i].wave > wave.Number })
	return members[:start], members[end:]
}

// lower returns the members of the waves below an object's, lowest first.
func (g *Graph) lower(id ID, place Place) []member {
	g.mu.RLock()
	defer g.mu.RUnlock()
	members, _ := g.split(place.Wave)
	// The graph may still have the object itself in the wave that it has just left.
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.id == id })
}

// search is a walk through the graph, breadth first, that takes each member of a
// group once, however many waves lead to it.
type search struct {
	// from has the object from which each was reached.
	from    map[ID]ID
	reached []ID
	taken   map[Group]int
}

// walk visits all that step leads to from start, and start itself only if that
// lies on a cycle.
func walk(start ID, step func(*search, ID)) *search {
	s := &search{from: map[ID]ID{}, taken: map[Group]int{}}
	step(s, start)
	for i := 0; i < len(s.reached); i++ {
		if s.reached[i] != start {
			step(s, s.reached[i])
		}
	}
	return s
}

func (s *search) reach(id, from ID) {
	if !s.has(id) {
		s.from[id], s.reached = from, append(s.reached, id)
	}
}

func (s *search) has(id ID) bool {
	_, ok := s.from[id]
	return ok
}

// earlier finds all that start waits for, directly or not.
func (g *Graph) earlier(start ID, startPlace Place) *search {
	return walk(start, func(s *search, id ID) {
		place := g.places[id]
		if id == start {
			place = startPlace
		}
		for _, dependency := range place.DependsOn {
			s.reach(dependency, id)
		}
		if lower, _ := g.split(place.Wave); len(lower) > 0 && len(lower) > s.taken[place.Wave.Group] {
			for _, m := range lower[s.taken[place.Wave.Group]:] {
				if m.id != id {
					s.reach(m.id, id)
				}
			}
			s.taken[place.Wave.Group] = len(lower)
		}
	})
}

// later finds all that waits for start, directly or not.
func (g *Graph) later(start ID) *search {
	return walk(start, func(s *search, id ID) {
		for dependant := range g.dependants[id] {
			s.reach(dependant, id)
		}
		wave := g.places[id].Wave
		if _, higher := g.split(wave); len(higher) > 0 && len(higher) > s.taken[wave.Group] {
			for _, m := range higher[:len(higher)-s.taken[wave.Group]] {
				s.reach(m.id, id)
			}
			s.taken[wave.Group] = len(higher)
		}
	})
}

// cycle returns a shortest way from an object back to itself, with it at both
// ends, or nil.
func (g *Graph) cycle(id ID, place Place) []ID {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if len(g.dependants)+len(place.DependsOn) == 0 {
		return nil // waves alone make none
	}
	s := g.earlier(id, place)
	if !s.has(id) {
		return nil
	}
	way := []ID{id}
	for at := s.from[id]; at != id; at = s.from[at] {
		way = append(way, at)
	}
	way = append(way, id)
	slices.Reverse(way)
	return way
}

// After returns, sorted, the objects that come after one, directly or not, and so
// are deleted before it. The members of a cycle have no order among themselves.
func (g *Graph) After(id ID) []ID {
	g.mu.RLock()
	defer g.mu.RUnlock()
	s := g.later(id)
	after := s.reached
	if s.has(id) {
		after = slices.DeleteFunc(after, g.earlier(id, g.places[id]).has)
	}
	slices.SortFunc(after, func(a, b ID) int { return b.compare(a) })
	return after
}
