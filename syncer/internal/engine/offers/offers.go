// Package offers keeps in the workspace a read-only picture of what the cluster offers:
// classes, volumes and nodes. Package offered has the rules. Nothing here writes to the cluster.
package offers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// The writes, as labels of the metric wsync_writes_total.
const (
	writeOffer  reconcile.Action = "offer"
	deleteOffer reconcile.Action = "delete-offer"
)

// Reconciler has one key for each name in the workspace that shows, or may show, an object of the cluster's.
type Reconciler struct {
	*reconcile.Runner[key]
	terms   []*offered.Terms
	started sync.Map // a schema.GroupResource to its *view.Offer
	users   users
	memos   reconcile.Memory[report.Key, memo]
}

type key struct {
	resource schema.GroupResource
	name     string
}

// New makes a reconciler. It shows a kind once it is run, and Start has been called for that.
func New(env *reconcile.Env, terms []*offered.Terms) *Reconciler {
	r := &Reconciler{terms: terms}
	r.Runner = reconcile.NewRunner(env, reconcile.Config[key]{Workers: 2, Reconcile: r.reconcile, ReportKey: func(k key) report.Key {
		return report.Key{Resource: k.resource, Namespace: r.offer(k.resource).Namespace, Name: k.name, Mirror: true}
	}})
	return r
}

func (r *Reconciler) offer(resource schema.GroupResource) *view.Offer {
	stored, _ := r.started.Load(resource)
	offer, _ := stored.(*view.Offer)
	return offer
}

// Started reports whether Start has been called for a kind.
func (r *Reconciler) Started(terms *offered.Terms) bool {
	return r.offer(terms.Resource.GroupResource()) != nil
}

// Start takes up a kind.
func (r *Reconciler) Start(offer *view.Offer) {
	resource := offer.Resource.GroupResource()
	r.started.Store(resource, offer)
	for _, name := range r.users.names(resource) {
		r.AddBacklog(key{resource, name})
	}
}

// Found queues the names that a list of the workspace has shown, for a kind that has started.
func (r *Reconciler) Found(terms *offered.Terms, names []string) {
	if resource := terms.Resource.GroupResource(); !r.offer(resource).Watched() {
		for _, name := range names {
			r.AddBacklog(key{resource, name})
		}
	}
}

// ShownChanged queues an object that the workspace has, which no source or user may lead to.
func (r *Reconciler) ShownChanged(offer *view.Offer, event informer.Event) {
	if event.New != nil && offer.Concerns(event.New) {
		r.Enqueue(key{offer.Resource.GroupResource(), event.New.GetName()}, event.Backlog)
	}
}

// Settled reports whether all that can be shown for now has been looked at.
func (r *Reconciler) Settled(reader *view.Reader) bool {
	for _, terms := range r.terms {
		if offer := r.offer(terms.Resource.GroupResource()); offer != nil && reader.Loading(offer) {
			return false
		}
	}
	return r.Idle()
}

// SourceChanged queues the names of an object in the cluster. One that needs a user is reached through that.
func (r *Reconciler) SourceChanged(offer *view.Offer, event informer.Event) {
	if offer.User != nil {
		return
	}
	resource := offer.Resource.GroupResource()
	r.started.Store(resource, offer) // the cache may be ahead of Start
	for _, name := range offer.Names(event.Object().GetName()) {
		r.Enqueue(key{resource, name}, event.Backlog)
	}
}

func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, k key) (reconcile.Result, error) {
	offer := r.offer(k.resource)
	if _, err := p.Fleet(); err != nil {
		return reconcile.Pending, err // the target may be gone
	}
	desired, err := r.desired(ctx, p, offer, k)
	if err != nil {
		return reconcile.Pending, err
	}
	shown, err := p.Shown(offer)
	if err != nil {
		return reconcile.Pending, err
	}
	current := shown.Get(offer.Namespace, k.name)
	if p.CachesBehind(current, nil) {
		return reconcile.Pending, nil
	}
	w := writer{pass: p, offer: offer, memo: r.memos.Get(p.Key)}
	err = w.step(ctx, current, desired)
	r.memos.Set(p.Key, w.memo)
	if offer.Unlisted(current) && events.WarnUnlisted(ctx, p.Workspace, p.Target(), k.resource, current) != nil {
		p.Retry()
	}
	if desired == nil && !w.owns(current) && !r.users.has(k) {
		return reconcile.Gone, err
	}
	return reconcile.Done, err
}

// desired returns what the workspace is to have under the key's name, or nil.
func (r *Reconciler) desired(ctx context.Context, p *reconcile.Pass, offer *view.Offer, k key) (*unstructured.Unstructured, error) {
	name := offer.SourceName(k.name)
	if name == "" {
		return nil, nil
	}
	sources, err := p.Offered(offer)
	if err != nil {
		return nil, err
	}
	in := offered.Input{Name: k.name, Source: sources.Get(offer.Namespace, name)}
	used := in.Source != nil
	if used && offer.User != nil {
		used, in.Claim, err = r.findUser(ctx, p, offer.User, k, in.Source)
	}
	if err != nil || !used {
		return nil, err
	}
	return offer.Show(in), nil
}

// step takes the key's object in the workspace towards desired. Either may be nil.
func (w *writer) step(ctx context.Context, current, desired *unstructured.Unstructured) error {
	switch {
	case current != nil && !w.owns(current): // the tenant's own, or another target's
		if w.uid != "" {
			w.warn(ctx, current, "it was deleted or replaced here, which changes nothing in the cluster")
		}
		w.memo = memo{}
	case current == nil && desired == nil:
		w.memo = memo{}
	case desired == nil:
		return w.remove(ctx, current)
	case current == nil:
		return w.create(ctx, desired)
	case kube.Terminating(current):
		w.uid = current.GetUID()
		return w.release(ctx, current)
	case offered.InStep(current, desired):
		w.memo = memo{uid: current.GetUID()}
	default:
		return w.update(ctx, current, desired)
	}
	return nil
}

func (w *writer) owns(obj *unstructured.Unstructured) bool {
	return marks.MirrorTarget(obj) == w.pass.Target()
}
