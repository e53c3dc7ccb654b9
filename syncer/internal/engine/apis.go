package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/engine/copies"
	"github.com/wsync-dev/wsync/syncer/internal/engine/discovery"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// How soon the APIs of both sides are looked at again.
const (
	surveyFirstRetry  = 100 * time.Millisecond
	surveyAfterChange = time.Second // discovery lags behind a CRD
	surveyWhenBroken  = 15 * time.Second
	// A binding of an earlier release may lack rights for good. `wsync bind` mostly restarts its engine.
	surveyWithoutRights = time.Minute
	surveyAtRest        = 5 * time.Minute
)

func surveyBackoff(first time.Duration) wait.Backoff {
	return wait.Backoff{Duration: first, Factor: 2, Cap: surveyWhenBroken, Steps: math.MaxInt}
}

// followAPIs keeps each resource running, in a version that both sides serve, until ctx ends.
// It calls surveyed after each look at them.
func (e *Engine) followAPIs(ctx context.Context, surveyed func()) {
	defer e.watchCRDs()()
	defer func() {
		for _, r := range e.running() {
			r.stop()
		}
	}()
	templatesWatched, delays := false, surveyBackoff(surveyFirstRetry)
	for {
		templatesWatched = templatesWatched || e.watchTemplates(ctx)
		well := e.survey(ctx) && templatesWatched
		surveyed()
		var pause time.Duration
		switch {
		case well && delays.Duration > surveyAfterChange:
			delays.Step()
			pause = surveyAtRest
			if r, err := e.view.Peek(); err == nil {
				copies.DropEndedRuns(ctx, e.env.Monitor, r)
			}
		case well:
			delays = surveyBackoff(surveyAfterChange) // one more look will do
			fallthrough
		default:
			pause = delays.Step()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case <-e.resurvey:
			delays = surveyBackoff(surveyAfterChange)
		}
		if !schedule.Woke(ctx, "discovery") {
			return
		}
	}
}

// watchCRDs has the APIs looked at again when the cluster's CRD of a resource changes.
func (e *Engine) watchCRDs() (stop func()) {
	crds, release := e.cluster.CRDs()
	unsubscribe := crds.Subscribe(informer.Handler{Object: func(event informer.Event) {
		if slices.ContainsFunc(e.env.Renderer.Resources, func(name schema.GroupResource) bool { return kinds.CRDName(name) == event.Object().GetName() }) {
			e.resurvey.Raise()
		}
	}})
	return func() {
		unsubscribe()
		release()
	}
}

// watchTemplates reports whether the cluster serves all of the binding's templates.
func (e *Engine) watchTemplates(ctx context.Context) bool {
	templates, err := e.surveyor.Templates(ctx)
	if err != nil {
		e.view.SetTemplatesErr(err)
		return false
	}
	e.view.WatchTemplates(ctx, templates)
	return true
}

// survey looks at the APIs anew, and reports whether all resources are well.
func (e *Engine) survey(ctx context.Context) (well bool) {
	well = true
	for found := range e.surveyor.Survey(ctx) {
		r := e.resource(found.Name)
		switch {
		case found.Err != nil && r == nil:
			r = e.replace(ctx, found.Name, view.APIs{Unusable: found.Err, Undiscovered: true})
		case found.Err != nil:
			// Not knowing is no reason to stop what runs.
		case r == nil || !discovery.Same(r.APIs, found.APIs):
			r = e.replace(ctx, found.Name, found.APIs)
		}
		if found.Err == nil {
			e.view.SetImportErr(r.Resource, found.ImportErr)
		} else {
			r.NoteDiscoveryFailed()
		}
		well = well && found.Err == nil && r.Err() == nil
	}
	return well && e.surveyor.Guarded() && ctx.Err() == nil
}
