// Package informer keeps a cache of one resource, fed by a list and a watch.
// Unlike client-go's informers it says whether it is up to date, tells deletions
// that it saw from those that it inferred, and lets its owner vouch for the
// server before anything from it is believed.
package informer

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/small"
)

// Source says what an informer caches. The functions are optional.
type Source struct {
	Client *kube.Client
	// Side is "workspace" or "cluster", for messages.
	Side string
	// Ref has the resource, and narrows it if it has a namespace or a name.
	Ref           kube.Ref
	LabelSelector string
	// MetadataOnly has the server leave out all but the objects' metadata.
	MetadataOnly bool
	// DropManagedFields is quicker than a Trim that does so, as they are then not decoded.
	DropManagedFields bool
	// Vouch is called after each list and each new watch. If it fails, their data
	// is dropped.
	Vouch func(context.Context) error
	// Custom is set for a kind whose schema can change. A server then ends its
	// watches, but only after they have delivered objects without their new fields.
	// So a watch that ends early is followed by a list.
	Custom bool
	// Within, if set, is a cache of mapped namespaces. Objects elsewhere are dropped
	// as they arrive, and the others count as those of their namespace's binding.
	Within *Informer
	// BindingOf returns the binding that an object counts as of. Without it, the object's label says.
	BindingOf func(*unstructured.Unstructured) string
	// SkipUnchanged drops an update that, once trimmed, changes only the resourceVersion. It is
	// for a cache whose events all bindings hear of, and over whose objects nobody writes.
	SkipUnchanged bool
	// Trim removes what nobody reads, before an object is cached.
	Trim func(*unstructured.Unstructured)
	// Pack is for a cache that may grow large. It takes far less memory, but each
	// read makes the object anew.
	Pack bool
	// Need says how much of an object to keep. Without it, that is Whole.
	Need func(*unstructured.Unstructured) Need
	// Budget is set for a cache of one binding's. Once not even stand-ins fit, the cache fails until they do.
	Budget *budget.Budget
	// Budgets is set for a cache that bindings share. The objects of one for which it returns nil are
	// dropped as they arrive, unless KeepUnserved is set.
	Budgets      func(binding string) *budget.Budget
	KeepUnserved bool
	// Witness is told of each deletion that a watch delivered, before the cache is.
	Witness func(*unstructured.Unstructured)
}

// Health tells how far a cache can be trusted.
type Health struct {
	// ListedAt is the time of the last complete list, or zero.
	ListedAt time.Time
	// Err is why the cache is not being updated, as of FailedAt.
	Err      error
	FailedAt time.Time
}

// Listed reports whether the cache has ever been filled.
func (h Health) Listed() bool { return !h.ListedAt.IsZero() }

// Event is a change in the cache. Old or New is nil for an addition or removal.
type Event struct {
	Old, New *unstructured.Unstructured
	// Backlog is set if the change was found by listing.
	Backlog bool
}

// Object returns the newest state that is known.
func (e Event) Object() *unstructured.Unstructured {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

// Handler hears of changes after the cache has them. Its functions are optional
// and must not block.
type Handler struct {
	Object func(Event)
	Health func()
	// Listing is called before it is told of a list, and what that returns afterwards.
	Listing func() (done func())
	// Primed is called once, when it has been told of all that a list had, with nothing of Binding's left out.
	Primed func()
	// Binding, if set, limits Object to what is, or just was, labelled as that binding's.
	Binding string
}

// Informer is a cache. The objects that it hands out are shared: do not edit them.
type Informer struct {
	source Source
	met    met
	// scheduler is nil outside the simulator, whose trace calls this cache name.
	scheduler *schedule.Scheduler
	name      string

	mu       sync.RWMutex
	objects  table
	health   Health
	handlers []*subscription // appended to or replaced, never edited, so it can be read after unlocking
	// accounts go by binding, or by "" for Source.Budget.
	accounts small.Map[string, *budget.Account]
	endWatch context.CancelFunc
}

// New makes an informer that is empty until it runs.
func New(source Source) *Informer {
	if source.MetadataOnly {
		source.Client = source.Client.Metadata
	}
	i := &Informer{source: source}
	if source.Client != nil && source.Client.Scheduler != nil {
		i.scheduler, i.name = source.Client.Scheduler, strings.TrimSpace(source.Side+" "+source.Ref.String()+source.LabelSelector)
	}
	return i
}

func (i *Informer) client() *kube.Client {
	if i.source.DropManagedFields {
		return i.source.Client.WithoutManagedFields()
	}
	return i.source.Client
}

func (i *Informer) setErr(err error) {
	i.mu.Lock()
	changed, handlers := fmt.Sprint(i.health.Err) != fmt.Sprint(err), i.handlers
	if i.health.Err = err; err != nil {
		i.health.FailedAt = time.Now()
	}
	i.mu.Unlock()
	if changed {
		i.scheduler.Yield("notify", i.name)
		notifyHealth(handlers)
	}
}

func notifyHealth(handlers []*subscription) {
	for _, handler := range handlers {
		if handler.Health != nil {
			handler.Health()
		}
	}
}

// Health returns the cache's present state.
func (i *Informer) Health() Health {
	i.scheduler.Yield("read health", i.name)
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.health
}

// AwaitListed returns once the cache has been filled, or ctx ends.
func (i *Informer) AwaitListed(ctx context.Context) error {
	listed := make(chan struct{})
	markListed := sync.OnceFunc(func() { close(listed) })
	check := func() {
		if i.Health().Listed() {
			markListed()
		}
	}
	defer i.Subscribe(Handler{Health: check})()
	check()
	select {
	case <-listed:
	case <-ctx.Done():
	}
	i.scheduler.Yield("wake", i.name)
	return ctx.Err()
}
