package engine

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// The limits on one binding's Events.
const (
	relayRate  = 10 // a second
	relayBurst = 100
	// relayPause is the least time between two writes of one Event.
	relayPause = 10 * time.Second
)

// relay repeats the cluster's Events about copies and sources in the workspace.
type relay struct {
	*Engine
	events  *informer.Informer
	queue   *queue.Queue[report.Key]
	limiter flowcontrol.RateLimiter
	sent    sync.Map // report.Key to relayed
}

type relayed struct {
	version string
	subject types.UID
	at      time.Time
}

func (e *Engine) relayEvents(ctx context.Context) {
	r := &relay{Engine: e, events: e.tasks.use(e.Cluster.Unmarked(kube.Events)), limiter: flowcontrol.NewTokenBucketRateLimiter(relayRate, relayBurst)}
	r.queue, e.relay = queue.New(2, r.sync), r
	e.tasks.subscribe(r.events, informer.Handler{Object: r.changed, Binding: e.binding.Name, Health: func() {
		if err := r.events.Health().Err; err != nil {
			e.Log.Warn("cannot watch the cluster's Events", "cause", err)
		}
	}})
	e.tasks.Go(func() { r.queue.Run(ctx) })
}

func (r *relay) changed(change informer.Event) {
	event := change.Object()
	key := report.Key{Resource: kube.Events.GroupResource(), ClusterNamespace: event.GetNamespace(), Name: event.GetName()}
	switch {
	case change.New == nil:
		r.sent.Delete(key)
		r.waits.clear(key)
	case r.ours(r.mapped.Get("", key.ClusterNamespace)) == nil:
	case fields.String(event.Object, "type") == corev1.EventTypeWarning:
		r.queue.Add(key)
	default:
		r.queue.AddBacklog(key)
	}
}

// mirrorLost has the Events about a source that lives on repeated on its next mirror.
func (r *relay) mirrorLost(source *unstructured.Unstructured) {
	for _, event := range r.events.In(source.GetNamespace()) {
		if fields.String(event.Object, "involvedObject", "uid") == string(source.GetUID()) {
			r.changed(informer.Event{New: event})
		}
	}
}

func (r *relay) sync(ctx context.Context, key report.Key) queue.Result {
	r.waits.clear(key)
	cached, mapped := r.events.Get(key.ClusterNamespace, key.Name), r.ours(r.mapped.Get("", key.ClusterNamespace))
	stored, _ := r.sent.Load(key)
	last, _ := stored.(relayed)
	if cached == nil || mapped == nil {
		return queue.Result{}
	}
	event, err := kube.As[corev1.Event](cached)
	if err != nil {
		return queue.Result{}
	}
	about := metav1.OwnerReference{APIVersion: event.InvolvedObject.APIVersion, Kind: event.InvolvedObject.Kind}
	k, unstarted, unusable := r.findKind(about)
	if k == nil {
		return queue.Result{Retry: unstarted || unusable}
	}
	subject := r.subject(k, key, marks.Annotation(mapped, marks.Namespace), event)
	if subject == nil || last.version == versionOf(cached) && last.subject == subject.GetUID() {
		return queue.Result{}
	}
	if wait := relayPause - time.Since(last.at); wait > 0 {
		return queue.Result{After: wait}
	}
	if r.limiter.Wait(ctx) != nil {
		return queue.Result{}
	}
	// One from before this engine's time may have been relayed by the last.
	unsure := last.version == "" && event.CreationTimestamp.Time.Before(r.createdAt)
	wrote, err := events.Relay(ctx, r.Workspace, r.binding.Spec.SyncTarget, event, subject, unsure)
	if err != nil {
		r.Log.Debug("cannot relay an Event", append(keyAttrs(key), "cause", err)...)
		return queue.Result{Retry: true}
	}
	if wrote {
		r.wrote(key, "relay-event")
	}
	r.sent.Store(key, relayed{versionOf(cached), subject.GetUID(), time.Now()})
	return queue.Result{}
}

// subject returns the workspace's object that an Event is about. If there is none,
// the Event is looked at again when an object of that name changes.
func (r *relay) subject(k *kind, eventKey report.Key, namespace string, event *corev1.Event) (shown *unstructured.Unstructured) {
	key := r.key(k.resource, namespace, event.InvolvedObject.Name)
	r.waits.unless(eventKey, key, r.queue.AddBacklog, func() bool {
		if obj := k.inClusterCache(key.ClusterNamespace, key.Name); obj != nil && obj.GetUID() == event.InvolvedObject.UID {
			shown = k.counterpart(key, obj)
		}
		return shown != nil
	})
	return shown
}
