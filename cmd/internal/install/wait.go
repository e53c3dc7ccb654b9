package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// AwaitRollout waits until the Deployments among objects are rolled out.
func (in Installer) AwaitRollout(ctx context.Context, objects []chart.Object, timeout time.Duration) error {
	return in.await(ctx, timeout, func(ctx context.Context) (string, error) {
		for _, obj := range objects {
			if obj.Resource == chart.Deployments {
				if pending, err := in.rollout(ctx, obj.Ref()); pending != "" || err != nil {
					return pending, err
				}
			}
		}
		return "", nil
	})
}

// await polls until pending names nothing to wait for, and reports each change.
func (in Installer) await(ctx context.Context, timeout time.Duration, pending func(context.Context) (string, error)) error {
	last := "the cluster's answer"
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		what, err := pending(ctx)
		if err != nil {
			what = "the cluster: " + in.Cluster.Explain("cluster", err).Error()
		}
		if what != "" && what != last && ctx.Err() == nil {
			last = what
			in.Progress("waiting for " + what)
		}
		return what == "", nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("gave up after %s of waiting for %s", timeout, last)
	}
	return err
}

// rollout says what a Deployment still lacks, or returns "".
func (in Installer) rollout(ctx context.Context, ref kube.Ref) (string, error) {
	obj, err := in.Cluster.Get(ctx, ref)
	if err != nil {
		return "", err
	}
	deployment, err := kube.As[appsv1.Deployment](obj)
	if err != nil {
		return "", err
	}
	status, want := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration >= deployment.Generation && status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want {
		return "", nil
	}
	pods, err := in.pods(ctx, metav1.FormatLabelSelector(deployment.Spec.Selector))
	pending := fmt.Sprintf("%s: %d of %d replicas are up to date, %d ready", ref, status.UpdatedReplicas, want, status.AvailableReplicas)
	if cause := obstacle(deployment, pods); cause != "" {
		pending += "; " + cause
	}
	return pending, err
}

// obstacle says why a Deployment's pods do not run, where that is known.
func obstacle(deployment *appsv1.Deployment, pods []*corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message
		}
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return condition.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				var lastWords string
				if ended := container.LastTerminationState.Terminated; ended != nil {
					lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
					lastWords = lines[len(lines)-1]
				}
				return waiting.Reason + ": " + cmp.Or(lastWords, waiting.Message)
			}
		}
	}
	return ""
}

func (in Installer) pods(ctx context.Context, selector string) ([]*corev1.Pod, error) {
	list, err := in.Cluster.List(ctx, kube.Ref{Resource: kube.Pods, Namespace: naming.SystemNamespace}, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		if pods[i], err = kube.As[corev1.Pod](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return pods, nil
}
