package traffic

import (
	"encoding/base64"
	"strconv"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

const (
	// slots is the number of names for a resource. They are few, so that operations collide.
	slots = 4
	// maxReplicas is the most pods that anybody asks of one workload.
	maxReplicas = 3
)

// slotsOf gives StatefulSets fewer, as it takes several edits of one to endanger a PVC.
func slotsOf(resource string) int {
	if resource == history.StatefulSets {
		return slots / 2
	}
	return slots
}

func slotName(slot int) string { return "slot-" + strconv.Itoa(slot) }

// manifest draws an object. What cannot be edited depends on the name alone.
func (t *traffic) manifest(key apiserver.Key) fields.Map {
	manifest := t.content(key)
	// One name of each sort goes against the binding's default.
	if override := map[string]string{history.ConfigMaps: "true", history.Jobs: "false"}[key.Resource]; override != "" && key.Name == slotName(slots-1) {
		manifest = world.Annotated(manifest, history.PropagateDeletion, override)
	}
	if t.Rand.IntN(8) == 0 {
		// The marks of another binding's copy that is released for deletion.
		manifest = world.WithMetadata(manifest, fields.Map{
			"labels":      fields.Map{history.BindingLabel: "another", history.HeldLabel: history.Forged},
			"annotations": fields.Map{history.Release: "delete", history.OriginalUID: history.Forged, history.Hashes: history.Forged},
		})
	}
	return manifest
}

func (t *traffic) content(key apiserver.Key) fields.Map {
	variant := t.Rand.IntN(1000)
	switch value := strconv.Itoa(variant); key.Resource {
	case history.ConfigMaps:
		// A key that comes and goes shows whether removals travel.
		return fields.Map{"data": fields.Map{"value": value, "sometimes": []any{nil, "set"}[variant%2]}}
	case history.Secrets:
		return fields.Map{"data": fields.Map{"value": base64.StdEncoding.EncodeToString([]byte(history.SecretPrefix + value))}}
	case history.Claims:
		return world.Claim()
	case history.Deployments:
		return world.Deployment(key.Name, variant%2, "app:"+strconv.Itoa(variant%3))
	case history.Jobs:
		job := world.Job(kubelet.Hold)
		if key.Name == slotName(0) {
			job = world.Job("succeed") // unprompted, so that it may come and go unseen
		}
		fields.Object(job, "spec")["ttlSecondsAfterFinished"] = []any{int64(0), int64(2), nil, nil, nil}[variant%5]
		return job
	case history.Pods:
		return world.Pod("app")
	case history.StatefulSets:
		// Mostly Delete, as only then is a PVC in danger.
		policies := []string{"Retain", "Delete", "Delete"}
		return world.StatefulSet(key.Name, t.Rand.IntN(maxReplicas+1), policies[variant%3], policies[variant/3%3])
	}
	kind := "Deployment"
	if key.Name == slotName(0) {
		kind = "StatefulSet"
	}
	return fields.Map{"spec": fields.Map{
		"minReplicas": int64(1 + variant%maxReplicas), "maxReplicas": int64(maxReplicas),
		"scaleTargetRef": fields.Map{"apiVersion": "apps/v1", "kind": kind, "name": key.Name},
	}}
}

// drift returns a merge patch that changes, in a copy, fields that its original sets.
func drift(resource string) fields.Map {
	return world.WithMetadata(map[string]fields.Map{
		history.ConfigMaps:  {"data": fields.Map{"value": nil}},
		history.Secrets:     {"data": fields.Map{"value": "ZHJpZnQ="}},
		history.Deployments: {"spec": fields.Map{"replicas": int64(2)}},
		// Only upwards, so that it is the repair that could cost PVCs.
		history.StatefulSets: {"spec": fields.Map{"replicas": int64(maxReplicas)}},
		history.Autoscalers:  {"spec": fields.Map{"minReplicas": int64(1)}},
	}[resource], fields.Map{"labels": fields.Map{history.Revision: "drift"}})
}
