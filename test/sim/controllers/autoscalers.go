package controllers

import (
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// syncAutoscaler has no metrics, and so only keeps its target within its bounds. Zero pauses it.
func (m *manager) syncAutoscaler(autoscaler *object) error {
	target := m.Get(scaleTarget(autoscaler))
	if !autoscaler.Live() || !target.Live() || replicasOf(target) == 0 {
		return nil
	}
	spec, present := fields.Object(autoscaler.Content, "spec"), int64(replicasOf(target))
	wanted := min(max(present, fields.Int(spec, "minReplicas")), fields.Int(spec, "maxReplicas"))
	if wanted == present {
		return nil
	}
	_, err := m.Patch(target.Key, fields.Map{"spec": fields.Map{"replicas": wanted}})
	return err
}

func scaleTarget(autoscaler *object) key {
	ref := fields.Object(autoscaler.Content, "spec", "scaleTargetRef")
	return key{Resource: apiserver.OfKind(fields.String(ref, "kind")).Resource, Namespace: autoscaler.Namespace, Name: fields.String(ref, "name")}
}

// enqueueAutoscalers is for a workload that has changed.
func (m *manager) enqueueAutoscalers(workload *object) {
	if m.syncs[apiserver.Autoscalers] == nil {
		return
	}
	for _, autoscaler := range m.List(apiserver.Autoscalers, workload.Namespace) {
		if scaleTarget(autoscaler) == workload.Key {
			m.enqueue(autoscaler.Key)
		}
	}
}
