package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file has the writes that a binding goes on without if it lacks the right, as one made by an earlier release does.

// Such a write is tried again after firstRetry, and then half as often each time, down to once in lastRetry.
const (
	firstRetry = 5 * time.Second
	lastRetry  = time.Minute
)

// ErrNoRight means that the binding lacks a right, which its condition Rights says.
var ErrNoRight = errors.New("the agent lacks the right; the binding's condition Rights says how to grant it")

// Right is what one kind of write needs.
type Right struct {
	// Purpose ends the sentence "the agent may not".
	Purpose     string
	Server      *kube.Client
	Verb        string
	Ref         kube.Ref
	Subresource string
}

// Rights has those that a binding is known to lack. The zero value is ready.
type Rights struct {
	lacking sync.Map // a purpose to its *probe
	granted view.Feed
}

// probe is the one key that tries a refused write again, as the refusal holds for all.
type probe struct {
	key     report.Key
	retryAt time.Time
	pause   time.Duration
}

// Set notes whether a right is lacking, for work that has no pass. Call [Env.Changed] if it reports a change.
func (r *Rights) Set(purpose string, lacking bool) (changed bool) {
	if lacking {
		_, had := r.lacking.LoadOrStore(purpose, &probe{})
		return !had
	}
	_, had := r.lacking.LoadAndDelete(purpose)
	return had
}

// Lacking returns the purposes of the rights that are, in order.
func (r *Rights) Lacking() (purposes []string) {
	for purpose := range r.lacking.Range {
		purposes = append(purposes, purpose.(string))
	}
	slices.Sort(purposes)
	return purposes
}

// DropResource forgets what the keys of a resource that has stopped have found.
func (r *Rights) DropResource(name schema.GroupResource) {
	r.endProbes(func(_ string, p *probe) bool { return p.key.Resource == name })
}

// endProbes lets all keys try again, and reports whether any probe has ended.
func (r *Rights) endProbes(ends func(purpose string, p *probe) bool) (ended bool) {
	for purpose, stored := range r.lacking.Range {
		if ends(purpose.(string), stored.(*probe)) && r.lacking.CompareAndDelete(purpose, stored) {
			ended = true
		}
	}
	if ended {
		r.granted.Publish("", "")
	}
	return ended
}

// Lacks reports whether a write would get ErrNoRight without being tried. If so, the key runs again when that ends.
func (p *Pass) Lacks(purpose string) bool {
	return !p.Await(func() bool {
		p.Subscribe(&p.Rights.granted, "", "")
		stored, lacking := p.Rights.lacking.Load(purpose)
		if !lacking || stored.(*probe).key != p.Key {
			return !lacking
		}
		p.probing = append(p.probing, purpose)
		left := time.Until(stored.(*probe).retryAt)
		p.After(left)
		return left <= 0
	})
}

// WithRight returns the error of write, or ErrNoRight.
func (p *Pass) WithRight(ctx context.Context, right Right, write func() error) error {
	if p.Lacks(right.Purpose) {
		return ErrNoRight
	}
	err := write()
	switch {
	case err == nil:
		if p.Rights.endProbes(func(purpose string, _ *probe) bool { return purpose == right.Purpose }) {
			p.Changed()
		}
	case guards.RefusedByFence(err), apierrors.IsForbidden(err) && right.denied(ctx):
		pause := firstRetry
		if last, had := p.Rights.lacking.Load(right.Purpose); had && last.(*probe).key == p.Key {
			pause = min(2*last.(*probe).pause, lastRetry)
		}
		p.Rights.lacking.Store(right.Purpose, &probe{p.Key, time.Now().Add(pause), pause})
		p.Lacks(right.Purpose)
		p.Changed()
		return ErrNoRight
	}
	return err
}

// denied asks the server, as a 403 may also come from a proxy or from a policy of the tenant's.
func (r Right) denied(ctx context.Context) bool {
	allowed, err := r.Server.Allowed(ctx, authorizationv1.ResourceAttributes{
		Verb: r.Verb, Group: r.Ref.Resource.Group, Resource: r.Ref.Resource.Resource, Subresource: r.Subresource, Namespace: r.Ref.Namespace,
	})
	return err == nil && !allowed
}

// endUnusedProbes hands on the probes of a key that has no more need of their rights.
func (p *Pass) endUnusedProbes() {
	if p.Rights.endProbes(func(purpose string, held *probe) bool {
		return held.key == p.Key && !slices.Contains(p.probing, purpose)
	}) {
		p.Changed()
	}
}
