// Package unlisted warns of the objects that a workspace accepts and that do nothing, such
// as a NetworkPolicy when the binding does not list that resource.
package unlisted

import (
	"context"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Reconciler has one key for each such object.
type Reconciler struct{ *reconcile.Runner[key] }

type key struct {
	resource        *view.Unlisted
	namespace, name string
}

// String keeps the pointer out of the simulator's trace.
func (k key) String() string { return k.resource.Name + " " + k.namespace + "/" + k.name }

// New makes a reconciler. It works once it is run.
func New(env *reconcile.Env) *Reconciler {
	return &Reconciler{reconcile.NewRunner(env, reconcile.Config[key]{Workers: 1, Reconcile: warn, ReportKey: func(k key) report.Key {
		return report.Key{Resource: k.resource.Resource.GroupResource(), Namespace: k.namespace, Name: k.name}
	}})}
}

// Changed queues an object that is new, or has a new spec.
func (r *Reconciler) Changed(resource *view.Unlisted, event informer.Event) {
	if event.New != nil && kube.SpecVersionOf(event.Old) != kube.SpecVersionOf(event.New) {
		r.Enqueue(key{resource, event.New.GetNamespace(), event.New.GetName()}, event.Backlog)
	}
}

// warn leaves the binding's report alone, since the admin has chosen the list.
func warn(ctx context.Context, p *reconcile.Pass, k key) (reconcile.Result, error) {
	objects, err := p.Unlisted(k.resource)
	if err != nil {
		return reconcile.Pending, err
	}
	obj := p.Renderer.Kind(p.Key.Resource).AsOriginal(objects.Get(k.namespace, k.name))
	if kube.GoneOrTerminating(obj) {
		return reconcile.Gone, nil
	}
	if serves, err := p.Serves(k.namespace); !serves {
		return reconcile.Done, err
	}
	if err := events.WarnUnlisted(ctx, p.Workspace, p.Target(), p.Key.Resource, obj); err != nil {
		p.Log.Debug("cannot write an Event", append(p.LogKey(), "cause", err)...)
		p.Retry()
	}
	return reconcile.Gone, nil
}
