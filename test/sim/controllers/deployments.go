package controllers

import (
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// syncDeployment keeps one ReplicaSet, for the present template.
func (m *manager) syncDeployment(deployment *object) error {
	if deployment.Terminating() {
		return nil
	}
	current, err := m.provideReplicaSet(deployment)
	if err != nil {
		return err
	}
	var pods []*object
	for _, set := range m.owned(deployment, apiserver.ReplicaSets) {
		if set.UID == current.UID {
			pods = livePods(m.owned(set, apiserver.Pods))
		} else if err := m.remove(set); err != nil {
			return err
		}
	}
	status := replicaStatus(deployment, pods, len(pods))
	if status["readyReplicas"] == int64(replicasOf(deployment)) {
		status["conditions"] = []any{fields.Map{"type": "Available", "status": "True"}}
	}
	return m.setStatus(deployment, status)
}

func (m *manager) provideReplicaSet(deployment *object) (*object, error) {
	template := fields.Object(deployment.Content, "spec", "template")
	encoded, err := jsonstream.Encode(template)
	if err != nil {
		return nil, err
	}
	// With the UID, as this controller adopts nothing that an earlier Deployment has left.
	hash := naming.Hash(string(encoded), deployment.UID)[:8]
	k, replicas := key{Resource: apiserver.ReplicaSets, Namespace: deployment.Namespace, Name: deployment.Name + "-" + hash}, int64(replicasOf(deployment))
	if set := m.Get(k); set != nil && replicasOf(set) == replicasOf(deployment) {
		return set, nil
	} else if set != nil {
		return m.Patch(k, fields.Map{"spec": fields.Map{"replicas": replicas}})
	}
	template = apiserver.Merge(template, fields.Map{"metadata": fields.Map{"labels": fields.Map{"pod-template-hash": hash}}})
	return m.Create(k, fields.Map{
		"metadata": fields.Map{
			"labels": fields.Get(template, "metadata", "labels"), "annotations": fields.Get(deployment.Content, "metadata", "annotations"),
			"ownerReferences": []any{Reference(deployment)},
		},
		"spec": fields.Map{"replicas": replicas, "selector": fields.Get(deployment.Content, "spec", "selector"), "template": template},
	})
}

func (m *manager) syncReplicaSet(set *object) error {
	switch pods := livePods(m.owned(set, apiserver.Pods)); {
	case set.Terminating():
		return nil
	case len(pods) < replicasOf(set):
		return m.makePod(set, m.generateName(set), nil)
	case len(pods) > replicasOf(set):
		return m.remove(pods[0])
	default:
		status := replicaStatus(set, pods, 0)
		delete(status, "updatedReplicas")
		return m.setStatus(set, status)
	}
}
