package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
)

// evictionPatience is how long a deleted Pod waits for the workspace to be told.
const evictionPatience = 10 * time.Second

// freeEvictedPods keeps a node's drain from waiting for a workspace. The record
// then stands in for the Pod's copy as proof that it must not start again.
func (r *runner) freeEvictedPods(ctx context.Context) {
	schedule.From(ctx).Yield("start", "evicted pods")
	pods, release := r.cluster.Made(kube.Pods)
	defer release()
	begun := time.Now() // a deletion from before then is as new to the engine
	stuck := func(pod *unstructured.Unstructured) bool {
		return marks.IsCopy(pod, kinds.Pods, r.name) && pod.GetDeletionTimestamp() != nil && marks.HasFinalizer(pod)
	}
	evicted := queue.New(1, func(ctx context.Context, name types.NamespacedName) queue.Result {
		pod := pods.Get(name.Namespace, name.Name)
		if !stuck(pod) {
			return queue.Result{}
		}
		grace := time.Duration(ptr.Deref(pod.GetDeletionGracePeriodSeconds(), 0)) * time.Second
		if wait := evictionPatience - min(time.Since(pod.GetDeletionTimestamp().Add(-grace)), time.Since(begun)); wait > 0 {
			return queue.Result{After: wait}
		}
		err := r.keeper.NoteEnded(ctx, types.UID(marks.Annotation(pod, marks.OriginalUID)))
		if err == nil {
			err = r.config.Cluster.RemoveFinalizer(ctx, kube.Pods, pod, marks.Finalizer)
		}
		return queue.Result{Retry: err != nil}
	})
	defer pods.Subscribe(informer.Handler{Binding: r.name, Object: func(event informer.Event) {
		if stuck(event.New) {
			evicted.Add(types.NamespacedName{Namespace: event.New.GetNamespace(), Name: event.New.GetName()})
		}
	}})()
	evicted.Run(ctx)
}
