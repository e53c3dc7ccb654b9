package copies

import (
	"cmp"
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file backs off from a controller in the cluster that keeps undoing the agent's writes.

const (
	// freeRepairs in a row are made at once. Each further one waits twice as long as the last, up to longestPause.
	freeRepairs  = 4
	longestPause = 5 * time.Minute
	// peace is how long a copy must stay repaired, beyond the pause, for the count to begin anew.
	peace = 30 * time.Second
)

// repairs counts the writes in a row that have only undone somebody's edit of a copy.
type repairs struct {
	count int
	last  time.Time
	// conflict is the server's account of the present edit, once it has been asked.
	conflict string
}

func (r repairs) pause() time.Duration {
	if r.count < freeRepairs {
		return 0
	}
	return min(time.Second<<min(r.count-freeRepairs, 16), longestPause)
}

func (r *repairs) note() {
	if time.Since(r.last) > r.pause()+peace {
		r.count = 0
	}
	*r = repairs{count: r.count + 1, last: time.Now()}
}

// awaitTurn returns nil once the next repair is due.
func (o *object) awaitTurn(ctx context.Context, body *unstructured.Unstructured) error {
	past := &o.memo.repairs
	left := past.pause() - time.Since(past.last)
	if left <= 0 {
		return nil
	}
	o.pass.After(left)
	if past.conflict == "" {
		past.conflict = o.readConflict(ctx, body)
	}
	return reconcile.Lasting(events.Contested, "something in the cluster keeps changing the copy, and the agent puts it back ever less often: "+past.conflict)
}

// readConflict has the server name the fields and their manager, as it does for an apply that is not forced.
func (o *object) readConflict(ctx context.Context, body *unstructured.Unstructured) string {
	options := metav1.PatchOptions{FieldManager: marks.FieldManager, DryRun: []string{metav1.DryRunAll}}
	_, err := o.pass.Cluster.Patch(ctx, o.copyRef(), types.ApplyPatchType, body.Object, options)
	if apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return strings.Join(strings.Fields(err.Error()), " ")
	}
	return "it removes " + cmp.Or(strings.Join(update.Missing(body, o.Copy), ", "), "a field that the original has")
}
