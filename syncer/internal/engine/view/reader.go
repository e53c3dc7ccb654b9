package view

import (
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/partial"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Reader is one pass's sight of the view. It is not safe for concurrent use, and the
// objects that it returns are shared: do not edit them. Its answers are pinned, so they are as
// old as the pass, and say nothing of state that is not pinned, such as an index.
type Reader struct {
	view  *View
	state *state
	// routed is the key that [Routes] and [ResourceRoutes] queue, or zero.
	routed report.Key
	// subscriber is nil if reads neither subscribe nor repeat.
	subscriber *Subscriber
	answers    map[subscription]*unstructured.Unstructured
}

// Begin starts a pass. If the engine routes its changes to a key, routed is that key, and
// otherwise zero. Begin fails until the shared caches are synced.
func (v *View) Begin(routed report.Key, subscriber *Subscriber) (*Reader, error) {
	r := &Reader{view: v, state: v.pin(), routed: routed, subscriber: subscriber}
	if !r.state.ready {
		r.subscribeUnlessRouted()
		return nil, &UnknownError{}
	}
	return r, nil
}

// Peek returns a reader like [Reader.Fresh], for work that has no key to run again.
func (v *View) Peek() (*Reader, error) { return v.Begin(report.Key{}, nil) }

// Fresh returns a reader of the present state, whose reads neither subscribe nor repeat.
// It is for a second look just before a write, and for a scan of many objects.
func (r *Reader) Fresh() *Reader { return &Reader{view: r.view, state: r.view.pin()} }

// Await evaluates a condition that the pass waits for. If it holds, the pass needs no
// news of what the condition has read, and those subscriptions end.
func (r *Reader) Await(condition func() bool) bool {
	if r.subscriber == nil {
		return condition()
	}
	before := r.subscriber.Len()
	holds := condition()
	if holds {
		r.subscriber.truncate(before)
	}
	return holds
}

// Unsubscribe ends the pass's subscriptions so far. It is for a key whose work is done until a route queues it again.
func (r *Reader) Unsubscribe() {
	if r.subscriber != nil {
		r.subscriber.truncate(0)
	}
}

// Subscribe is for a reconciler's own state: call it before reading what the feed tells of.
func (r *Reader) Subscribe(feed *Feed, namespace, name string) {
	r.subscribe(feed, topic{namespace, name})
}

func (r *Reader) subscribe(feed *Feed, t topic) (added bool) {
	return r.subscriber != nil && r.subscriber.subscribe(feed, t)
}

func (r *Reader) isRouted() bool { return r.routed != report.Key{} }

// subscribeToState runs the key again when the pinned state is replaced, which it may be already.
func (r *Reader) subscribeToState() {
	if r.subscribe(&r.view.stateChanged, topic{}) && r.view.state.Load() != r.state {
		r.subscriber.wake(false)
	}
}

// subscribeUnlessRouted is for the state whose changes are routed to every key.
func (r *Reader) subscribeUnlessRouted() {
	if !r.isRouted() {
		r.subscribeToState()
	}
}

// get reads one name from a cache that is synced.
func (r *Reader) get(c *cache, namespace, name string, routed bool) *unstructured.Unstructured {
	if r.subscriber == nil {
		return c.informer.Get(namespace, name)
	}
	at := subscription{&c.feed, topic{namespace, name}}
	subscribed := !routed && r.subscribe(at.feed, at.topic)
	if answer, repeated := r.answers[at]; repeated {
		if subscribed && differs(c.informer.Get(namespace, name), answer) {
			r.subscriber.wake(false) // it changed between the first read and this subscription
		}
		return answer
	}
	if r.answers == nil {
		r.answers = map[subscription]*unstructured.Unstructured{}
	}
	answer := c.informer.Get(namespace, name)
	r.answers[at] = answer
	return answer
}

func differs(a, b *unstructured.Unstructured) bool {
	return kube.VersionOf(a) != kube.VersionOf(b) || partial.Is(a) != partial.Is(b)
}

// Objects is a cache that is synced. Lists subscribe to their whole namespace, and do not repeat.
type Objects struct {
	reader *Reader
	cache  *cache
	// own is set for the resource of the pass's key, and routed where no read need subscribe.
	own, routed bool
}

// Routed is for reads whose changes the engine routes to the pass's key.
func (o Objects) Routed() Objects {
	o.routed = o.reader.isRouted()
	return o
}

// Get returns an object, or nil. Like the lists below, it may give a stand-in, which has only metadata.
func (o Objects) Get(namespace, name string) *unstructured.Unstructured {
	key := o.reader.routed
	own := o.own && name == key.Name && (namespace == key.Namespace || namespace == key.ClusterNamespace)
	return o.reader.get(o.cache, namespace, name, own || o.routed)
}

// Has reports whether there is such an object. On a fresh reader it costs less than Get.
func (o Objects) Has(namespace, name string) bool {
	if o.reader.subscriber == nil {
		return o.cache.informer.Has(namespace, name)
	}
	return o.Get(namespace, name) != nil
}

// In returns the objects in a namespace.
func (o Objects) In(namespace string) []*unstructured.Unstructured {
	o.reader.Subscribe(&o.cache.feed, namespace, "")
	return o.cache.informer.In(namespace)
}

// MetadataIn is In for those who read only metadata, and is far cheaper.
func (o Objects) MetadataIn(namespace string) iter.Seq[*unstructured.Unstructured] {
	o.reader.Subscribe(&o.cache.feed, namespace, "")
	return o.cache.informer.MetadataIn(namespace)
}

// ScanMetadata yields the metadata of all objects, or of those that a binding made. It subscribes to nothing.
func (o Objects) ScanMetadata(binding string) iter.Seq[*unstructured.Unstructured] {
	return o.cache.informer.MetadataOf(binding)
}
