package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

// proofs is the state of the dry runs that prove the workspace's admission policies.
type proofs struct {
	subject atomic.Pointer[guards.Subject]
	due     wake.Signal
	tried   atomic.Bool
	verdict atomic.Pointer[guards.Verdict]
}

func (p *proofs) request(subject guards.Subject) {
	p.subject.Store(&subject)
	p.due.Raise()
}

// firstUnderWay reports whether the first round has been requested and has not ended.
func (p *proofs) firstUnderWay() bool { return p.subject.Load() != nil && !p.tried.Load() }

// guard installs the list guard where it is needed, and has all guards proved. It adds to failures.
func (e *Engine) guard(ctx context.Context, workspace *apis.Survey, builtIns []builtInCRD, imported map[schema.GroupResource]bool, failures map[schema.GroupResource]error) {
	needed, err := e.guardLists(ctx, builtIns)
	losesLists := map[schema.GroupResource]bool{}
	for _, builtIn := range builtIns {
		resource := builtIn.inCluster[0].Resource.GroupResource()
		losesLists[resource] = needed
		// For other kinds, an earlier bind gave no right to the policy. The proof reports that.
		if err != nil && (imported[resource] || !apierrors.IsForbidden(err)) {
			failures[resource] = cmp.Or(failures[resource], e.Workspace.Explain("workspace", err))
		}
	}
	if err == nil || apierrors.IsForbidden(err) {
		e.requestProofs(ctx, workspace, imported, losesLists, err != nil)
	}
}

// requestProofs leaves the last request standing if it cannot tell what the workspace serves.
func (e *Engine) requestProofs(ctx context.Context, workspace *apis.Survey, imported, losesLists map[schema.GroupResource]bool, mayNotInstall bool) {
	subject := guards.Subject{MayNotInstall: mayNotInstall}
	for _, resource := range e.Renderer.Resources {
		served, err := workspace.Versions(ctx, resource)
		if err != nil {
			return
		}
		if len(served) == 0 {
			continue
		}
		own := !e.onKCP() || imported[resource] || kinds.BuiltIn(resource) && !kinds.ImportedByKCP(resource)
		if !own {
			// A kind from an APIBinding has no CRD in the workspace.
			crd, _, err := findCRD(ctx, e.Workspace, resource)
			if err != nil && !apierrors.IsForbidden(err) {
				return
			}
			own = crd != ""
		}
		subject.APIs = append(subject.APIs, guards.API{API: served[0], Own: own, LosesLists: losesLists[resource]})
	}
	e.proofs.request(subject)
}

// proveGuards runs apart from the surveys, so that a failing proof delays no resource.
func (e *Engine) proveGuards(ctx context.Context) {
	prover := guards.Prover{Workspace: e.Workspace, Target: e.binding.Spec.SyncTarget, WorkspaceID: string(e.Monitor.Keeper.Record().TargetUID)}
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
		case <-e.proofs.due:
		case <-again:
			if e.proofs.subject.Load().MayNotInstall {
				e.resurvey.Raise() // `wsync bind` may have granted the right since
			}
		}
		if !schedule.Woke(ctx, "guards") {
			return
		}
		proved := e.Monitor.Keeper.Record().ProvedGuards
		round, err := prover.Prove(ctx, *e.proofs.subject.Load(), proved)
		if err == nil && !slices.Equal(round.Proved, proved) {
			err = e.Monitor.Keeper.Update(ctx, func(r *record.Record) { r.ProvedGuards = round.Proved })
		}
		if err != nil {
			e.Log.Debug("cannot prove the guards", "cause", err)
			round.Next = surveyWhenBroken
		} else if round.Verdict != nil {
			e.setVerdict(round.Verdict)
		}
		e.proofs.tried.Store(true)
		again = time.After(round.Next)
	}
}

func (e *Engine) setVerdict(verdict *guards.Verdict) {
	if last := e.proofs.verdict.Swap(verdict); last != nil && *last == *verdict {
		return
	}
	if verdict.Message != "" {
		e.Log.Warn("a guard is not proved", "reason", verdict.Reason, "cause", verdict.Message)
	}
	e.Changed()
}
