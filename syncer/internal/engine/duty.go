package engine

import (
	"context"
	"fmt"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// This file says whether one object is this target's to run.

// duty is what placement means for one object.
type duty struct {
	placement.Standing
	// selected is set if this target keeps a copy of it, and moved if another does.
	selected, moved bool
	// known is set if that can be told yet.
	known bool
}

// suspended reports whether the copy is a schedule that must start no more runs here.
func (o *object) suspended() bool { return o.traits.Schedule && o.duty().Role == placement.Leaving }

func (o *object) duty() duty {
	s, known := o.standingFor(o.key.Namespace)
	d := duty{Standing: s, selected: s.Serves(), moved: s.Role == placement.Elsewhere, known: known && s.Role != placement.Unplaced}
	if d.selected && o.traits.Single() && s.Members.Home() != o.me() {
		d.selected, d.moved = false, true
	}
	if o.traits.Run == nil || !d.selected && !d.moved || o.finished(o.original) {
		return d
	}
	// A run ends where it began, whatever becomes of its namespace.
	if target := marks.Runner(o.original); target == o.me() {
		d.selected, d.moved = true, false
	} else if o.targetExists(target) {
		d.selected, d.moved = false, true
	}
	return d
}

func (e *Engine) alone() bool {
	fleet := e.fleet.Load()
	return fleet != nil && len(fleet.Fleet) == 1
}

func (e *Engine) targetExists(name string) bool { return name != "" && e.target.Get("", name) != nil }

// mayStart returns nil if this target may start the run now. Otherwise it gives the
// run back, if it has taken it. A live read has shown that the run has never started.
func (o *object) mayStart(ctx context.Context) error {
	if d := o.duty(); d.Role == placement.Serving && d.Members.Home() == o.me() {
		return nil
	}
	if marks.Runner(o.original) == o.me() {
		if err := o.markRunner(ctx, ""); err != nil {
			return err
		}
	}
	return waiting(fmt.Sprintf("another target to take over its namespace; %q starts no more runs in it", o.me()))
}

// takeRun writes on a run that it is this target's, if the workspace has another.
// As the write is conditional, only one can.
func (o *object) takeRun(ctx context.Context) error {
	if o.traits.Run == nil || going(o.original) || o.finished(o.original) || marks.Runner(o.original) != "" || o.alone() {
		return nil
	}
	return o.markRunner(ctx, o.me()+"/"+string(o.original.GetUID()))
}

func (o *object) markRunner(ctx context.Context, value string) error {
	stored, err := o.Workspace.PatchMetadata(ctx, o.workspace.Resource, o.original, fields.Map{"annotations": mergePatch(map[string]string{marks.RunOn: value})})
	if err != nil {
		return o.inWorkspace(err)
	}
	o.wroteOriginal("take-run")
	o.original = stored
	return nil
}
