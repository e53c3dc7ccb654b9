package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/syncer/internal/engine/discovery"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// An export's workspaces may all fail at once, so each tries again rarely, and relies on being woken.
const (
	lastRetryInOutage = time.Minute
	// lastRetryWhenStopped is also for a workspace that refuses the agent.
	lastRetryWhenStopped = 5 * time.Minute
)

// enrolled is the link of a workspace that has joined through an export.
type enrolled struct {
	c       *connection
	spec    *v1alpha1.Enrolment
	share   *exportShare
	leave   func()
	current atomic.Pointer[heartbeat.Enrolment]
	// changed is raised by whatever may end a failure.
	changed wake.Signal

	// failures counts those in a row, the last of which was to be followed by a try at retryAt.
	failures int
	retryAt  time.Time
}

func (c *connection) newEnrolled(ctx context.Context) *enrolled {
	e := &enrolled{c: c, spec: c.renderer.Binding.Spec.Enrolment, changed: wake.New()}
	e.share, e.leave = c.shares.join(ctx, c.Agent, e)
	return e
}

func (e *enrolled) close()                        { e.leave() }
func (e *enrolled) sharedAPIs() *discovery.Shared { return &e.share.apis }
func (e *enrolled) certificates() *certificates   { return &e.share.certificates }

// unprovenDefaults has none: no release that enrols workspaces lacks a right for the later defaults.
func (*enrolled) unprovenDefaults() []string { return nil }

func (e *enrolled) newEnrolment() *heartbeat.Enrolment {
	enrolment := &heartbeat.Enrolment{Enrolment: *e.spec, Resources: e.c.renderer.Resources, Pool: e.share.pool}
	e.current.Store(enrolment)
	return enrolment
}

func (e *enrolled) watchTunnelRights(ctx context.Context, observe func(string)) {
	e.share.followTunnelRights(ctx, observe)
}

// noteAPIBinding takes any of the workspace's, as the shard's watch shows it.
func (e *enrolled) noteAPIBinding(obj *unstructured.Unstructured) {
	if current := e.current.Load(); current != nil && obj.GetUID() == e.spec.APIBindingUID && current.NoteAPIBinding(obj.GetResourceVersion()) {
		e.wake()
	}
}

// wake has a connection that has failed try again, and one that is syncing do what is due.
func (e *enrolled) wake() {
	e.changed.Raise()
	e.c.heartbeatDue.Raise()
}

// doubled returns a pause that doubles with each failure.
func doubled(first time.Duration, failures int, last time.Duration) time.Duration {
	return min(first<<min(failures-1, 20), last)
}

func (e *enrolled) heartbeatRetry(failures int) time.Duration {
	return doubled(min(e.c.config.HeartbeatInterval, lastRetry), failures, lastRetryWhenStopped)
}

func (e *enrolled) awaitRetry(ctx context.Context, cause error) bool {
	if time.Since(e.retryAt) > 2*lastRetryInOutage {
		e.failures = 0 // it has been syncing since
	}
	e.failures++
	last := lastRetryInOutage
	if stop := new(heartbeat.Stop); errors.As(cause, &stop) {
		last = lastRetryWhenStopped
		defer e.watchRecord()()
	} else if apierrors.IsUnauthorized(cause) || apierrors.IsForbidden(cause) {
		last = lastRetryWhenStopped
	}
	// The first pause also bounds how often a tenant can wake the connection.
	if !schedule.Sleep(ctx, "connection", firstRetry) {
		return false
	}
	pause := doubled(firstRetry, e.failures, last)
	select {
	case <-ctx.Done():
	case <-time.After(pause - schedule.From(ctx).Jitter(pause/4) - firstRetry):
	case <-e.changed:
		e.changed.Raise() // it counts below, whichever case Go has picked of those that were ready
	}
	live := schedule.Woke(ctx, "connection")
	select {
	case <-e.changed:
		e.failures = 0 // what has changed may take a moment to have its effect
	default:
	}
	e.retryAt = time.Now()
	return live
}

// watchRecord has `wsync release` take effect at once. All stopped bindings share the watch.
func (e *enrolled) watchRecord() (stop func()) {
	ref, cluster := record.Ref(e.c.renderer.Binding), e.c.cluster
	records, release := cluster.Watch(informer.Source{
		Client: cluster.Client.Metadata, Ref: kube.Ref{Resource: ref.Resource, Namespace: ref.Namespace}, LabelSelector: marks.Binding,
		DropManagedFields: true, Trim: func(obj *unstructured.Unstructured) { obj.SetAnnotations(nil) },
	})
	keeper := e.c.keeper
	unsubscribe := records.Subscribe(informer.Handler{Binding: e.c.name, Object: func(event informer.Event) {
		if event.Object().GetName() == ref.Name && (event.New == nil || kube.VersionBefore(keeper.Record().Version(), event.New.GetResourceVersion())) {
			e.changed.Raise()
		}
	}})
	return func() {
		unsubscribe()
		release()
	}
}
