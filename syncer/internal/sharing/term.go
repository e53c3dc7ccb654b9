package sharing

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// parallelWrites bounds the Leases that are being taken or given up at once.
const parallelWrites = 8

// term is a replica's work under one Lease. It runs a task only while the cache
// shows it as the owner, and gives a task up only after that has stopped.
type term struct {
	*Replica
	name    string
	work    Work
	running tasks
	// givenUp has the Leases that the cache may still show after their deletion.
	givenUp map[types.UID]bool
}

func (t *term) run(ctx context.Context) {
	defer t.running.keep(nil)
	failing := false
	for {
		var again <-chan time.Time
		err := t.step(ctx)
		if err != nil {
			again = time.After(retryInterval)
		}
		// A conflict means that the cache is behind, which passes.
		failed := err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil
		if failed && !failing {
			t.Log.Warn("cannot take or give up a binding", "cause", t.Cluster.Explain("cluster", err))
		}
		failing = failed
		select {
		case <-ctx.Done():
			return
		case <-t.work.Changed:
		case <-t.due:
		case <-again:
		}
	}
}

func (t *term) step(ctx context.Context) error {
	v := t.look()
	owners := v.owners()
	bindings, _ := t.work.Bindings()
	planned := plan(v.peers, bindings, owners)
	if len(v.peers) > 0 {
		if planned[leading] = owners[leading]; planned[leading] == "" {
			planned[leading] = slices.Min(v.peers)
		}
	}

	var mine, surplus []string
	cached := map[types.UID]bool{}
	for task, lease := range v.tasks {
		cached[lease.GetUID()] = true
		switch owner := owners[task]; {
		case owner == t.name && planned[task] == t.name && !t.givenUp[lease.GetUID()]:
			mine = append(mine, task)
		case owner == t.name:
			t.givenUp[lease.GetUID()] = true
			surplus = append(surplus, task)
		case owner == "" && planned[task] == "" && planned[leading] == t.name:
			surplus = append(surplus, task) // nobody's, and of no binding that is served here
		}
	}
	maps.DeleteFunc(t.givenUp, func(uid types.UID, _ bool) bool { return !cached[uid] })
	t.running.keep(mine)
	if t.MayWrite() != nil {
		return nil // the next renewal brings the next step
	}
	for _, task := range mine {
		t.running.start(ctx, task, t.work.task(task))
	}

	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, task := range surplus {
		writes.Go(func() error {
			if err := t.remove(ctx, v.tasks[task]); !kube.IsGone(err, v.tasks[task].GetName()) {
				return err
			}
			return nil
		})
	}
	for task, replica := range planned {
		if replica == t.name && owners[task] == "" {
			writes.Go(func() error {
				_, err := t.Cluster.ApplyOver(ctx, kube.Leases, t.taskLease(task, t.name), v.tasks[task], marks.FieldManager)
				return err
			})
		}
	}
	return writes.Wait()
}
