package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// heldRecheck is how often a held object is looked at without a change.
const heldRecheck = time.Minute

// Problem is an error that knows how it is to be reported.
type Problem struct {
	report.Problem
	// outdated is set if a write met a newer object, which says nothing new.
	outdated bool
}

func (p *Problem) Error() string { return p.Message }

// AsProblem returns the Problem in err, or nil.
func AsProblem(err error) *Problem {
	problem, _ := errors.AsType[*Problem](err)
	return problem
}

// Lasting returns a problem that is mentioned at once.
func Lasting(reason, message string) error {
	return &Problem{Problem: report.Problem{Reason: reason, Message: message}}
}

// Passing returns a problem that is mentioned only if it lasts for report.Grace.
func Passing(reason, message string) error {
	return &Problem{Problem: report.Problem{Reason: reason, Message: message, Passing: true}}
}

// Waiting returns the passing problem of a key that waits for something.
func Waiting(what string) error { return Passing(events.Waiting, "waiting for "+what) }

// The waits that several reconcilers have.
var (
	ErrUnlisted     = Waiting("the first list of every resource")
	ErrCachesBehind = Waiting("the caches to catch up")
)

// ClusterErr says that an error is the cluster's. nil stays nil.
func (e *Env) ClusterErr(err error) error {
	return classify("cluster", e.Cluster.Explain("cluster", err))
}

// WorkspaceErr says that an error is the workspace's. nil stays nil.
func (e *Env) WorkspaceErr(err error) error {
	return classify("workspace", e.Workspace.Explain("workspace", err))
}

func classify(side string, err error) error {
	if err == nil {
		return nil
	}
	p := &Problem{Problem: report.Problem{Reason: events.Failed, Message: err.Error(), Passing: true}}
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

// fail reports the pass's problem, and has the key run again.
func (p *Pass) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	problem := Problem{Problem: report.Problem{Reason: events.Failed, Passing: true}}
	if known := AsProblem(err); known != nil {
		problem = *known
	}
	problem.Message = err.Error() // with whatever it was wrapped in
	if problem.outdated && p.Ledger.Shows(p.Key) {
		p.Retry()
		return
	}
	if !problem.Held && !problem.outdated && problem.Reason != events.Waiting {
		p.Metrics.Failed(p.Key.Resource.String(), problem.Reason)
	}
	hidden, announce := p.Ledger.Fail(p.Key, problem.Problem)
	switch {
	case announce && !p.announce(ctx, problem.Problem):
		p.Retry()
	case problem.Held:
		p.After(heldRecheck)
	default:
		p.Retry()
		p.After(hidden)
	}
}

// announce reports whether the problem has its Event, or needs none.
func (p *Pass) announce(ctx context.Context, problem report.Problem) bool {
	p.reported.Publish(p.Key.Namespace, p.Key.Name)
	message := report.Shorten(problem.Message)
	p.Log.Warn("not in step", append(p.LogKey(), "reason", problem.Reason, "cause", message)...)
	if p.Subject != nil {
		if err := events.Warn(ctx, p.Workspace, p.Target(), p.Subject, problem.Reason, message); err != nil {
			p.Log.Debug("cannot write an Event", append(p.LogKey(), "cause", err)...)
			return false
		}
	}
	p.Ledger.Announced(p.Key)
	return true
}
