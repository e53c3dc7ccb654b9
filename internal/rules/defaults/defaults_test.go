package defaults

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

func parse(t *testing.T, text string) fields.Map {
	t.Helper()
	var body fields.Map
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

// test/e2e compares the defaults with a real server's. These are the cases that it cannot see.
func TestUndo(t *testing.T) {
	const typedPod = "template: {metadata: {labels: {batch.kubernetes.io/job-name: a}}, spec: {dnsPolicy: ClusterFirst, schedulerName: default-scheduler}}"
	for name, c := range map[string]struct{ resource, original, want string }{
		"plugins see the schema's defaults as absent": {
			"deployments.apps",
			`spec: {replicas: 1, revisionHistoryLimit: 10, template: {spec: {serviceAccount: "", dnsPolicy: ClusterFirst, terminationGracePeriodSeconds: 5,
			  containers: [{name: a, terminationMessagePolicy: File, livenessProbe: {periodSeconds: 10, failureThreshold: 9}}]}}}`,
			`spec: {replicas: 1, template: {spec: {terminationGracePeriodSeconds: 5, containers: [{name: a, livenessProbe: {failureThreshold: 9}}]}}}`,
		},
		"a typed server's defaults stay":     {"deployments.apps", "spec: {revisionHistoryLimit: 10, " + typedPod + "}", ""},
		"a typed server's Job keeps a limit": {"jobs.batch", "spec: {backoffLimit: 6, backoffLimitPerIndex: 1, " + typedPod + "}", ""},
		"a Job's template stays as written": {
			"jobs.batch",
			"spec: {completions: 2147483647, backoffLimit: 6, suspend: false, template: {spec: {schedulerName: default-scheduler, serviceAccountName: a}}}",
			"spec: {suspend: false, template: {spec: {schedulerName: default-scheduler, serviceAccountName: a}}}",
		},
		"a Pod stays as written": {"pods", "spec: {dnsPolicy: ClusterFirst, restartPolicy: Always, serviceAccountName: a}", ""},
		"the tenant's alias stays": {
			"deployments.apps", "spec: {template: {spec: {serviceAccountName: a, serviceAccount: a}}}", "",
		},
		"the cluster gets to refuse a rollingUpdate of the tenant's": {"deployments.apps", "spec: {strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}}", ""},
		"a custom kind keeps its nulls":                              {"widgets.example.com", "apiVersion: example.com/v1, kind: Widget, spec: {a: null}", ""},
		"raw JSON keeps its nulls":                                   {"controllerrevisions.apps", "apiVersion: apps/v1, kind: ControllerRevision, data: {a: null}", ""},
		"nulls in inlined and unknown fields": {
			"pods",
			"apiVersion: v1, kind: Pod, spec: {newer: null, volumes: [{name: a, csi: {volumeAttributes: {a: null}, fsType: null}}], tolerations: [null]}",
			`apiVersion: v1, kind: Pod, spec: {volumes: [{name: a, csi: {volumeAttributes: {a: ""}}}], tolerations: [{}]}`,
		},
	} {
		if c.want == "" {
			c.want = c.original
		}
		body := parse(t, c.original)
		Undo(schema.ParseGroupResource(c.resource), body)
		if want := parse(t, c.want); !reflect.DeepEqual(body, want) {
			t.Errorf("%s:\n got %v\nwant %v", name, body, want)
		}
	}
}
