package mirrors

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// The limits on one binding's Events.
const (
	eventWorkers = 2
	eventRate    = 10 // a second
	eventBurst   = 100
	// eventPause is the least time between two writes of one Event.
	eventPause = 10 * time.Second
)

// EventRelay repeats the cluster's Events about copies and sources in the workspace.
type EventRelay struct {
	*reconcile.Runner[report.Key]
	sources   *Sources
	createdAt time.Time
	limiter   flowcontrol.RateLimiter
	sent      reconcile.Memory[report.Key, sentEvent]
	// about has the Events by the UIDs of their objects.
	about view.Index[string, report.Key]
}

type sentEvent struct {
	version string
	subject types.UID
	at      time.Time
}

// NewEventRelay makes a relay. It works once it is run.
func NewEventRelay(env *reconcile.Env, sources *Sources) *EventRelay {
	r := &EventRelay{sources: sources, createdAt: time.Now(), limiter: flowcontrol.NewTokenBucketRateLimiter(eventRate, eventBurst)}
	r.Runner = reconcile.NewRunner(env, reconcile.Config[report.Key]{
		Workers: eventWorkers, ReportKey: func(key report.Key) report.Key { return key }, Reconcile: r.reconcile,
	})
	return r
}

// EventChanged queues an Event of the cluster's, and Warnings first.
func (r *EventRelay) EventChanged(change informer.Event) {
	event := change.Object()
	key := report.Key{Resource: kube.Events.GroupResource(), ClusterNamespace: event.GetNamespace(), Name: event.GetName()}
	key.ClusterNamespace, key.Name = strings.Clone(key.ClusterNamespace), strings.Clone(key.Name) // a part of the cached object would keep all of it
	if change.New == nil {
		r.about.Set(key)
	} else {
		r.about.Set(key, strings.Clone(fields.String(event.Object, "involvedObject", "uid")))
	}
	r.Enqueue(key, change.New == nil || !isWarning(event))
}

func isWarning(event *unstructured.Unstructured) bool {
	return fields.String(event.Object, "type") == corev1.EventTypeWarning
}

func (r *EventRelay) queueAbout(reader *view.Reader, source *unstructured.Unstructured) {
	cache, err := reader.Events()
	if err != nil {
		return // their list will queue them all
	}
	for _, key := range r.about.Members(string(source.GetUID())) {
		if event := cache.Get(key.ClusterNamespace, key.Name); event != nil {
			r.Enqueue(key, !isWarning(event))
		}
	}
}

func (r *EventRelay) reconcile(ctx context.Context, p *reconcile.Pass, key report.Key) (reconcile.Result, error) {
	result, err := r.step(ctx, p, key)
	if result == reconcile.Done {
		p.Unsubscribe() // EventChanged hears of its next version
	}
	return result, err
}

func (r *EventRelay) step(ctx context.Context, p *reconcile.Pass, key report.Key) (reconcile.Result, error) {
	cache, err := p.Events()
	if err != nil {
		return reconcile.Pending, err
	}
	cached, last := cache.Get(key.ClusterNamespace, key.Name), r.sent.Get(key)
	if cached == nil {
		r.sent.Set(key, sentEvent{})
		return reconcile.Gone, nil
	}
	if isWarning(cached) {
		p.SetUrgent()
	} else if p.Defer(p.RolloutsAndMirrors) {
		return reconcile.Pending, nil
	}
	event, err := kube.As[corev1.Event](cached)
	if err != nil {
		return reconcile.Done, nil
	}
	at, mapped := p.KeyInCluster(key.Resource, cached)
	if !mapped {
		return reconcile.Pending, nil
	}
	about := event.InvolvedObject
	res, err := p.ResourceOf(about.GroupVersionKind().GroupKind())
	if err != nil {
		return reconcile.Pending, err
	}
	if res == nil {
		return reconcile.Done, nil
	}
	_, subject, err := r.sources.counterpart(p.Reader, res, p.KeyOf(res.Name, at.Namespace, about.Name), about.UID)
	if subject == nil {
		return reconcile.Pending, err
	}
	if last.version == event.ResourceVersion && last.subject == subject.GetUID() {
		return reconcile.Done, nil
	}
	p.Unsubscribe() // the subject's changes must not cut a delay short
	if left := eventPause - time.Since(last.at); left > 0 {
		p.After(left)
		return reconcile.Pending, nil
	}
	// One from before this engine's time may have been relayed by the last.
	if err := r.relay(ctx, p, event, subject, last.version == "" && event.CreationTimestamp.Time.Before(r.createdAt)); err != nil {
		p.Log.Debug("cannot relay an Event", append(p.LogKey(), "cause", err)...)
		p.Retry()
		return reconcile.Pending, nil
	}
	return reconcile.Done, nil
}

func (r *EventRelay) relay(ctx context.Context, p *reconcile.Pass, event *corev1.Event, subject *unstructured.Unstructured, mayBeThere bool) error {
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	wrote, err := events.Relay(ctx, p.Workspace, p.Target(), event, subject, mayBeThere)
	if err != nil {
		return err
	}
	if wrote {
		p.CountWrite(p.Key, reconcile.RelayEvent)
	}
	r.sent.Set(p.Key, sentEvent{strings.Clone(event.ResourceVersion), types.UID(strings.Clone(string(subject.GetUID()))), time.Now()})
	return nil
}
