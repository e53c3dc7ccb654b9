package informer

import (
	"iter"
	"reflect"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
)

// entry is a cached object, in one of two forms. The zero value is none.
type entry struct {
	obj    *unstructured.Unstructured
	packed packed.Object
	// binding is the one that it counts as of, or "".
	binding unique.Handle[string]
}

// entryOf trims obj, and returns what to store of it, if anything.
func (i *Informer) entryOf(obj *unstructured.Unstructured) entry {
	owner, keep := i.owner(obj)
	if !keep {
		return entry{}
	}
	if i.source.Trim != nil {
		i.source.Trim(obj)
	}
	binding := unique.Make(owner)
	if i.source.Pack {
		return entry{packed: packed.Pack(obj.Object), binding: binding}
	}
	return entry{obj: obj, binding: binding}
}

func (e entry) object() *unstructured.Unstructured {
	if e.packed == "" {
		return e.obj
	}
	return &unstructured.Unstructured{Object: e.packed.Unpack()}
}

// of reports whether there is an object, and it is the binding's. "" means anybody's.
func (e entry) of(binding string) bool {
	return e != entry{} && (binding == "" || e.binding.Value() == binding)
}

// table has entries by namespace, then name.
type table map[string]map[string]entry

// set stores an entry, or removes the name if that is zero.
func (t table) set(namespace, name string, e entry) {
	if e == (entry{}) {
		if delete(t[namespace], name); len(t[namespace]) == 0 {
			delete(t, namespace)
		}
		return
	}
	if t[namespace] == nil {
		t[namespace] = map[string]entry{}
	}
	t[namespace][name] = e
}

func (i *Informer) entry(namespace, name string) entry {
	i.scheduler.Yield("read", i.name)
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.objects[namespace][name]
}

func (i *Informer) entriesIn(namespace string) []entry {
	i.scheduler.Yield("read", i.name)
	i.mu.RLock()
	defer i.mu.RUnlock()
	all := make([]entry, 0, len(i.objects[namespace]))
	for _, e := range schedule.Range(i.scheduler, i.objects[namespace]) {
		all = append(all, e)
	}
	return all
}

func (i *Informer) entriesOf(binding string) []entry {
	i.scheduler.Yield("read", i.name)
	i.mu.RLock()
	defer i.mu.RUnlock()
	var all []entry
	for _, entries := range schedule.Range(i.scheduler, i.objects) {
		for _, e := range schedule.Range(i.scheduler, entries) {
			if e.of(binding) {
				all = append(all, e)
			}
		}
	}
	return all
}

// Get returns an object, or nil.
func (i *Informer) Get(namespace, name string) *unstructured.Unstructured {
	return i.entry(namespace, name).object()
}

// Has reports whether there is such an object.
func (i *Informer) Has(namespace, name string) bool { return i.entry(namespace, name) != entry{} }

// In returns the objects in a namespace.
func (i *Informer) In(namespace string) []*unstructured.Unstructured {
	return objects(i.entriesIn(namespace))
}

// All returns every object.
func (i *Informer) All() []*unstructured.Unstructured { return objects(i.entriesOf("")) }

func objects(entries []entry) []*unstructured.Unstructured {
	all := make([]*unstructured.Unstructured, len(entries))
	for index, e := range entries {
		all[index] = e.object()
	}
	return all
}

// MetadataIn is In for those who read only metadata other than managedFields. It
// is far cheaper on a packed cache.
func (i *Informer) MetadataIn(namespace string) iter.Seq[*unstructured.Unstructured] {
	return metadata(i.entriesIn(namespace))
}

// MetadataOf is the like for All, limited to what a binding made unless that is "".
func (i *Informer) MetadataOf(binding string) iter.Seq[*unstructured.Unstructured] {
	return metadata(i.entriesOf(binding))
}

func metadata(entries []entry) iter.Seq[*unstructured.Unstructured] {
	return func(yield func(*unstructured.Unstructured) bool) {
		for _, e := range entries {
			if e.obj == nil {
				e.obj = &unstructured.Unstructured{Object: e.packed.Metadata()}
			}
			if !yield(e.obj) {
				return
			}
		}
	}
}

