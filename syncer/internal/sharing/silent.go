package sharing

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
)

// settleTime is how long a replica must have been in contact itself before it
// judges others. After an outage of the cluster, they need a moment too.
const settleTime = 2 * renewInterval

// removeSilent deletes the Leases of replicas that no longer renew them.
func (r *Replica) removeSilent(ctx context.Context) {
	type sighting struct {
		version string
		at      time.Time
	}
	seen := map[string]sighting{} // the one worker's
	replicas := queue.New(1, func(ctx context.Context, name string) queue.Result {
		lease := r.leases.Get(r.Namespace, name)
		if lease == nil {
			delete(seen, name)
			return queue.Result{}
		}
		if seen[name].version != lease.GetResourceVersion() {
			seen[name] = sighting{lease.GetResourceVersion(), time.Now()}
		}
		if left := leaseDuration - time.Since(seen[name].at); left > 0 {
			return queue.Result{After: left}
		}
		if own := r.contact.Load(); !own.lapsed() && time.Since(own.first) > settleTime && r.remove(ctx, lease) == nil {
			r.Log.Warn("a replica has not renewed its Lease, so its bindings are free", "lease", name)
		}
		return queue.Result{After: time.Second}
	})
	defer r.leases.Subscribe(informer.Handler{Object: func(event informer.Event) {
		if marks.Label(event.Object(), marks.Lease) == roleReplica {
			replicas.Add(event.Object().GetName())
		}
	}})()
	replicas.Run(ctx)
}

// remove deletes a Lease unless it has changed. So a cache that lags does no harm.
func (r *Replica) remove(ctx context.Context, lease *unstructured.Unstructured) error {
	return r.Cluster.Delete(ctx, kube.Leases, lease, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: new(lease.GetResourceVersion())}})
}
