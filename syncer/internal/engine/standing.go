package engine

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// This file knows the workspace's targets, and how this one stands to each namespace.

// fleetView is the targets at one moment, with what has been worked out from them.
type fleetView struct {
	placement.Fleet
	standings sync.Map // the namespace's name to a knownStanding
}

type knownStanding struct {
	placement.Standing
	version string
}

func (e *Engine) me() string { return e.binding.Spec.SyncTarget }

// targetChanged keeps the fleet current. It reports whether this binding's own
// target has gone.
func (e *Engine) targetChanged(event informer.Event) (lost bool) {
	replaced := event.Old != nil && event.New != nil && event.Old.GetUID() != event.New.GetUID()
	if event.Object().GetName() == e.me() {
		lost = replaced || going(event.New)
		e.targetLost.Store(lost)
		e.Changed()
	}
	if event.Old != nil && event.New != nil && !replaced && event.Old.GetGeneration() == event.New.GetGeneration() &&
		reflect.DeepEqual(placement.ReadTarget(event.Old), placement.ReadTarget(event.New)) {
		return lost
	}
	before, name := e.fleet.Load(), event.Object().GetName()
	if before != nil && event.Backlog && event.Old == nil && name != e.me() && reflect.DeepEqual(before.Fleet[name], placement.ReadTarget(event.New)) {
		return lost // the first event of this list has read them all
	}
	e.fleet.Store(&fleetView{Fleet: placement.ReadFleet(e.target.All())})
	// Its own report on its resources changes nothing for it.
	if before == nil || event.Backlog || name != e.me() || event.Old == nil || event.New == nil ||
		event.Old.GetGeneration() != event.New.GetGeneration() || !maps.Equal(event.Old.GetLabels(), event.New.GetLabels()) {
		e.requeueAll()
	}
	return lost
}

// ownFleet returns the targets, or nil unless this binding's is among them and valid.
func (e *Engine) ownFleet() *fleetView {
	fleet := e.fleet.Load()
	if fleet == nil || e.targetLost.Load() {
		return nil
	}
	if own, exists := fleet.Fleet[e.me()]; !exists || own.Err != nil {
		return nil
	}
	return fleet
}

// standing returns how this target stands to a namespace, and whether that can be
// told yet.
func (e *Engine) standing(namespace string) (s placement.Standing, known bool) {
	if naming.IsSystem(namespace) {
		return s, true
	}
	return e.standingOf(e.namespaces.Get("", namespace))
}

func (e *Engine) standingOf(namespace *unstructured.Unstructured) (s placement.Standing, known bool) {
	fleet := e.ownFleet()
	if namespace == nil || fleet == nil {
		return s, false
	}
	stored, _ := fleet.standings.Load(namespace.GetName())
	last, _ := stored.(knownStanding)
	if last.version != versionOf(namespace) {
		last = knownStanding{fleet.Standing(e.me(), placement.ReadNamespace(namespace)), versionOf(namespace)}
		fleet.standings.Store(namespace.GetName(), last)
		if last.Contested && last.Role != placement.Outside {
			e.peers.want()
		}
	}
	return last.Standing, true
}

// selects reports whether this target serves a namespace of the workspace, and
// whether that can be told yet.
func (e *Engine) selects(namespace string) (selected, known bool) {
	if namespace == "" {
		return true, true
	}
	s, known := e.standing(namespace)
	return s.Serves(), known && s.Role != placement.Unplaced
}

// standingFor is standing for any object. A cluster-scoped one is on every target
// that syncs its resource.
func (k *kind) standingFor(namespace string) (s placement.Standing, known bool) {
	if namespace != "" {
		return k.standing(namespace)
	}
	fleet := k.ownFleet()
	if fleet == nil {
		return s, false
	}
	s = placement.Standing{Role: placement.Serving, Members: fleet.Holding(k.me(), k.resource.String())}
	if s.Contested = len(s.Members) > 1; s.Contested {
		k.peers.want()
		// Nothing stores a home for these, so it passes on when a heartbeat lapses.
		s.Members = slices.DeleteFunc(s.Members, func(target string) bool { return !k.staleSince(target).IsZero() })
	}
	return s, true
}
