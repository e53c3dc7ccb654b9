package copies

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/fill"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// Planner works out what a copy should be. It makes no request.
type Planner struct {
	renderer *render.Renderer
	// policySpans has a policySpan by the UID of each original whose replicas have PVCs.
	policySpans sync.Map
}

// NewPlanner makes the planner for a binding.
func NewPlanner(renderer *render.Renderer) *Planner { return &Planner{renderer: renderer} }

// planInput is a pair, and what only its own pass knows of it.
type planInput struct {
	view.Pair
	reader *view.Reader
	// deleted is set if the original is the last state of one that is gone or terminating.
	deleted bool
	// follows is set if the original can be given an autoscaler's count.
	follows bool
}

// Plan returns what to apply for an original, or nil if its copy is as it should be.
func (pl *Planner) Plan(r *view.Reader, pair view.Pair) (*unstructured.Unstructured, error) {
	body, _, err := pl.plan(planInput{Pair: pair, reader: r})
	return body, err
}

// InStep reports whether the copy was last applied from the present original.
func (pl *Planner) InStep(r *view.Reader, pair view.Pair) bool {
	if !pair.Paired() || kube.Terminating(pair.Copy) {
		return false
	}
	body, err := pl.Plan(r, pair)
	return err == nil && (body == nil || sameInput(body, pair.Copy))
}

// sameInput reports whether two copies were rendered from the same original and settings.
func sameInput(a, b *unstructured.Unstructured) bool {
	return marks.Annotation(a, marks.Hashes) == marks.Annotation(b, marks.Hashes)
}

func (pl *Planner) plan(in planInput) (body *unstructured.Unstructured, scaling update.Scaling, err error) {
	desired, err := pl.render(in)
	if err != nil {
		return nil, scaling, err
	}
	res := in.Resource
	if suspended(in.reader, in.Pair) {
		fields.Set(desired.Copy.Object, true, "spec", "suspend")
	}
	if res.Cluster.HasScale {
		scaling = update.Scale(pl.scaleInput(in, desired.Copy))
	}
	if err := addOwner(in, desired.Copy); err != nil {
		return nil, scaling, err
	}
	return update.Plan(update.Input{
		Kind: res.Kind, Desired: desired, Current: in.Copy, Autoscaled: scaling.Autoscaled, Overridden: overridden(in.Pair), HasStatus: res.Cluster.HasStatus,
	}), scaling, nil
}

// overridden names the shared fields that the tenant has changed since the agent wrote them.
func overridden(pair view.Pair) (names []string) {
	for _, field := range pair.Resource.Kind.Shared {
		if fill.Read(pair.Original).Overridden(pair.Original.Object, field.Path) {
			names = append(names, fill.Name(field.Path))
		}
	}
	return names
}

// suspended reports whether the copy is a schedule that must start no more runs here.
func suspended(r *view.Reader, pair view.Pair) bool {
	if !pair.Resource.Kind.Schedule {
		return false
	}
	place, err := r.PlacementOf(pair)
	return err == nil && place.Role == placement.Leaving
}

// Render returns what the binding's plugins make of a pair's original.
func (pl *Planner) Render(r *view.Reader, pair view.Pair) (*unstructured.Unstructured, error) {
	desired, err := pl.render(planInput{Pair: pair, reader: r, deleted: true})
	return desired.Copy, err
}
