// Package copies keeps each original's copy in step, carries its status up, and carries
// deletions either way. It gathers the facts, has package decide choose a step, and takes that step.
package copies

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// workers is how many objects of one resource of one binding are in flight. A server
// takes a backlog in larger batches the more there are, and client-go keeps 25 idle connections.
// Far more would wait for the gates' slots, and that counts against their requests' timeout.
const workers = 24

// Namespaces provides the mapped namespaces.
type Namespaces interface {
	// Await returns nil once copies can be written to the namespace of the pass's key.
	Await(*reconcile.Pass) error
}

// Tokens provides the tokens that pods mount.
type Tokens interface {
	// Await returns nil once all that a copy names would work.
	Await(*reconcile.Pass, *unstructured.Unstructured) error
}

// Order holds writes back for others that the tenant has put first.
type Order interface {
	AwaitEarlier(context.Context, *reconcile.Pass, view.Pair) error
	// AwaitLimits adds checks that pass once the namespace's quotas, limits and Pod Security level hold in the cluster.
	AwaitLimits(*reconcile.Pass, view.Pair, *reconcile.Checks) error
	// AwaitLater takes a function that returns the time since its first call for this deletion.
	AwaitLater(p *reconcile.Pass, pair view.Pair, due func() time.Duration) error
	// DeletionPolicy returns the policy with which to delete a copy, given the tenant's.
	DeletionPolicy(view.Pair, *metav1.DeletionPropagation) *metav1.DeletionPropagation
	// NoteEnd notes the outcome of a run that is being removed.
	NoteEnd(r *view.Reader, res *view.Resource, key report.Key, run *unstructured.Unstructured)
}

// Placer shares namespaces with other targets.
type Placer interface {
	// BeginStart keeps any hand-over waiting until end is called.
	BeginStart(context.Context) (end func())
	// ReadHeartbeats brings the view's heartbeats up to date.
	ReadHeartbeats(context.Context) error
}

// Config is what the reconcilers of a binding's resources have in common.
type Config struct {
	Env          *reconcile.Env
	Planner      *Planner
	MassDeletion *MassDeletionCheck
	Namespaces   Namespaces
	Tokens       Tokens
	Order        Order
	Placer       Placer
	// Webhook is set if the agent has one.
	Webhook bool
	// Promote moves any resource's key ahead of its backlog.
	Promote func(report.Key)
}

// Reconciler syncs the originals of one resource.
type Reconciler struct {
	*reconcile.Runner[report.Key]
	config   *Config
	resource *view.Resource

	memos    reconcile.Memory[report.Key, memo]
	pvcLists pvcLists
}

// memo is what the last passes for one key have taught. Losing it costs a request, or some waiting.
type memo struct {
	// futileApply, futileStatus and refusedStatus are digests of writes that are
	// not worth repeating, because the server did not store them as they were sent.
	futileApply, futileStatus, refusedStatus string
	// due times the deletion of a copy, and unobserved its wait for a controller. Both are by its UID.
	due, unobserved stopwatch
	// asked times the need of a list of PVCs, by the version of the original's spec.
	asked stopwatch
	// refusedFill is the version of an original whose spec the workspace would not change, and fillRetry when to try again, if ever.
	refusedFill string
	fillRetry   time.Time
	// mirrorsDue is when a schedule's status stops waiting for its runs' mirrors, or zero if it does not wait.
	mirrorsDue time.Time
	repairs    repairs
}

// stopwatch tells for how long a value has been the same.
type stopwatch struct {
	value string
	since time.Time
}

func (s *stopwatch) elapsed(value string) time.Duration { return time.Since(s.started(value)) }

func (s *stopwatch) started(value string) time.Time {
	if s.since.IsZero() || s.value != value {
		*s = stopwatch{value, time.Now()}
	}
	return s.since
}

// New makes a reconciler. It works once it is run.
func New(config *Config, resource *view.Resource) *Reconciler {
	r := &Reconciler{config: config, resource: resource}
	r.Runner = reconcile.NewRunner(config.Env, reconcile.Config[report.Key]{
		Workers: workers, ReportKey: func(key report.Key) report.Key { return key }, Reconcile: r.reconcile, Routed: true, Timed: true, Size: resource.Size,
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, key report.Key) (reconcile.Result, error) {
	pair, err := p.Pair(r.resource, key)
	switch {
	case p.ShrinkIfUnsynced(pair): // its stand-in will do to find that there is nothing to do
	case err != nil && pair.Original != nil:
		p.Subject = pair.Original
		return reconcile.Pending, err
	case err != nil:
		return r.explainUnknown(p, err)
	}
	o := &object{Pair: pair, pass: p, config: r.config, memo: r.memos.Get(key), pvcLists: &r.pvcLists}
	if o.Copy == nil {
		o.Copy = r.resource.DeletedCopy(key)
		o.copyGone = o.Copy != nil
	}
	switch {
	case o.Original == nil && o.Copy == nil:
		r.memos.Set(key, memo{})
		return reconcile.Gone, nil
	case p.CachesBehind(pair.Original, pair.Copy):
		return reconcile.Pending, nil
	}
	// With an error nothing is selected, and that is all that a copy without an original needs.
	o.placement, err = p.PlacementOf(o.Pair)
	if err != nil && pair.Original != nil {
		return reconcile.Pending, err
	}
	o.writeSelector(ctx)
	result, err := o.step(ctx)
	r.memos.Set(key, o.memo)
	p.Subject = o.Original
	return result, err
}

// explainUnknown tells an original why it waits, if that is for a resource that is failing.
func (r *Reconciler) explainUnknown(p *reconcile.Pass, unknown error) (reconcile.Result, error) {
	inWorkspace, err := p.InWorkspace(r.resource)
	if err != nil {
		return reconcile.Pending, err
	}
	original := r.resource.AsOriginal(inWorkspace.Get(p.Key.Namespace, p.Key.Name))
	if original == nil || p.Stray(p.Key) {
		return reconcile.Gone, nil // if it has a copy, the list of those will queue it
	}
	place, _ := p.PlacementOf(view.Pair{Resource: r.resource, Key: p.Key, Original: original})
	if cause := view.FailureIn(unknown); cause != nil && place.Selected {
		p.Subject = original
		return reconcile.Pending, reconcile.Passing(events.Unavailable, r.resource.Name.String()+": "+cause.Error())
	}
	return reconcile.Pending, unknown
}