// Subscribe tells handler of what is cached now, as backlog, and of every later
// change. A call may still be under way when cancel returns.
func (i *Informer) Subscribe(handler Handler) (cancel func()) {
	i.scheduler.Yield("subscribe", i.name)
	i.mu.Lock()
	i.handlers = append(slices.Clone(i.handlers), &handler)
	listed := i.health.Listed()
	i.mu.Unlock()
	if handler.Object != nil {
		for _, e := range i.entriesOf(handler.Binding) {
			i.scheduler.Yield("notify", i.name)
			handler.Object(Event{New: e.object(), Backlog: true})
		}
	}
	if listed && handler.Primed != nil {
		handler.Primed()
	}
	return func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.handlers = slices.DeleteFunc(slices.Clone(i.handlers), func(h *Handler) bool { return h == &handler })
	}
}

// change is an Event that has not been unpacked.
type change struct{ old, next entry }

func (i *Informer) notify(c change, handlers []*Handler, backlog bool) {
	var event Event
	for _, handler := range handlers {
		if handler.Object == nil || !c.old.of(handler.Binding) && !c.next.of(handler.Binding) {
			continue
		}
		if event.Object() == nil {
			event = Event{Old: c.old.object(), New: c.next.object(), Backlog: backlog}
		}
		i.scheduler.Yield("notify", i.name)
		handler.Object(event)
	}
}

func (i *Informer) update(obj *unstructured.Unstructured) {
	next := i.entryOf(obj)
	old, handlers := i.swap(obj, next)
	if next != (entry{}) {
		next = entry{obj: obj, binding: next.binding} // it need not be unpacked
	}
	i.notify(change{old, next}, handlers, false)
}

func (i *Informer) remove(obj *unstructured.Unstructured) {
	if i.source.Witness != nil {
		i.source.Witness(obj)
	}
	old, handlers := i.swap(obj, entry{})
	i.notify(change{old: old}, handlers, false)
}

func (i *Informer) swap(named *unstructured.Unstructured, next entry) (old entry, handlers []*Handler) {
	namespace, name := named.GetNamespace(), named.GetName()
	i.mu.Lock()
	defer i.mu.Unlock()
	old = i.objects[namespace][name]
	i.objects.set(namespace, name, next)
	return old, i.handlers
}

// reuse returns the cache's entry if that is the same as a listed one, so that a
// second list takes no memory for what has not changed.
func (i *Informer) reuse(namespace, name string, listed entry) entry {
	if cached := i.entry(namespace, name); cached.packed == listed.packed && reflect.DeepEqual(cached.obj, listed.obj) {
		return cached
	}
	return listed
}

// replace is called, like update and remove, by Run's goroutine alone.
func (i *Informer) replace(listed table) {
	i.mu.Lock()
	before, handlers, first := i.objects, i.handlers, !i.health.Listed()
	// In the same step, so that nobody sees the gaps and not that they are new.
	i.objects, i.health.ListedAt = listed, time.Now()
	i.mu.Unlock()

	i.scheduler.Yield("notify of a list", i.name)
	for _, handler := range handlers {
		if handler.Listing != nil {
			defer handler.Listing()()
		}
	}
	for namespace, entries := range schedule.Range(i.scheduler, listed) {
		for name, next := range schedule.Range(i.scheduler, entries) {
			if old := before[namespace][name]; old != next {
				i.notify(change{old, next}, handlers, true)
			}
		}
	}
	for namespace, entries := range schedule.Range(i.scheduler, before) {
		for name, old := range schedule.Range(i.scheduler, entries) {
			if _, kept := listed[namespace][name]; !kept {
				i.notify(change{old: old}, handlers, true)
			}
		}
	}
	for _, handler := range handlers {
		if first && handler.Primed != nil {
			handler.Primed()
		}
	}
	notifyHealth(handlers)
}
