package reconcile

import (
	"context"
	"errors"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// RoomForCopy returns nil if the binding's budget allows another.
func (p *Pass) RoomForCopy() error { return p.overBudget(p.view.Budget().RoomForCopy()) }

func (p *Pass) overBudget(err error) error {
	if !errors.Is(err, budget.ErrExceeded) {
		return err
	}
	return Passing(events.OverBudget, err.Error())
}

// IsOverBudget reports whether err is that problem.
func IsOverBudget(err error) bool {
	return AsProblem(err) != nil && AsProblem(err).Reason == events.OverBudget
}

// load takes the error of a pass. If that has met a stand-in, it reads the whole object for
// the next pass, or returns why it cannot.
func (p *Pass) load(ctx context.Context, err error) error {
	if view.IsStandIn(err) {
		p.Retry()
		if failure := p.overBudget(view.AsUnknown(err).Load(ctx)); failure != nil {
			err = failure
		}
	}
	if IsOverBudget(err) {
		// Without a subject, nothing says yet that the object is the tenant's to know of.
		AsProblem(err).Unnamed = p.Subject == nil
	} else {
		p.Ledger.Recovered(p.Key, events.OverBudget)
	}
	return err
}
