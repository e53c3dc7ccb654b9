// Package ordering holds writes and deletions back for the objects that the tenant has put
// first. It keeps the graphs of those that have a place in the order; any other object
// costs a look at its annotations. It has no queue: the passes for copies ask it.
package ordering

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// togetherWithin is how far apart deletions may be and still count as made together.
// `kubectl delete -f` sends them one by one, often the lowest first.
const togetherWithin = 2500 * time.Millisecond

// Planner knows what copies should be.
type Planner interface {
	// InStep reports whether the copy was last applied from the present original.
	InStep(*view.Reader, view.Pair) bool
}

// Namespaces provides the mapped namespaces.
type Namespaces interface {
	// Ready reports whether copies can be written to the key's namespace.
	Ready(*view.Reader, report.Key) bool
}

// Order keeps one binding's objects in order.
type Order struct {
	env        *reconcile.Env
	view       *view.View
	planner    Planner
	namespaces Namespaces

	// originals decide what is written first, and copies what is deleted first.
	originals, copies order.Graph
	// originalsChanged tells of any change to that graph.
	originalsChanged view.Feed
	verdicts         verdicts
	outcomes         outcomes
}

// New makes an Order with empty graphs.
func New(env *reconcile.Env, v *view.View, planner Planner, namespaces Namespaces) *Order {
	return &Order{env: env, view: v, planner: planner, namespaces: namespaces, originalsChanged: view.Feed{Urgent: true}}
}

func idOf(res *view.Resource, namespace, name string) order.ID {
	return order.ID{Kind: res.GroupKind(), Namespace: namespace, Name: name}
}

func (o *Order) place(obj *unstructured.Unstructured, namespace string) order.Place {
	return order.Read(obj, namespace, o.env.Binding.Spec.Order)
}

// IndexOriginal keeps the graph of originals current.
func (o *Order) IndexOriginal(res *view.Resource, change view.Change) {
	obj := change.Object()
	id := idOf(res, obj.GetNamespace(), obj.GetName())
	// Not after a list, which may have missed how the run ended.
	if change.New == nil && !change.Backlog && res.Kind.Run != nil && res.AsOriginal(obj) != nil {
		if r, err := o.view.Peek(); err == nil {
			o.NoteEnd(r, res, r.KeyOf(res.Name, id.Namespace, id.Name), obj)
		}
	}
	switch before := o.originals.Place(id); {
	case before.Wave != nil && kube.GoneOrTerminating(change.New):
		// The original holds its wave a little longer. Otherwise replacing it, or deleting
		// the waves from the lowest up, would start those that it has kept back.
		time.AfterFunc(togetherWithin, func() {
			o.env.Cluster.Scheduler.Yield("timer", id.String())
			if r, err := o.view.Peek(); err != nil || slices.Contains(r.Resources(), res) {
				o.placeOriginal(res, id, change)
			}
		})
	case !before.Empty() || !o.place(change.New, id.Namespace).Empty():
		o.placeOriginal(res, id, change)
	}
}

// placeOriginal gives an original the place that it has in the cache.
func (o *Order) placeOriginal(res *view.Resource, id order.ID, change view.Change) {
	before := o.originals.Place(id)
	if !setLatest(&o.originals, id, func() order.Place {
		if original := res.AsOriginal(change.Latest()); !kube.GoneOrTerminating(original) {
			return o.place(original, id.Namespace)
		}
		return order.Place{}
	}) {
		return
	}
	o.originalsChanged.Publish("", "")
	o.verdicts.void(id)
	for _, dependency := range before.DependsOn {
		if !o.originals.Involves(dependency) {
			o.verdicts.void(dependency) // it may never have an event of its own
		}
	}
}

// setLatest stores a place until the graph has the latest, whoever else stores one meanwhile.
// It reports whether that changed anything.
func setLatest(graph *order.Graph, id order.ID, latest func() order.Place) (changed bool) {
	for graph.Set(id, latest()) {
		changed = true
	}
	return changed
}

// IndexCopy keeps the graph of copies current.
func (o *Order) IndexCopy(res *view.Resource, change view.Change) {
	obj := change.New
	if !marks.IsCopy(obj, res.Name, o.env.Binding.Name) {
		obj = change.Old
	}
	if !marks.IsCopy(obj, res.Name, o.env.Binding.Name) {
		return
	}
	// By the copy's own annotation, as the mapped namespaces may not be known yet.
	id := idOf(res, marks.Annotation(obj, marks.Namespace), obj.GetName())
	placed := !o.place(change.Old, id.Namespace).Empty() || !o.place(change.New, id.Namespace).Empty()
	if placed && o.env.Mapper.Namespace(id.Namespace) == obj.GetNamespace() {
		setLatest(&o.copies, id, func() order.Place { return o.place(change.Latest(), id.Namespace) })
	}
}

// DropResource forgets the objects of a resource that has stopped.
func (o *Order) DropResource(res *view.Resource) {
	o.originals.DropKind(res.GroupKind())
	o.copies.DropKind(res.GroupKind())
	o.originalsChanged.Publish("", "")
}
