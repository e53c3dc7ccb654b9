package controllers

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// This file is the scheduler and the kubelet, which heeds kubelet.OutcomeAnnotation as the testbed's does.

const nodeName = "simulated"

func nodeOf(pod *object) string  { return fields.String(pod.Content, "spec", "nodeName") }
func phaseOf(pod *object) string { return fields.String(pod.Content, "status", "phase") }
func ended(pod *object) bool     { return phaseOf(pod) == "Succeeded" || phaseOf(pod) == "Failed" }
func ready(pod *object) bool     { return pod.Live() && phaseOf(pod) == "Running" }

func (m *manager) runPod(pod *object) error {
	switch outcome := pod.Annotation(kubelet.OutcomeAnnotation); {
	case pod.Terminating() && fields.Int(pod.Content, "metadata", "deletionGracePeriodSeconds") > 0:
		return m.kubelet.Delete(pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case pod.Terminating(), ended(pod), len(fields.List(pod.Content, "spec", "schedulingGates")) > 0:
	case nodeOf(pod) == "":
		return m.kubelet.Bind(pod, nodeName)
	case phaseOf(pod) == "Pending":
		if err := m.setPhase(pod, "Running"); err != nil {
			return err
		}
		return m.record(pod, "Started")
	case fields.String(pod.Content, "spec", "restartPolicy") != "Never", outcome == kubelet.Hold:
	case outcome == kubelet.Fail:
		return m.setPhase(pod, "Failed")
	default:
		return m.setPhase(pod, "Succeeded")
	}
	return nil
}

func (m *manager) setPhase(pod *object, phase string) error {
	isReady := map[bool]string{true: "True", false: "False"}[phase == "Running"]
	_, err := m.kubelet.SetStatus(pod.Key, fields.Map{
		"phase": phase, "startTime": fields.Get(pod.Content, "metadata", "creationTimestamp"), "conditions": []any{fields.Map{"type": "Ready", "status": isReady}},
	})
	return err
}

func (m *manager) record(pod *object, reason string) error {
	_, err := m.kubelet.Create(key{Resource: apiserver.Events, Namespace: pod.Namespace, Name: pod.Name + "." + pod.UID}, fields.Map{
		"involvedObject": fields.Map{"apiVersion": "v1", "kind": "Pod", "namespace": pod.Namespace, "name": pod.Name, "uid": pod.UID},
		"type":           "Normal", "reason": reason, "firstTimestamp": apiserver.Timestamp(time.Now()),
	})
	return err
}

// makePod makes a pod from its owner's template, to which it applies a merge patch.
func (m *manager) makePod(owner *object, name string, patch fields.Map) error {
	pod := apiserver.Merge(fields.Object(owner.Content, "spec", "template"), fields.Map{"metadata": fields.Map{"ownerReferences": []any{Reference(owner)}}})
	_, err := m.Create(key{Resource: apiserver.Pods, Namespace: owner.Namespace, Name: name}, apiserver.Merge(pod, patch))
	return err
}

// generateName does what metadata.generateName does.
func (m *manager) generateName(owner *object) string {
	const letters = "bcdfghjklmnpqrstvwxz"
	name := []byte(owner.Name + "-")
	for range 7 {
		name = append(name, letters[m.scheduler.Rand.IntN(len(letters))])
	}
	return string(name)
}

func livePods(pods []*object) []*object { return slices.DeleteFunc(pods, (*object).Terminating) }

func (m *manager) setStatus(obj *object, status fields.Map) error {
	if reflect.DeepEqual(status, obj.Content["status"]) {
		return nil
	}
	_, err := m.SetStatus(obj.Key, status)
	return err
}

// replicaStatus counts a workload's pods, of which updated have its present template.
func replicaStatus(workload *object, pods []*object, updated int) fields.Map {
	running := int64(len(slices.DeleteFunc(slices.Clone(pods), func(pod *object) bool { return !ready(pod) })))
	return fields.Map{
		"observedGeneration": workload.Generation(), "replicas": int64(len(pods)), "updatedReplicas": int64(updated),
		"readyReplicas": running, "availableReplicas": running,
	}
}

func replicasOf(workload *object) int { return int(fields.Int(workload.Content, "spec", "replicas")) }
