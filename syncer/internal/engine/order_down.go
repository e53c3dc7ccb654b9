package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// awaitEarlier keeps body from being applied until all that comes before its
// original is healthy.
func (o *object) awaitEarlier(ctx context.Context, body *unstructured.Unstructured) error {
	place := o.place(o.original, o.key.Namespace)
	if place.Empty() || o.exemptFromOrder(body) {
		return nil
	}
	verdicts := &o.ordering.verdicts
	watch := func(v *verdict) { verdicts.watch(v, o.key, o.queue.Add) }
	graph := verdicts.of(theGraph)
	if place.Wave != nil {
		if o.key.Namespace != "" && going(o.originalNamespace(o.key)) {
			// The lower waves may be missing just because they were deleted first.
			return waiting("the deletion of its namespace")
		}
		if resource, found := o.unheard(); found {
			watch(graph)
			return waiting(fmt.Sprintf("the list of %s, which may have members of a lower wave", resource))
		}
	}
	asked := map[order.ID]*verdict{}
	wait := o.ordering.originals.Wait(o.orderID(o.key.Namespace, o.key.Name), place, func(id order.ID) order.State {
		if asked[id] == nil {
			asked[id] = o.judge(id)
		}
		if asked[id].edition == "" && o.vouchesFor(id, place) {
			return order.State{}
		}
		return asked[id].state
	})
	if wait.Over() {
		for _, id := range place.DependsOn {
			if current, err := o.isCurrent(ctx, id, asked[id]); !current {
				watch(asked[id])
				return cmp.Or(err, waiting(fmt.Sprintf("the latest change of %s to reach the agent", id)))
			}
		}
		return nil
	}
	for _, link := range wait.Chain {
		watch(asked[link.ID])
	}
	if wait.Fault != "" {
		watch(graph)
	}
	// A fault may pass too: manifests that reverse an order make a cycle on their way in.
	return &problem{Problem: report.Problem{Reason: wait.Reason(), Message: wait.String(), Passing: true}}
}

// vouchesFor reports whether the original shows that a run which no longer exists
// had completed: it depends on that, and another cluster has run its present spec.
func (o *object) vouchesFor(id order.ID, place order.Place) bool {
	observed, told := fields.Generation(statusOf(o.original)["observedGeneration"])
	k := o.kindNamed(id.Kind)
	return o.copy == nil && told && observed == o.original.GetGeneration() &&
		k != nil && k.traits.Run != nil && k.listed() && slices.Contains(place.DependsOn, id)
}

// exemptFromOrder reports whether a write starts nothing new: it adopts the copy,
// undoes an edit to it, suspends it for a drain, or steers a run that is under way,
// perhaps to cancel it.
func (o *object) exemptFromOrder(body *unstructured.Unstructured) bool {
	return o.copy != nil && (!o.paired() || o.suspended() || o.started(o.copy) || marks.Annotation(body, marks.Hashes) == marks.Annotation(o.copy, marks.Hashes))
}

// judge returns the verdict on an object, from the caches.
func (e *Engine) judge(id order.ID) *verdict {
	v := e.ordering.verdicts.of(id)
	e.Workspace.Scheduler.Lock(&v.judging)
	defer v.judging.Unlock()
	if !v.judged {
		v.judged = true
		v.state.Why = "cannot be judged; the agent's log has more" // stays after a panic
		facts := e.healthFacts(id)
		v.state, v.edition = e.Renderer.Health.Judge(facts), edition(facts.Original)
		if !facts.Completed && e.Renderer.Health.Completed(facts.Resource, facts.Kind, facts.Original) {
			// It may have run in another cluster, and be pruned while this agent is away.
			e.noteOutcome(id, true)
		}
	}
	return v
}

func (e *Engine) healthFacts(id order.ID) health.Facts {
	f := health.Facts{ID: id}
	if id.Kind == health.NamespaceKind {
		key := namespaceKey(id.Name, e.Mapper.Namespace(id.Name))
		selected, known := e.selects(id.Name)
		f.Resource, f.Elsewhere = kinds.Namespaces, known && !selected
		f.Original, f.Copy, f.InStep = e.originalNamespace(key), e.mappedNamespace(key), func() bool { return e.namespaceReady(key) }
		return f
	}
	k := e.kindNamed(id.Kind)
	if k == nil {
		// Only the workspace can tell the kind of a resource, once it serves that.
		for _, resource := range e.Renderer.Resources {
			if k := e.kind(resource); resource.Group == id.Kind.Group && (k == nil || k.workspace.Resource.Empty()) {
				if f.Resource, f.Unavailable = resource, errNotListed; k != nil {
					f.Unavailable = k.unusable
				}
			}
		}
		return f
	}
	if f.Resource = k.resource; !k.listed() {
		f.Unavailable = cmp.Or(k.trouble(), errNotListed)
		return f
	}
	o := k.cached(e.key(k.resource, id.Namespace, id.Name))
	selected, known := o.selects(id.Namespace)
	f.Kind, f.Namespaced, f.HasStatus, f.Elsewhere = k.traits, k.workspace.Namespaced, k.cluster.HasStatus, known && !selected
	f.AtHome = selected && o.duty().moved
	f.Original, f.Copy, f.InStep = o.original, o.copy, o.inStep
	f.Mirror = o.original == nil && marks.IsMirror(k.originals.Get(id.Namespace, id.Name))
	f.Completed = k.traits.Run != nil && e.completed(id)
	return f
}

var errNotListed = errors.New("not listed yet")

// edition tells one spec of an original from the next.
func edition(original *unstructured.Unstructured) string {
	switch {
	case original == nil:
		return ""
	case original.GetGeneration() == 0:
		return original.GetResourceVersion()
	}
	return fmt.Sprint(original.GetUID(), "@", original.GetGeneration())
}

// isCurrent reports whether a verdict is on the original that the workspace has
// now. Each kind has its own watch, so a dependant's change can overtake an
// earlier one of its dependency.
func (e *Engine) isCurrent(ctx context.Context, id order.ID, v *verdict) (bool, error) {
	k := e.kindNamed(id.Kind)
	if k == nil {
		return true, nil
	}
	live, err := e.Workspace.Metadata.Find(ctx, kube.Ref{Resource: k.workspace.Resource, Namespace: id.Namespace, Name: id.Name})
	if err != nil {
		return false, e.inWorkspace(err)
	}
	return edition(k.asOriginal(e.key(k.resource, id.Namespace, id.Name), live)) == v.edition, nil
}
