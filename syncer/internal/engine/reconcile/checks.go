package reconcile

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// checksAtOnce bounds the requests that one pass has in flight.
const checksAtOnce = 8

// Checks compare the caches with the workspace itself, since any watch may be behind another. A pass gathers
// them, and their requests go out together, so a workspace that is far away costs one round trip. Passes share
// the answers, so a judge must not edit what it is given. The zero value has none.
type Checks struct{ all []*check }

type check struct {
	query query
	// A goroutine of its own stores answer, and judge then runs in the pass.
	answer answer
	judge  func(answer) error
}

// Object has judge look at the metadata of an object, which is nil if the workspace has none.
func (c *Checks) Object(ref kube.Ref, judge func(live *unstructured.Unstructured) error) {
	c.all = append(c.all, &check{query: query{ref: ref}, judge: func(a answer) error { return judge(a.object) }})
}

// List has judge look at a collection.
func (c *Checks) List(ref kube.Ref, judge func(live []*unstructured.Unstructured) error) {
	c.all = append(c.all, &check{query: query{ref: ref, isList: true}, judge: func(a answer) error { return judge(a.items) }})
}

// Run returns the failure of the first check that has one. Only what that judge has read stays subscribed.
// ctx must be the pass's own, as other passes may depend on the requests that it sends.
func (c *Checks) Run(ctx context.Context, p *Pass) (err error) {
	for batch := range slices.Chunk(c.all, checksAtOnce) {
		readAll(ctx, p, batch)
		for _, check := range batch {
			if check.answer.err != nil {
				return p.WorkspaceErr(check.answer.err)
			}
			if !p.Await(func() bool {
				err = check.judge(check.answer)
				return err == nil
			}) {
				return err
			}
		}
	}
	return nil
}

func readAll(ctx context.Context, p *Pass, batch []*check) {
	scheduler := schedule.From(ctx)
	var reading sync.WaitGroup
	for _, check := range batch {
		reading.Go(func() {
			scheduler.Yield("start", check.query.ref.String())
			check.answer = p.reads.get(ctx, p.Workspace, check.query)
		})
	}
	reading.Wait()
	scheduler.Yield("wake", "checks")
}
