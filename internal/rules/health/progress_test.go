package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

func TestWhatCanWaitForABurst(t *testing.T) {
	deployment := func(status string) string {
		return "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}, status: {" + status + "}}"
	}
	const (
		starting = "replicas: 2, updatedReplicas: 2"
		half     = starting + ", readyReplicas: 1, availableReplicas: 1"
		ready    = starting + ", readyReplicas: 2, availableReplicas: 2, conditions: [{type: Available, status: 'True'}]"
		stalled  = starting + ", conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"
		serving  = half + ", conditions: [{type: Available, status: 'True'}]"
		refused  = starting + ", conditions: [{type: ReplicaFailure, status: 'True'}]"

		readyPod = "{kind: Pod, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}"
	)
	waiting := func(containers, reason string) string {
		return "{kind: Pod, status: {" + containers + ": [{state: {waiting: {reason: " + reason + "}}}]}}"
	}
	for _, c := range []struct {
		name, resource string
		canWait        func(kinds.Kind, *unstructured.Unstructured, *unstructured.Unstructured) bool
		earlier, now   string
		want           bool
	}{
		{"a first status", "deployments.apps", StatusCanWait, deployment(""), deployment(starting), true},
		{"a further pod", "deployments.apps", StatusCanWait, deployment(starting), deployment(half), true},
		{"readiness", "deployments.apps", StatusCanWait, deployment(half), deployment(ready), false},
		{"the loss of readiness", "deployments.apps", StatusCanWait, deployment(ready), deployment(half), false},
		{"the loss of a pod on the way", "deployments.apps", StatusCanWait, deployment(half), deployment(starting), false},
		{"a failure", "deployments.apps", StatusCanWait, deployment(starting), deployment(stalled), false},
		{"enough pods to be available", "deployments.apps", StatusCanWait, deployment(starting), deployment(serving), false},
		{"pods that the cluster refuses", "deployments.apps", StatusCanWait, deployment(starting), deployment(refused), false},
		{"a run's start", "jobs.batch", StatusCanWait, "{kind: Job}", "{kind: Job, status: {active: 1}}", false},

		{"a new pod", "pods", MirrorCanWait, "", "{kind: Pod}", true},
		{"a pod that is ready", "pods", MirrorCanWait, "{kind: Pod}", readyPod, true},
		{"a pod that is no longer ready", "pods", MirrorCanWait, readyPod, "{kind: Pod, status: {phase: Running}}", false},
		{"a pod that has ended", "pods", MirrorCanWait, "", "{kind: Pod, status: {phase: Failed}}", false},
		{"a terminating pod", "pods", MirrorCanWait, "", "{kind: Pod, metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}}", false},
		{"a pod with a readiness gate", "pods", MirrorCanWait, "", "{kind: Pod, spec: {readinessGates: [{conditionType: example.com/routed}]}}", false},
		{"a pod that no node takes", "pods", MirrorCanWait, "", "{kind: Pod, status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}}", false},
		{"a container on its way", "pods", MirrorCanWait, "", waiting("containerStatuses", "ContainerCreating"), true},
		{"an image that cannot be pulled", "pods", MirrorCanWait, "{kind: Pod}", waiting("containerStatuses", "ErrImagePull"), false},
		{"an init container that crashes", "pods", MirrorCanWait, "", waiting("initContainerStatuses", "CrashLoopBackOff"), false},
		{"a new revision", "replicasets.apps", MirrorCanWait, "", "{kind: ReplicaSet}", false},
		{"a CronJob's new Job", "jobs.batch", MirrorCanWait, "", "{kind: Job}", false},
		{"a revision's status", "replicasets.apps", MirrorCanWait, "{kind: ReplicaSet}", "{kind: ReplicaSet, status: {readyReplicas: 1}}", true},
		{"an EndpointSlice", "endpointslices.discovery.k8s.io", MirrorCanWait, "", "{kind: EndpointSlice}", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			name, err := kinds.Parse(c.resource)
			if err != nil {
				t.Fatal(err)
			}
			if got := c.canWait(kinds.For(name), parseObject(t, c.earlier), parseObject(t, c.now)); got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func parseObject(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	if manifest == "" {
		return nil
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}
