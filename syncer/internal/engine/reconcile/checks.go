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
// them, and their requests go out together, so a workspace that is far away costs one round trip. The zero value has none.
type Checks struct{ all []*check }

type check struct {
	ref kube.Ref
	// read has a goroutine of its own, and keeps its answer for judge, which runs in the pass.
	read  func(context.Context, *kube.Client) error
	judge func() error
	err   error
}

// Object has judge look at the metadata of an object, which is nil if the workspace has none.
func (c *Checks) Object(ref kube.Ref, judge func(live *unstructured.Unstructured) error) {
	var live *unstructured.Unstructured
	c.all = append(c.all, &check{ref: ref, judge: func() error { return judge(live) }, read: func(ctx context.Context, workspace *kube.Client) (err error) {
		live, err = workspace.Metadata.Find(ctx, ref)
		return err
	}})
}

// List has judge look at a collection.
func (c *Checks) List(ref kube.Ref, judge func(live []*unstructured.Unstructured) error) {
	var live []*unstructured.Unstructured
	c.all = append(c.all, &check{ref: ref, judge: func() error { return judge(live) }, read: func(ctx context.Context, workspace *kube.Client) (err error) {
		live, err = ListAll(ctx, workspace, ref)
		return err
	}})
}

// Run returns the failure of the first check that has one. Only what that judge has read stays subscribed.
func (c *Checks) Run(ctx context.Context, p *Pass) (err error) {
	for batch := range slices.Chunk(c.all, checksAtOnce) {
		readAll(ctx, p.Workspace, batch)
		for _, check := range batch {
			if check.err != nil {
				return p.WorkspaceErr(check.err)
			}
			if !p.Await(func() bool {
				err = check.judge()
				return err == nil
			}) {
				return err
			}
		}
	}
	return nil
}

func readAll(ctx context.Context, workspace *kube.Client, batch []*check) {
	scheduler := schedule.From(ctx)
	var reading sync.WaitGroup
	for _, check := range batch {
		reading.Go(func() {
			scheduler.Yield("start", check.ref.String())
			check.err = check.read(ctx, workspace)
		})
	}
	reading.Wait()
	scheduler.Yield("wake", "checks")
}
