package informer

import (
	"context"
	"reflect"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
	"github.com/wsync-dev/wsync/syncer/internal/partial"
)

// This file decides how much of an object is cached.

// Need is how much of an object its readers need.
type Need int

const (
	// Whole is for what they cannot do without.
	Whole Need = iota
	// WholeIfRoom keeps a stand-in from package partial while the budget has no room.
	WholeIfRoom
	// StandIn keeps only that.
	StandIn
	// Optional keeps nothing unless the budget has room to spare.
	Optional
)

const (
	// overhead is about what an object costs beside its contents: its places in the cache, a queue and the report.
	overhead = 512
	// unpackedFactor is about how much more an object takes as maps.
	unpackedFactor = 4
	// sharedMarkBytes bounds a stand-in's marks in a cache that cannot stop for one binding, and ownMarkBytes
	// is what a server allows.
	sharedMarkBytes = 2 << 10
	ownMarkBytes    = 256 << 10
)

// listing is a list on its way. The entries that it does not share with the cache are charged meanwhile.
type listing struct {
	table
	charged map[*budget.Account]budget.Usage
	// unlisted is the size of the cache's entries that it does not share so far, and that its end would free.
	unlisted int64
}

func (i *Informer) beginListing() *listing {
	l := &listing{charged: map[*budget.Account]budget.Usage{}}
	i.mu.RLock()
	defer i.mu.RUnlock()
	for _, e := range i.objects.all(nil, "") {
		l.unlisted += int64(e.size)
	}
	return l
}

func (l *listing) refund() {
	for account, usage := range l.charged {
		account.Add(budget.Usage{}.Minus(usage))
	}
	clear(l.charged)
}

// add lists an object. What has not changed takes no memory a second time.
func (i *Informer) add(l *listing, obj *unstructured.Unstructured) error {
	e, err := i.entryOf(obj, l)
	if err != nil {
		return err
	}
	if cached := i.peek(obj.GetNamespace(), obj.GetName()); same(cached, e) {
		e, l.unlisted = cached, l.unlisted-int64(cached.size)
	} else {
		e.charge()
		l.charged[e.account] = l.charged[e.account].Plus(e.usage())
	}
	l.set(obj.GetNamespace(), obj.GetName(), e)
	return nil
}

func same(a, b entry) bool {
	return a.packed == b.packed && a.account == b.account && a.binding == b.binding && reflect.DeepEqual(a.obj, b.obj)
}

// peek is entry for the informer's own use, which is no step in the simulator.
func (i *Informer) peek(namespace, name string) entry {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.objects.get(namespace, name)
}

// entryOf trims obj, and returns what to store of it, if anything. l is nil for a watch's event.
func (i *Informer) entryOf(obj *unstructured.Unstructured, l *listing) (entry, error) {
	binding, keep := i.owner(obj)
	var account *budget.Account
	if keep {
		account, keep = i.accountOf(binding, l)
	}
	if !keep {
		return entry{}, nil
	}
	need, cached := Whole, i.peek(obj.GetNamespace(), obj.GetName())
	if i.source.Need != nil {
		need = i.source.Need(obj)
	}
	fits := func(e entry, purpose budget.Purpose) error {
		switch {
		case same(cached, e):
			return nil
		case l == nil:
			return account.Fits(e.usage().Minus(cached.usage()), purpose)
		}
		return account.FitsInstead(e.usage(), purpose, l.unlisted)
	}
	e, purpose := i.whole(obj, unique.Make(binding), account), budget.NewObject
	if cached.isWhole() {
		purpose = budget.Growth
	}
	if need == Optional {
		if fits(e, budget.Optional) != nil {
			return entry{}, nil
		}
		return e, nil
	}
	e.counted = need == WholeIfRoom && i.source.Budget != nil
	if need == WholeIfRoom && fits(e, purpose) == nil {
		return e, nil
	}
	if need != Whole {
		e = i.standIn(obj, e)
	}
	if i.source.Budget == nil {
		return e, nil
	}
	return e, fits(e, budget.Metadata)
}

func (i *Informer) whole(obj *unstructured.Unstructured, binding unique.Handle[string], account *budget.Account) entry {
	partial.Unmark(obj)
	if i.source.DropManagedFields {
		obj.SetManagedFields(nil) // a shared watch leaves them in
	}
	if i.source.Trim != nil {
		i.source.Trim(obj)
	}
	e := entry{binding: binding, account: account}
	switch {
	case i.source.Pack:
		e.packed = packed.Pack(obj.Object)
		e.size = int32(overhead + len(e.packed))
	case account != nil:
		e.obj, e.size = obj, int32(overhead+unpackedFactor*len(packed.Pack(obj.Object)))
	default:
		e.obj = obj
	}
	return e
}

func (i *Informer) standIn(obj *unstructured.Unstructured, whole entry) entry {
	markBytes := sharedMarkBytes
	if i.source.Budget != nil {
		markBytes = ownMarkBytes
	}
	content := packed.Pack(partial.Of(obj, markBytes).Object)
	return entry{packed: content, binding: whole.binding, account: whole.account, size: int32(overhead + len(content)), wholeSize: whole.size}
}

// Load reads the whole of an object that is cached as a stand-in, unless the budget has no
// room. It does nothing if the watch is behind. No handler is told, as the object is the same.
func (i *Informer) Load(ctx context.Context, namespace, name string, purpose budget.Purpose) (loaded bool, err error) {
	cached := i.entry(namespace, name)
	if cached.wholeSize == 0 {
		return false, nil
	}
	expected := entry{size: cached.wholeSize, counted: i.source.Budget != nil}
	fits := func() error { return cached.account.Fits(expected.usage().Minus(cached.usage()), purpose) }
	if err := fits(); err != nil {
		return false, err
	}
	obj, err := i.source.Client.Find(ctx, kube.Ref{Resource: i.source.Ref.Resource, Namespace: namespace, Name: name})
	if err != nil || kube.VersionOf(obj) != kube.VersionOf(cached.object()) {
		return false, i.source.Client.Explain(i.source.Side, err)
	}
	if err := fits(); err != nil { // others may have taken the room meanwhile
		return false, err
	}
	whole := i.whole(obj, cached.binding, cached.account)
	whole.counted = expected.counted
	return i.exchange(namespace, name, cached, whole), nil
}

// Shrink keeps only the stand-in of an object whose whole is no longer needed.
func (i *Informer) Shrink(namespace, name string) {
	if cached := i.peek(namespace, name); cached.isWhole() {
		i.exchange(namespace, name, cached, i.standIn(cached.object(), cached))
	}
}

// exchange reports false if the entry has changed since it was read.
func (i *Informer) exchange(namespace, name string, read, next entry) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.objects.get(namespace, name) != read {
		return false
	}
	i.store(namespace, name, next)
	return true
}
