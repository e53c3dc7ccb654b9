package stale

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/placement"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func kindOf(resource string) kinds.Kind { return kinds.For(schema.ParseGroupResource(resource)) }

func TestStatus(t *testing.T) {
	const (
		ready   = "{observedGeneration: 1, replicas: 3, readyReplicas: 3, availableReplicas: 3, conditions: [{type: Available, status: 'True'}]}"
		running = "{phase: Running, containerStatuses: [{ready: true}], conditions: [{type: Ready, status: 'True'}]}"
		stale   = "{type: wsync.dev/Stale, status: 'True'}"
	)
	silent, removed := Silent("east", time.Now()), Removed("east")
	for name, test := range map[string]struct {
		notice                 Notice
		resource, status, want string
	}{
		"silent":   {silent, "deployments.apps", ready, "{observedGeneration: 1, replicas: 3, readyReplicas: 0, availableReplicas: 0, conditions: [{type: Available, status: 'False'}, " + stale + "]}"},
		"removed":  {removed, "deployments.apps", ready, "{observedGeneration: 1, replicas: 0, readyReplicas: 0, availableReplicas: 0, conditions: [{type: Available, status: 'False'}, " + stale + "]}"},
		"detached": {Detached("east"), "deployments.apps", ready, "{observedGeneration: 1, replicas: 3, readyReplicas: 3, availableReplicas: 3, conditions: [{type: Available, status: 'True'}, " + stale + "]}"},
		"a DaemonSet": {Gone("east"), "daemonsets.apps", "{observedGeneration: 1, desiredNumberScheduled: 2, numberReady: 2}",
			"{observedGeneration: 1, desiredNumberScheduled: 2, numberReady: 0, conditions: [" + stale + "]}"},
		"a silent pod":  {silent, "pods", running, "{phase: Running, reason: TargetSilent, containerStatuses: [{ready: false}], conditions: [{type: Ready, status: 'False'}, " + stale + "]}"},
		"a removed pod": {removed, "pods", running, "{phase: Unknown, reason: Unbound, containerStatuses: [{ready: false}], conditions: [{type: Ready, status: 'False'}, " + stale + "]}"},
		"a removed Job": {removed, "jobs.batch", "{active: 1, ready: 1}", "{active: 1, ready: 0, conditions: [" + stale + "]}"},

		"never reported":        {silent, "deployments.apps", "{}", "null"},
		"a pod yet to start":    {removed, "pods", "{phase: Pending}", "null"},
		"a Job yet to start":    {silent, "jobs.batch", "{}", "null"},
		"no room in its status": {silent, "cronjobs.batch", "{lastScheduleTime: then}", "null"},
		"an operator's run":     {removed, "pipelineruns.tekton.dev", "{conditions: [{type: Succeeded, status: Unknown}]}", "null"},
	} {
		kind, obj := kindOf(test.resource), object(t, "status: "+test.status)
		if !test.notice.Concerns(kind, obj) {
			t.Errorf("%s: it would not be told", name)
		}
		got := test.notice.Status(kind, obj, time.Now())
		if got != nil && test.notice.Concerns(kind, &unstructured.Unstructured{Object: fields.Map{"status": got}}) {
			t.Errorf("%s: it would be told again", name)
		}
		if run := kind.Run; got != nil && run != nil && (run.Finished(got) || !run.Started(got)) {
			t.Errorf("%s: the run is no longer under way", name)
		}
		delete(got, "message")
		for _, condition := range fields.Objects(got, "conditions") {
			for _, key := range []string{"reason", "message", "lastTransitionTime"} {
				delete(condition, key)
			}
		}
		if want := kube.StatusOf(object(t, "status: "+test.want)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestWhoIsNotTold(t *testing.T) {
	const unbound = "status: {conditions: [{type: wsync.dev/Stale, reason: Unbound, message: earlier}]}"
	for _, text := range []string{"status: {phase: Succeeded}", "metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}", unbound} {
		if Gone("east").Concerns(kindOf("pods"), object(t, text)) {
			t.Errorf("%s would be told", text)
		}
	}
	if !Removed("east").Concerns(kindOf("pods"), object(t, unbound)) {
		t.Error("a second unbind would not be told of")
	}
}

func TestReporters(t *testing.T) {
	fleet := placement.Fleet{"east": {}, "west": {Resources: []string{"deployments.apps", "jobs.batch"}}}
	for _, test := range []struct {
		resource, annotations string
		want                  []string
	}{
		{"deployments.apps", "", []string{"east", "west", "deleted"}},
		{"statefulsets.apps", "", []string{"east", "deleted"}},
		{"jobs.batch", "", []string{"east"}},
		{"jobs.batch", "wsync.dev/run-on: west/id", []string{"west"}},
		{"pods", "wsync.dev/mirror: north/shop/web", []string{"north"}},
	} {
		obj := object(t, "metadata: {namespace: shop, name: web, uid: id, annotations: {"+test.annotations+"}}")
		if got := Reporters(fleet, placement.Assignment{"east", "west", "deleted"}, test.resource, kindOf(test.resource), obj); !slices.Equal(got, test.want) {
			t.Errorf("%s with {%s}: got %v, want %v", test.resource, test.annotations, got, test.want)
		}
	}
}
