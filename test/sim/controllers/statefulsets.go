package controllers

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

const setPodLabel = appsv1.StatefulSetPodNameLabel

// enqueueSets is for a change that may free a name which some StatefulSet waits for.
func (m *manager) enqueueSets(namespace string, concerned bool) {
	if concerned {
		for _, set := range m.List(apiserver.StatefulSets, namespace) {
			m.enqueue(set.Key)
		}
	}
}

// syncStatefulSet scales in parallel, and rolls no pod. Like Kubernetes, it gives their owners
// only to the PVCs of pods that exist.
func (m *manager) syncStatefulSet(set *object) error {
	if set.Terminating() {
		return nil
	}
	for ordinal := range replicasOf(set) {
		if err := m.provideReplica(set, set.Name+"-"+strconv.Itoa(ordinal)); err != nil {
			return err
		}
	}
	for _, pod := range m.owned(set, apiserver.Pods) {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
		surplus := ordinal >= replicasOf(set)
		if err == nil {
			err = m.ownClaims(set, pod, surplus)
		}
		if err == nil && surplus {
			err = m.remove(pod)
		}
		if err != nil {
			return err
		}
	}
	pods := m.owned(set, apiserver.Pods)
	status := replicaStatus(set, pods, len(pods))
	status["currentReplicas"] = status["replicas"]
	return m.setStatus(set, status)
}

// provideReplica waits while a name is taken, or a PVC is terminating or belongs to what has gone.
func (m *manager) provideReplica(set *object, name string) error {
	if m.Get(key{Resource: apiserver.Pods, Namespace: set.Namespace, Name: name}) != nil {
		return nil
	}
	volumes := slices.Clone(fields.List(set.Content, "spec", "template", "spec", "volumes"))
	for _, template := range fields.Objects(set.Content, "spec", "volumeClaimTemplates") {
		volume := fields.String(template, "metadata", "name")
		k := key{Resource: apiserver.Claims, Namespace: set.Namespace, Name: volume + "-" + name}
		switch claim := m.Get(k); {
		case claim == nil:
			if _, err := m.Create(k, apiserver.Merge(template, fields.Map{"metadata": fields.Map{"labels": fields.Get(set.Content, "spec", "selector", "matchLabels")}})); err != nil {
				return err
			}
		case claim.Terminating(), slices.ContainsFunc(claim.Owners(), func(owner fields.Map) bool { return owner["uid"] != set.UID }):
			return nil
		}
		volumes = append(volumes, fields.Map{"name": volume, "persistentVolumeClaim": fields.Map{"claimName": k.Name}})
	}
	return m.makePod(set, name, fields.Map{"metadata": fields.Map{"labels": fields.Map{setPodLabel: name}}, "spec": fields.Map{"volumes": volumes}})
}

func (m *manager) ownClaims(set, pod *object, surplus bool) error {
	policy := fields.Object(set.Content, "spec", "persistentVolumeClaimRetentionPolicy")
	var owners []any
	if surplus && policy["whenScaled"] == "Delete" {
		owners = []any{Reference(pod)}
	} else if policy["whenDeleted"] == "Delete" {
		owners = []any{Reference(set)}
	}
	for _, k := range claimsOf(pod) {
		if claim := m.Get(k); claim != nil && !reflect.DeepEqual(owners, fields.List(claim.Content, "metadata", "ownerReferences")) {
			if err := m.patchMetadata(claim, "ownerReferences", owners); err != nil {
				return err
			}
		}
	}
	return nil
}
