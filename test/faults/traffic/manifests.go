package traffic

import (
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// slots is the number of names for each resource. They are few, so that operations collide.
const slots = 4

// maxReplicas is the most pods that anybody asks of one workload.
const maxReplicas = 3

// privilegedPod is the name of the Pod that the cluster refuses.
const privilegedPod = "privileged"

// slotName is a name under which the audit log shows even a Secret's body.
func slotName(slot int) string { return fmt.Sprintf("dummy-%d", slot) }

// manifest returns an object at a revision. What cannot be edited depends on the name alone.
func manifest(ref history.Ref, revision int) *unstructured.Unstructured {
	var text string
	switch ref.Resource {
	case history.ConfigMaps:
		// A key that comes and goes shows whether removals travel.
		text = fmt.Sprintf(`{kind: ConfigMap, data: {value: "%d", key-%d: set}}`, revision, revision%3)
	case history.Secrets:
		value := base64.StdEncoding.EncodeToString(fmt.Append(nil, history.SecretPrefix, revision))
		text = fmt.Sprintf(`{kind: Secret, data: {value: %s}}`, value)
	case history.Claims:
		text = `{kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	case history.Deployments:
		text = fmt.Sprintf(`{kind: Deployment, spec: {replicas: %d, revisionHistoryLimit: 1, selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: "app:%d"}]}}}}`, revision%2, ref.Name, revision%3)
	case history.Jobs:
		outcome := kubelet.Hold
		if ref.Name == slotName(0) {
			outcome = "succeed" // unprompted, so that it may come and go unseen
		}
		ttl := []string{"ttlSecondsAfterFinished: 0,", "ttlSecondsAfterFinished: 2,", "", "", ""}[revision%5]
		text = fmt.Sprintf(`{kind: Job, spec: {%s backoffLimit: 0, template: {metadata: {annotations: {%s: %s}},
  spec: {restartPolicy: Never, containers: [{name: main, image: run}]}}}}`, ttl, kubelet.OutcomeAnnotation, outcome)
	case history.Pods:
		text = fmt.Sprintf(`{kind: Pod, spec: {containers: [{name: main, image: app, securityContext: {privileged: %t}}]}}`, ref.Name == privilegedPod)
	case history.Autoscalers:
		// With no metrics, an autoscaler only enforces its limits. The upper one is never passed, since
		// nothing orders an autoscaler's scale-down with an edit of its target's retention policy.
		kind := "StatefulSet"
		if ref.Name == slotName(2) || ref.Name == slotName(3) {
			kind = "Deployment"
		}
		text = fmt.Sprintf(`{kind: HorizontalPodAutoscaler, spec: {minReplicas: %d, maxReplicas: %d,
  scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: %s}}}`, 1+revision%maxReplicas, maxReplicas, kind, ref.Name)
	}
	return decorate(ref, revision, text)
}

// decorate parses a manifest, and adds the metadata that all have.
func decorate(ref history.Ref, revision int, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		panic(fmt.Sprintf("the manifest of %s: %v", ref, err))
	}
	obj.SetAPIVersion(history.API(ref.Resource).GroupVersion().String())
	obj.SetName(ref.Name)
	obj.SetLabels(map[string]string{history.Revision: fmt.Sprint(revision)})
	// One name of each sort goes against the binding's default.
	overrides := map[string]string{history.ConfigMaps: "true", history.Jobs: "false"}
	if override := overrides[ref.Resource]; override != "" && ref.Name == slotName(slots-1) {
		obj.SetAnnotations(map[string]string{history.PropagateDeletion: override})
	}
	return obj
}

// forge gives an original the marks of another binding's copy that is released for deletion.
func forge(obj *unstructured.Unstructured, otherBinding string) {
	set := func(field, key, value string) {
		_ = unstructured.SetNestedField(obj.Object, value, "metadata", field, key) // manifest made these maps
	}
	set("labels", history.BindingLabel, otherBinding)
	set("labels", history.HeldLabel, history.Forged)
	set("annotations", history.Mark+"release", "delete")
	for _, key := range []string{"namespace", "original", "original-uid", "hashes", "tokens"} {
		set("annotations", history.Mark+key, history.Forged)
	}
}

// drift returns a merge patch that changes, in a copy, fields that its original sets.
func drift(resource string) string {
	rest := map[string]string{
		history.ConfigMaps:  `, "data": {"value": null}`,
		history.Secrets:     `, "data": {"value": "ZHJpZnQ="}`,
		history.Deployments: `, "spec": {"replicas": 2}`,
		// Only upwards, so that it is the repair that could cost PVCs.
		history.StatefulSets: fmt.Sprintf(`, "spec": {"replicas": %d}`, maxReplicas),
		history.Autoscalers:  `, "spec": {"minReplicas": 1}`,
	}
	return `{"metadata": {"labels": {"revision": "drift"}}` + rest[resource] + `}`
}
