package placement

import (
	"slices"
)

// Role is what one target is to one namespace.
type Role int

// The roles.
const (
	// Outside: it does not serve the namespace, and no other is fit to. What it has
	// of it is held, as this may be a slip in a selector.
	Outside Role = iota
	// Unplaced: it is eligible, and no eligible target has the namespace yet.
	Unplaced
	// Elsewhere: another target serves the namespace, so its own copies go.
	Elsewhere
	Serving
	// Leaving: it serves the namespace, starts no run in it, and is to hand it over.
	Leaving
)

// NamespaceRole is a target's role, and what follows from the assignment.
type NamespaceRole struct {
	Role Role
	// Members are the targets that serve the namespace, its home first.
	Members Assignment
	// Contested is set if the namespace could be more than one target's.
	Contested bool
}

// Serves reports whether the target keeps copies of the namespace in step.
func (s NamespaceRole) Serves() bool { return s.Role == Serving || s.Role == Leaving }

// Shared reports whether it does so along with others.
func (s NamespaceRole) Shared() bool { return s.Serves() && len(s.Members) > 1 }

// Eligible reports whether a target and a namespace select each other.
func (f Fleet) Eligible(name string, namespace Namespace) bool {
	target, exists := f[name]
	return exists && target.Selector.Matches(namespace.Labels) && namespace.Narrow.Matches(target.Labels)
}

// MayJoin reports whether a target may add itself to another's assignment.
func (f Fleet) MayJoin(name string, namespace Namespace) bool {
	return namespace.Err == nil && namespace.Everywhere && f.Eligible(name, namespace)
}

// members returns the assignment without the targets that have been deleted.
func (f Fleet) members(namespace Namespace) Assignment {
	return slices.DeleteFunc(slices.Clone(namespace.Assignment), func(name string) bool {
		_, exists := f[name]
		return !exists
	})
}

// RoleOf returns the role of the target me in a namespace.
func (f Fleet) RoleOf(me string, namespace Namespace) NamespaceRole {
	s := NamespaceRole{Members: f.members(namespace)}
	var involved int
	var anyEligible, placed bool
	for name, target := range f {
		member, eligible := slices.Contains(s.Members, name), f.Eligible(name, namespace)
		if member || target.Selector.Matches(namespace.Labels) {
			involved++
		}
		anyEligible, placed = anyEligible || eligible, placed || member && eligible
	}
	s.Contested = involved > 1
	switch member := slices.Contains(s.Members, me); {
	case member && !anyEligible:
	case member && f.wantsOut(me, namespace, s.Members):
		s.Role = Leaving
	case member:
		s.Role = Serving
	case placed:
		s.Role = Elsewhere
	case f.Eligible(me, namespace):
		s.Role = Unplaced
	}
	return s
}

func (f Fleet) wantsOut(name string, namespace Namespace, members Assignment) bool {
	surplus := namespace.Err == nil && !namespace.Everywhere && name != members.Home()
	return f[name].Drain != "" || !f.Eligible(name, namespace) || surplus
}

// Holding returns the targets that have a cluster-scoped resource, me among them.
func (f Fleet) Holding(me, resource string) Assignment {
	return slices.DeleteFunc(f.names(), func(name string) bool { return name != me && !slices.Contains(f[name].Resources, resource) })
}
