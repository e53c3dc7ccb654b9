package engine

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// deleteCopy removes the finalizer first, so that this deletion can never be
// taken for somebody else's, even by the agent that follows a crash.
func (o *object) deleteCopy(ctx context.Context) error {
	if err := o.awaitLater(); err != nil {
		return err
	}
	if err := o.followLastState(ctx); err != nil {
		return err
	}
	if err := o.letGo(ctx); err != nil {
		return err
	}
	policy, _ := o.gone.of(o.copiedUID())
	if o.paired() {
		policy = cascade(o.original)
	}
	if o.traits.Run != nil && policy != nil && *policy == metav1.DeletePropagationOrphan {
		policy = nil // a run always takes its pods with it
	}
	if err := o.deleteLike(ctx, o.copy, o.lastState(), o.orderlyPolicy(policy)); err != nil {
		return err
	}
	o.gone.dropLastState(o.copiedUID())
	o.policySpans.Delete(o.copiedUID())
	o.memo.deletedCopy = o.copy.GetUID()
	o.wroteCopy("delete-copy")
	o.Log.Info("deleted a copy", keyAttrs(o.key)...)
	return nil
}

func (o *object) removeFinalizer(ctx context.Context) error {
	if err := o.letGo(ctx); err != nil {
		return err
	}
	o.wroteCopy("remove-finalizer")
	return nil
}

// letGo removes the finalizer. A run's copy is the proof that it has run, so the
// proof must be safe elsewhere first: on its original, or else on the record,
// and behind a heartbeat that would reveal a restore to before now.
func (o *object) letGo(ctx context.Context) error {
	if o.traits.Run != nil {
		if o.paired() && !going(o.original) && o.copyMayHaveStarted() && !o.started(o.original) {
			if err := o.Monitor.Keeper.NoteEnded(ctx, o.copiedUID()); err != nil {
				return err
			}
		}
		o.noteEnd(o.key, o.copy)
		if err := o.Monitor.Beat(ctx); err != nil {
			return err
		}
	}
	return o.inCluster(o.Cluster.Client.RemoveFinalizer(ctx, o.cluster.Resource, o.copy, marks.Finalizer))
}

// copyMayHaveStarted allows for controllers that make a pod before they write a status.
// A Pod has no such gap, and neither has what is suspended.
func (o *object) copyMayHaveStarted() bool {
	return o.started(o.copy) || going(o.copy) && o.resource != kinds.Pods && !fields.Bool(o.copy.Object, "spec", "suspend")
}

func (o *object) deleteOriginal(ctx context.Context) error {
	// No grace period: there is no kubelet to end it.
	err := o.Workspace.Delete(ctx, o.workspace.Resource, o.original, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	if err != nil && !kube.IsGone(err, o.key.Name) {
		return o.inWorkspace(err)
	}
	o.wroteOriginal("delete-original")
	o.Log.Info("deleted an original", keyAttrs(o.key)...)
	return nil
}

// hold labels an object in the cluster, so that the hold outlasts both the agent
// and the circumstances, and returns it as the object's problem.
func (e *Engine) hold(ctx context.Context, resource schema.GroupVersionResource, key report.Key, obj *unstructured.Unstructured, reason decide.Reason, detail string) error {
	if marks.Label(obj, marks.Held) != string(reason) {
		if _, err := e.Cluster.Client.PatchMetadata(ctx, resource, obj, fields.Map{"labels": fields.Map{marks.Held: string(reason)}}); err != nil {
			return e.inCluster(err)
		}
		e.wrote(key, "hold")
	}
	return &problem{Problem: report.Problem{
		Reason: string(reason), Held: true,
		Message: fmt.Sprintf("kept in the cluster until `wsync release %s`: %s%s", e.binding.Name, reason.Explain(), detail),
	}}
}

// clearHold removes the marks of a hold from an object whose original is there.
func (e *Engine) clearHold(ctx context.Context, resource schema.GroupVersionResource, key report.Key, obj *unstructured.Unstructured) error {
	_, err := e.Cluster.Client.PatchMetadata(ctx, resource, obj, fields.Map{
		"labels":      fields.Map{marks.Held: nil},
		"annotations": fields.Map{marks.Release: nil},
	})
	if err == nil {
		e.wrote(key, "clear-hold")
	}
	return e.inCluster(err)
}
