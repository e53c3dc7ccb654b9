package view

import (
	"container/list"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
)

// Index finds members by their topics, in the order in which they came. It is safe for
// concurrent use, is not pinned, and wakes nobody. The zero value is ready.
type Index[T, M comparable] struct {
	mu      sync.Mutex
	members map[T]*list.List
	places  map[M][]place[T]
}

type place[T any] struct {
	topic   T
	element *list.Element
}

// Set replaces a member's topics, and returns those that it had.
func (x *Index[T, M]) Set(member M, topics ...T) (before []T) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if before = x.topicsOf(member); slices.Equal(before, topics) {
		return before
	}
	x.remove(member)
	if x.members == nil {
		x.members, x.places = map[T]*list.List{}, map[M][]place[T]{}
	}
	for _, topic := range topics {
		if x.members[topic] == nil {
			x.members[topic] = list.New()
		}
		x.places[member] = append(x.places[member], place[T]{topic, x.members[topic].PushBack(member)})
	}
	return before
}

// RemoveFunc removes the members that fit.
func (x *Index[T, M]) RemoveFunc(fits func(M) bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for member := range x.places {
		if fits(member) {
			x.remove(member)
		}
	}
}

func (x *Index[T, M]) remove(member M) {
	for _, p := range x.places[member] {
		if x.members[p.topic].Remove(p.element); x.members[p.topic].Len() == 0 {
			delete(x.members, p.topic)
		}
	}
	if delete(x.places, member); len(x.places) == 0 {
		x.members, x.places = nil, nil // a map keeps the room of its largest burst
	}
}

// Topics returns a member's.
func (x *Index[T, M]) Topics(member M) []T {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.topicsOf(member)
}

func (x *Index[T, M]) topicsOf(member M) (topics []T) {
	for _, p := range x.places[member] {
		topics = append(topics, p.topic)
	}
	return topics
}

// Count returns how many members a topic has.
func (x *Index[T, M]) Count(topic T) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	if members := x.members[topic]; members != nil {
		return members.Len()
	}
	return 0
}

// First returns a topic's oldest member.
func (x *Index[T, M]) First(topic T) (member M, found bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if members := x.members[topic]; members != nil {
		return members.Front().Value.(M), true
	}
	return member, false
}

// Members returns a topic's.
func (x *Index[T, M]) Members(topic T) (all []M) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if members := x.members[topic]; members != nil {
		for element := members.Front(); element != nil; element = element.Next() {
			all = append(all, element.Value.(M))
		}
	}
	return all
}

// Index calls set with the object, or with nil if it is gone, and last with its present state.
// What a new subscriber is told of the cache can be overtaken by a live change.
func (c Change) Index(set func(*unstructured.Unstructured)) {
	if c.Backlog && c.Old == nil {
		c.cache.index(c.New, set)
	} else {
		set(c.New)
	}
}

// index calls set with obj, and again for as long as the cache has another state of it.
func (c *cache) index(obj *unstructured.Unstructured, set func(*unstructured.Unstructured)) {
	for namespace, name := obj.GetNamespace(), obj.GetName(); ; {
		set(obj)
		latest := c.informer.Get(namespace, name)
		if kube.VersionOf(latest) == kube.VersionOf(obj) {
			return
		}
		obj = latest
	}
}
