package engine

import (
	"time"

	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// startupPatience is how long the first report may wait for the first pass.
const startupPatience = 30 * time.Second

// Progress returns the state of the resources and objects, and what else is in
// the way. It returns neither until the first pass over all objects is done, so
// that a restart does not report what is only half counted.
func (e *Engine) Progress() (*report.Progress, *report.Problem) {
	for _, cache := range e.foundation() {
		if err := cache.Health().Err; err != nil {
			return nil, &report.Problem{Reason: "WatchFailing", Message: err.Error()}
		}
	}
	if fleet := e.fleet.Load(); fleet != nil && fleet.Fleet[e.me()].Err != nil {
		return nil, &report.Problem{Reason: "InvalidTarget", Message: fleet.Fleet[e.me()].Err.Error()}
	}
	if set := e.templates.Load(); set != nil && set.err != nil {
		return nil, &report.Problem{Reason: "InvalidBinding", Message: set.err.Error()}
	}
	// Before the counts are read: another caller may find the first pass done after that.
	started := e.started.Load()
	done := e.allQueued.Load() && e.namespaceQueue.Idle() && e.claiming.queue.Idle() && !e.proofs.firstUnderWay()
	progress := &report.Progress{}
	for _, resource := range e.Renderer.Resources {
		k := e.kind(resource)
		if k == nil || !e.wasFounded.Load() {
			return nil, nil
		}
		status := v1alpha1.ResourceStatus{Name: resource.String(), Version: k.cluster.Resource.Version}
		if err := k.trouble(); err != nil {
			status.Error = report.Shorten(err.Error())
		} else {
			done = done && k.queued.Load() && k.queue.Idle()
		}
		progress.Resources = append(progress.Resources, status)
	}
	progress.Summary, progress.Guards, progress.Selectors = e.ledger.Summary(), e.proofs.verdict.Load(), e.selectorProblem()
	if done && progress.Undecided == 0 || time.Since(e.createdAt) > startupPatience {
		e.started.Store(true)
	} else if !started {
		return nil, nil
	}
	return progress, nil
}
