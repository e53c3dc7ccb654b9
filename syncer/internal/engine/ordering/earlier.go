package ordering

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// AwaitEarlier returns nil once all that comes before an original is healthy.
func (o *Order) AwaitEarlier(ctx context.Context, p *reconcile.Pass, pair view.Pair) error {
	key := pair.Key
	place := o.place(pair.Original, key.Namespace)
	if place.Empty() {
		return nil
	}
	if place.Wave != nil {
		if key.Namespace != "" && kube.GoneOrTerminating(p.OriginalNamespace(key)) {
			// The lower waves may be missing just because they were deleted first.
			return reconcile.Waiting("the deletion of its namespace")
		}
		if unknown := view.AsUnknown(p.Complete(view.ToStartWave)); unknown != nil {
			return reconcile.Waiting(fmt.Sprintf("the list of %s, which may have members of a lower wave", unknown.Resource))
		}
	}
	asked := map[order.ID]*verdict{}
	var blocked order.Wait
	p.Await(func() bool {
		p.Subscribe(&o.originalsChanged, "", "") // any change of the graph may mend a fault
		blocked = o.originals.Wait(idOf(pair.Resource, key.Namespace, key.Name), place, func(id order.ID) order.State {
			if asked[id] == nil {
				asked[id] = o.judge(id)
			}
			if asked[id].specVersion == "" && asked[id].standIn == nil && showsCompleted(p.Reader, pair, place, id) {
				return order.State{}
			}
			return asked[id].state
		})
		return blocked.Fault == ""
	})
	if blocked.Over() {
		return cmp.Or(confirmGraph(p), confirmCurrent(ctx, p, place.DependsOn, asked))
	}
	for _, link := range blocked.Chain {
		asked[link.ID].subscribe(p.Reader)
		if err := asked[link.ID].standIn; err != nil {
			return err
		}
	}
	// A fault may pass too: manifests that reverse an order make a cycle on their way in.
	return reconcile.Passing(blocked.Reason(), blocked.String())
}

// confirmGraph follows the reading of a graph. That is not pinned, and loses the objects of a resource that is replaced.
func confirmGraph(p *reconcile.Pass) error {
	if p.ResourcesChanged() {
		return reconcile.ErrCachesBehind
	}
	return nil
}

// showsCompleted reports whether the original shows that a run which no longer exists had
// completed: the original depends on that run, and another cluster has run its present spec.
func showsCompleted(r *view.Reader, pair view.Pair, place order.Place, run order.ID) bool {
	observed, told := fields.Generation(kube.StatusOf(pair.Original)["observedGeneration"])
	if pair.Copy != nil || !told || observed != pair.Original.GetGeneration() || !slices.Contains(place.DependsOn, run) {
		return false
	}
	res, _ := r.ResourceOf(run.Kind)
	return res != nil && res.Kind.Run != nil && r.Synced(res) == nil
}

// confirmCurrent returns nil if the verdicts are on the originals that the workspace has now.
// Each resource has its own watch, so a dependant's change can overtake an earlier one of its dependency.
func confirmCurrent(ctx context.Context, p *reconcile.Pass, dependencies []order.ID, asked map[order.ID]*verdict) error {
	for _, id := range dependencies {
		if id.Kind == health.NamespaceKind {
			continue
		}
		current := false
		if res, _ := p.ResourceOf(id.Kind); res != nil { // a verdict may be newer than the pass
			live, err := p.Workspace.Metadata.Find(ctx, kube.Ref{Resource: res.Workspace.Resource, Namespace: id.Namespace, Name: id.Name})
			if err != nil {
				return p.WorkspaceErr(err)
			}
			current = kube.SpecVersionOf(res.AsOriginal(live)) == asked[id].specVersion
		}
		if !current {
			asked[id].subscribe(p.Reader)
			return reconcile.Waiting(fmt.Sprintf("the latest change of %s to reach the agent", id))
		}
	}
	return nil
}
