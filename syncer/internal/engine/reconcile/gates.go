package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file carries readiness gates down, for bare Pods and for mirrors alike.

// CarryGates gives a pod in the cluster the conditions for its readiness gates that were set in the
// workspace. If it reports a change, inCluster is outdated, and its status must not go up.
func (p *Pass) CarryGates(ctx context.Context, res *view.Resource, inWorkspace, inCluster *unstructured.Unstructured) (changed bool, err error) {
	if res.Kind.Gates == nil || inWorkspace == nil {
		return false, nil
	}
	for _, gate := range res.Kind.Gates(inCluster.Object) {
		wanted, present := gateIn(inWorkspace, gate), gateIn(inCluster, gate)
		if wanted == nil || !slices.ContainsFunc([]string{"status", "reason", "message"}, func(key string) bool { return wanted[key] != present[key] }) {
			continue
		}
		stored, err := p.applyGate(ctx, res, inCluster, gate, wanted)
		switch {
		case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
			// A controller in the cluster sets this one, and the workspace has yet to hear of its last change.
		case errors.Is(err, ErrNoRight), apierrors.IsInvalid(err):
			p.Warn(ctx, inWorkspace, events.NotCarried, fmt.Sprintf("the condition %s does not reach the pod: %v", gate, err))
		case err != nil:
			return false, p.ClusterErr(err)
		case kube.VersionOf(stored) != kube.VersionOf(inCluster):
			p.WroteInCluster(SetGate, inCluster)
			return true, nil
		}
	}
	return false, nil
}

func gateIn(pod *unstructured.Unstructured, gate string) fields.Map {
	if !slices.Contains(kubeletsConditions, corev1.PodConditionType(gate)) {
		return fields.Find(pod.Object, "type", gate, "status", "conditions")
	}
	return nil
}

// kubeletsConditions may be named as gates too, and are never the tenant's.
var kubeletsConditions = []corev1.PodConditionType{
	corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady, corev1.PodReady,
	corev1.DisruptionTarget, corev1.PodResizePending, corev1.PodResizeInProgress,
}

// applyGate does not force. Each gate has a manager of its own, so that one's apply does not remove another.
func (p *Pass) applyGate(ctx context.Context, res *view.Resource, pod *unstructured.Unstructured, gate string, condition fields.Map) (stored *unstructured.Unstructured, err error) {
	condition = maps.Clone(condition)
	maps.DeleteFunc(condition, func(key string, value any) bool { return value == nil || key == "observedGeneration" })
	body := fields.Map{
		"apiVersion": pod.GetAPIVersion(), "kind": pod.GetKind(), "status": fields.Map{"conditions": []any{condition}},
		"metadata": fields.Map{"name": pod.GetName(), "uid": pod.GetUID()},
	}
	right := Right{Purpose: "set pods' readiness gates", Server: p.Cluster, Verb: "patch", Ref: kube.RefTo(res.Cluster.Resource, pod), Subresource: "status"}
	err = p.WithRight(ctx, right, func() (err error) {
		options := metav1.PatchOptions{FieldManager: marks.FieldManager + "-gate-" + naming.Hash(gate)}
		stored, err = p.Cluster.Patch(ctx, right.Ref, types.ApplyPatchType, body, options, right.Subresource)
		return err
	})
	return stored, err
}
