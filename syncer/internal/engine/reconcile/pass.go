package reconcile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Pass is one run of a reconciler for one key.
type Pass struct {
	*Env
	*view.Reader
	// Key is what the pass is reported under.
	Key report.Key
	// Subject is the workspace's object that gets a Warning if the pass fails, or nil.
	Subject *unstructured.Unstructured

	subscriber          *view.Subscriber
	next                queue.Result
	wrote, cachesBehind bool
	echo                *echo
	// probing has the purposes of the lacking rights that this key tries for all.
	probing []string
	// reads is nil for a pass that has no runner.
	reads *sharedReads
}

// After runs the key again within a delay, if that is positive.
func (p *Pass) After(delay time.Duration) { p.next = p.next.Or(queue.Result{After: delay}) }

// Retry runs the key again after a delay that grows with each Retry in a row.
func (p *Pass) Retry() { p.next.Retry = true }

// SetUrgent has the key's next pass go ahead of the backlog, whether a subscription or a delay brings that about.
func (p *Pass) SetUrgent() {
	p.next.Live = true
	p.subscriber.SetUrgent()
}

// LogKey returns the key as attributes for the log.
func (p *Pass) LogKey() []any { return logKey(p.Key) }

// Wrote notes a write for the pass's key.
func (p *Pass) Wrote(action Action) {
	p.wrote = true
	p.CountWrite(p.Key, action)
}

// Reported reports whether a key has a problem that is being mentioned.
func (p *Pass) Reported(key report.Key) bool {
	if key != p.Key {
		p.Subscribe(&p.reported, key.Namespace, key.Name)
	}
	return p.Ledger.Shows(key)
}

// RefusedByAdmission reports whether err is a 403 that is final for the key's object. It must name
// the object and have lasted, as a proxy or a server that is starting may send one too.
func (p *Pass) RefusedByAdmission(err error) bool {
	return apierrors.IsForbidden(err) && kube.IsAbout(err, p.Key.Name) && p.Reported(p.Key)
}

// Warn tells the tenant of a step that is taken whether or not that succeeds.
func (p *Pass) Warn(ctx context.Context, obj *unstructured.Unstructured, reason, message string) {
	if err := events.Warn(ctx, p.Workspace, p.Target(), obj, reason, message); err != nil {
		p.Log.Warn("cannot write an Event", "cause", err)
	}
}
