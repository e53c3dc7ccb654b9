package sharing

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

const (
	renewInterval = 3 * time.Second
	retryInterval = 500 * time.Millisecond
	// writeTime is how long a replica may write after it has sent a renewal that
	// succeeded, and leaseDuration how long the others wait after they have seen one.
	// The difference is for requests that are on their way. No clocks are compared.
	writeTime     = 10 * time.Second
	leaseDuration = 15 * time.Second
	// leaseTimeout bounds a request about the replica's own Lease.
	leaseTimeout = 5 * time.Second
)

// ErrLapsed is why a replica may not write.
var ErrLapsed = errors.New("this replica has not renewed its Lease in time, and writes nothing until it has")

// Config sets up a Replica.
type Config struct {
	// Cluster must have no fence, and share no limit with the work.
	Cluster *kube.Client
	// Namespace holds the Leases.
	Namespace string
	// Agent is the same for the replicas that serve the same bindings.
	Agent string
	Log   *slog.Logger
}

// Replica is this process's part in the sharing.
type Replica struct {
	Config
	leases *informer.Informer
	// contact is nil while the replica has no Lease.
	contact atomic.Pointer[contact]
	due     wake.Signal // the plan may have changed
}

// contact is a row of renewals without a lapse, by when they were sent.
type contact struct{ first, last time.Time }

func (c *contact) lapsed() bool {
	now := time.Now()
	// By both clocks, since the monotonic one stands still while a machine sleeps.
	return c == nil || now.Sub(c.last) > writeTime || now.Round(0).Sub(c.last) > writeTime
}

// New makes a replica. It sends nothing yet.
func New(config Config) *Replica {
	return &Replica{Config: config, due: wake.New(), leases: informer.New(informer.Source{
		Client: config.Cluster, Side: "cluster", Ref: kube.Ref{Resource: kube.Leases, Namespace: config.Namespace}, LabelSelector: marks.Lease,
		DropManagedFields: true, Pack: true,
	})}
}

// MayWrite returns nil while no other replica can have taken this one's bindings.
// It needs no goroutine to have run, so it is right as soon as a frozen process wakes.
func (r *Replica) MayWrite() error {
	if r.contact.Load().lapsed() {
		return ErrLapsed
	}
	return nil
}

// Run does this replica's share of the work until ctx ends. It returns when that
// has stopped, and the others have been told.
func (r *Replica) Run(ctx context.Context, work Work) {
	defer r.leases.Subscribe(informer.Handler{Health: r.due.Raise, Object: func(event informer.Event) {
		// A mere renewal changes no plan.
		if event.Old == nil || event.New == nil || marks.Label(event.New, marks.Lease) != roleReplica {
			r.due.Raise()
		}
	}})()
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { r.leases.Run(ctx) })
	background.Go(func() { r.removeSilent(ctx) })

	// A replica that cannot see the work must not be given a share of it.
	for _, known := work.Bindings(); !known || !r.leases.Health().Listed(); _, known = work.Bindings() {
		select {
		case <-ctx.Done():
			return
		case <-work.Changed:
		case <-r.due:
			if err := r.leases.Health().Err; err != nil {
				r.Log.Warn("cannot watch the replicas' Leases", "cause", err)
			}
		}
	}
	for ctx.Err() == nil {
		r.serveTerm(ctx, work)
	}
}

// serveTerm works under one Lease, until that is gone or ctx ends. A lapse only
// stops the writes: if a renewal then succeeds, nobody has taken over.
func (r *Replica) serveTerm(ctx context.Context, work Work) {
	name := r.Agent + "." + roleReplica + "-" + strings.ToLower(rand.Text()[:12])
	termCtx, end := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer end()
		r.keepLease(termCtx, name)
	})
	(&term{Replica: r, name: name, work: work, running: tasks{}, givenUp: map[types.UID]bool{}}).run(termCtx)
	renewing.Wait()
	r.contact.Store(nil)

	// Only now that the work has stopped. After a failure, the Lease runs out.
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTimeout)
	defer cancel()
	if ctx.Err() != nil {
		_ = r.Cluster.Dynamic.Resource(kube.Leases).Namespace(r.Namespace).Delete(leaving, name, metav1.DeleteOptions{})
	}
}

// keepLease makes the replica's Lease and renews it, until it is gone or ctx ends.
func (r *Replica) keepLease(ctx context.Context, name string) {
	failing := false
	for {
		before, sent := r.contact.Load(), time.Now()
		err := r.renew(ctx, name, before != nil)
		pause := renewInterval - time.Since(sent)
		switch {
		case ctx.Err() != nil:
			return
		case before != nil && kube.IsGone(err, name):
			r.contact.Store(nil)
			r.Log.Warn("this replica's Lease is gone, so it gives up its bindings and joins anew", "lease", name)
			return
		case err != nil:
			if pause = retryInterval; !failing {
				r.Log.Warn("cannot write this replica's Lease", "lease", name, "cause", r.Cluster.Explain("cluster", err))
			}
		case before.lapsed():
			r.contact.Store(&contact{sent, sent})
			r.Log.Info("this replica holds its Lease", "lease", name)
			r.due.Raise()
		default:
			r.contact.Store(&contact{before.first, sent})
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// renew never makes the Lease again once it has been made.
func (r *Replica) renew(ctx context.Context, name string, made bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	if !made {
		host, _ := os.Hostname()
		_, err = r.Cluster.Apply(ctx, kube.Leases, r.replicaLease(name, host), marks.FieldManager)
		return err
	}
	_, err = r.Cluster.Patch(ctx, kube.Ref{Resource: kube.Leases, Namespace: r.Namespace, Name: name}, types.MergePatchType,
		fields.Map{"spec": fields.Map{"renewTime": metav1.NowMicro()}}, metav1.PatchOptions{})
	return err
}
