package copies

import (
	"context"
	"slices"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// This file shows in an original's conditions what keeps its spec from the cluster. The status
// beside that condition is of an earlier spec, and may well look healthy.

// refusalIn returns the problem in err if only the tenant or the admin can end it, or else nil.
func refusalIn(err error) *report.Problem {
	problem := reconcile.AsProblem(err)
	if problem == nil || !slices.Contains([]string{events.Refused, events.Rejected, events.NameTaken}, problem.Reason) {
		return nil
	}
	return &report.Problem{Reason: problem.Reason, Message: report.Shorten(err.Error()), Passing: problem.Passing}
}

// shownRefusal returns what the original's conditions should tell of, or nil.
func (o *object) shownRefusal() *upstatus.Refusal {
	if o.refusal == nil || !o.Resource.Kind.HasConditions {
		return nil
	}
	// One that may pass is shown once it has lasted, which an earlier agent may have seen it do.
	if o.refusal.Passing && !o.pass.Reported(o.Key) && fields.Find(o.Original.Object, "type", upstatus.Synced, "status", "conditions") == nil {
		return nil
	}
	return &upstatus.Refusal{Reason: o.refusal.Reason, Message: o.refusal.Message, Time: time.Now()}
}

// showRefusal is for an original without a copy.
func (o *object) showRefusal(ctx context.Context) error {
	if kube.GoneOrTerminating(o.Original) || o.shared() {
		return nil
	}
	status := upstatus.WithRefusal(kube.StatusOf(o.Original), o.Original, o.shownRefusal())
	if upstatus.Same(status, kube.StatusOf(o.Original)) || reconcile.StatusDigest(status, o.Original) == o.memo.futileStatus {
		return nil
	}
	return o.storeStatus(ctx, status)
}
