//go:build node

package ecosystem

import (
	"slices"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

var workflows = resource.New("argoproj.io", "v1alpha1", "workflows")

const ofWorkflow = "workflows.argoproj.io/workflow="

// completed goes by the label that Argo puts on the copy, and that its pruners select by.
var completed = expect.Is(`.metadata.labels.workflows\.argoproj\.io/completed`, "true")

// The tests share a tenant, as Argo's CRDs are slow to import.
func TestArgo(t *testing.T) {
	t.Parallel()
	tn := argo.newTenant(t)
	grant(tn.W, "default", createConfigMaps)

	t.Log("two steps run to their end")
	tn.W.Apply(read(t, "testdata", "workflow.yaml"))
	original := tn.W.Await(workflows, "relay", expect.IsNot(".status.finishedAt", ""))
	side.Check(t, expect.Is(".status.phase", "Succeeded")(original))
	tn.W.Await(workflows, "relay", completed)
	expectOnceEach(t, writes(tn.W, resource.ConfigMaps, by(tn.W, "default")), "pods")

	t.Log("the pods that it tracks are in the workspace by those names")
	pods := awaitMirrors(tn, resource.Pods, ofWorkflow+"relay", 2,
		expect.Is(".status.phase", "Succeeded"), expect.Is(".metadata.ownerReferences[*].uid", string(original.GetUID())))
	var tracked []string
	for _, step := range fields.All(original.Object, "status", "nodes", "*") {
		if fields.String(step, "type") != "Pod" {
			continue
		}
		// Argo's clients derive a pod's name like this; the steps have reported what Argo told them.
		id, template := fields.String(step, "id"), fields.String(step, "templateName")
		name := "relay-" + template + strings.TrimPrefix(id, "relay")
		tn.W.Get(resource.ConfigMaps, "pods", expect.Is(".data."+template, name))
		tn.W.Get(resource.Pods, name, expect.Is(`.metadata.annotations.workflows\.argoproj\.io/node-id`, id))
		tracked = append(tracked, name)
	}
	if slices.Sort(tracked); !slices.Equal(tracked, pods) {
		t.Fatalf("the Workflow tracks the pods %q, but the workspace has %q", tracked, pods)
	}

	t.Log("only the executor has the cluster's token")
	for _, name := range pods {
		if got := withClusterToken(tn.C.Get(resource.Pods, name).Object); !slices.Equal(got, []string{"init", "wait"}) {
			t.Fatalf("in %s, the containers %q mount a token of the cluster", name, got)
		}
	}

	t.Log("deleting the Workflow takes its pods")
	tn.W.Delete(workflows, "relay")
	tn.C.AwaitGone(workflows, "relay")
	awaitMirrors(tn, resource.Pods, ofWorkflow+"relay", 0)
	expectOnceEach(t, writes(tn.C, resource.Pods, audit.Event.Created), pods...)

	t.Log("a Workflow from a template can be terminated")
	tn.W.Apply(`
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: idle}
spec:
  entrypoint: sleep
  templates: [{name: sleep, container: {image: "busybox:test", command: [sleep, "3600"]}}]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: idle}
spec: {workflowTemplateRef: {name: idle}}
`)
	awaitMirrors(tn, resource.Pods, ofWorkflow+"idle", 1, expect.Is(".status.phase", "Running"))
	tn.W.Patch(workflows, "idle", "spec: {shutdown: Terminate}")
	tn.W.Await(workflows, "idle", completed, expect.Is(".status.phase", "Failed"), expect.Has(".status.message", "Terminate"))
	tn.AwaitBinding(expect.Condition("Synced", "True"), expect.Condition("PodPolicy", "True"))
}

// withClusterToken names the containers of a pod that mount a token from the kubelet.
func withClusterToken(pod fields.Map) (containers []string) {
	spec := fields.Object(pod, "spec")
	for _, container := range fields.Containers(spec) {
		if slices.ContainsFunc(fields.Objects(container, "volumeMounts"), func(mount fields.Map) bool {
			volume := fields.Find(spec, "name", fields.String(mount, "name"), "volumes")
			return len(fields.All(volume, "projected", "sources", "serviceAccountToken")) > 0
		}) {
			containers = append(containers, fields.String(container, "name"))
		}
	}
	return containers
}
