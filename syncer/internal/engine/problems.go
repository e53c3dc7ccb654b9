package engine

import (
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// heldRecheck is how often a held object is looked at without a change.
const heldRecheck = time.Minute

// problem is an error that knows how it is to be reported.
type problem struct {
	report.Problem
	// outdated is set if a write met a newer object, which says nothing new.
	outdated bool
}

func (p *problem) Error() string { return p.Message }

func waiting(what string) error {
	return &problem{Problem: report.Problem{Reason: events.Waiting, Message: "waiting for " + what, Passing: true}}
}

// inCluster and inWorkspace say which side an error is from. nil stays nil.
func (e *Engine) inCluster(err error) error {
	return classify("cluster", e.Cluster.Client.Explain("cluster", err))
}
func (e *Engine) inWorkspace(err error) error {
	return classify("workspace", e.Workspace.Explain("workspace", err))
}

func classify(side string, err error) error {
	if err == nil {
		return nil
	}
	p := &problem{Problem: report.Problem{Reason: events.Failed, Message: err.Error(), Passing: true}}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		p.outdated = true
	case strings.Contains(err.Error(), "failed to create typed patch object"):
		// An apply that does not fit the schema is answered with a 500.
		_, cause, _ := strings.Cut(err.Error(), "): ")
		p.Problem = report.Problem{Reason: events.Rejected, Message: "the " + side + " refuses an unknown field, or list items with the same key: " + cause}
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		p.Passing = false
		fallthrough
	case apierrors.IsForbidden(err):
		p.Reason, p.Message = events.Rejected, "the "+side+" refuses: "+err.Error()
	}
	return p
}

func keyAttrs(key report.Key) []any {
	return []any{"resource", key.Resource.String(), "namespace", key.Namespace, "name", key.Name}
}

func (e *Engine) wrote(key report.Key, action string) {
	e.Metrics.Wrote(key.Resource.String(), action)
	e.Log.Debug("wrote", append(keyAttrs(key), "action", action)...)
}

// fail reports an object's problem, with an Event if it has an original, and
// says when to try again.
func (e *Engine) fail(ctx context.Context, key report.Key, original *unstructured.Unstructured, err error) queue.Result {
	if ctx.Err() != nil {
		return queue.Result{}
	}
	p := &problem{Problem: report.Problem{Reason: events.Failed, Message: err.Error(), Passing: true}}
	if known := new(problem); errors.As(err, &known) {
		p = &problem{known.Problem, known.outdated}
		p.Message = err.Error() // with whatever it was wrapped in
	}
	if p.outdated && e.ledger.Shows(key) {
		return queue.Result{Retry: true}
	}
	if !p.Held && !p.outdated && p.Reason != events.Waiting {
		e.Metrics.Failed(key.Resource.String(), p.Reason)
	}
	hidden, announce := e.ledger.Fail(key, p.Problem)
	if announce {
		e.Log.Warn("not in step", append(keyAttrs(key), "reason", p.Reason, "cause", report.Shorten(p.Message))...)
		if original != nil {
			if err := events.Warn(ctx, e.Workspace, e.binding.Spec.SyncTarget, original, p.Reason, report.Shorten(p.Message)); err != nil {
				e.Log.Debug("cannot write an Event", append(keyAttrs(key), "cause", err)...)
				return queue.Result{Retry: true}
			}
		}
		e.ledger.Announced(key)
	}
	if p.Held {
		return queue.Result{After: heldRecheck}
	}
	return queue.Result{Retry: true, After: hidden}
}

// contain turns a panic over one object into that object's problem. Defer it.
func (e *Engine) contain(ctx context.Context, key report.Key, result *queue.Result) {
	if cause := recover(); cause != nil {
		e.Log.Error("panicked", append(keyAttrs(key), "cause", cause, "stack", string(debug.Stack()))...)
		*result = e.fail(ctx, key, nil, errors.New("the agent has a bug that this object brings out; its log has more"))
	}
}

// warn tells the tenant of a step that is taken whether or not that succeeds.
func (o *object) warn(ctx context.Context, reason, message string) {
	if err := events.Warn(ctx, o.Workspace, o.me(), o.original, reason, message); err != nil {
		o.Log.Warn("cannot write an Event", "cause", err)
	}
}
