package health

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

var typeMeta = map[string]string{
	"deployments.apps": "apps/v1 Deployment", "jobs.batch": "batch/v1 Job", "pods": "v1 Pod", "secrets": "v1 Secret",
	"services": "v1 Service", "serviceaccounts": "v1 ServiceAccount", "persistentvolumeclaims": "v1 PersistentVolumeClaim",
	"widgets.example.com": "example.com/v1 Widget", "builds.example.com": "example.com/v1 Build",
	"tasks.tekton.dev": "tekton.dev/v1 Task", "taskruns.tekton.dev": "tekton.dev/v1 TaskRun", "workflows.argoproj.io": "argoproj.io/v1alpha1 Workflow",
}

// absent stands for no object.
const absent = "-"

func object(t *testing.T, resource, body string) *unstructured.Unstructured {
	if body == absent {
		return nil
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+body+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	version, kind, _ := strings.Cut(typeMeta[resource], " ")
	obj.SetAPIVersion(version)
	obj.SetKind(kind)
	return obj
}

func TestJudge(t *testing.T) {
	const (
		deployments, jobs, widgets = "deployments.apps", "jobs.batch", "widgets.example.com"

		second    = "metadata: {generation: 2}, "
		deleted   = `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, `
		available = `status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}]}`
		running   = `status: {startTime: "2026-01-01T00:00:00Z", active: 1}`
		complete  = `status: {conditions: [{type: Complete, status: "True"}]}`
		failed    = `status: {conditions: [{type: Failed, status: "True"}]}`
		readyPod  = `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`
	)
	elsewhere := func(f *Facts) { f.Elsewhere = true }
	recorded := func(f *Facts) { f.Completed = true }
	inline := func(f *Facts) { f.HasStatus = false }
	for _, tc := range []struct {
		name, resource, original, copy string
		vary                           func(*Facts)
		rule                           string
		// want has the start of Why.
		want order.State
	}{
		{name: "an unknown kind", resource: widgets, vary: func(f *Facts) { f.Resource = schema.GroupResource{} }, want: order.State{Bad: true, Why: "is of no kind"}},
		{name: "a kind that is down", resource: widgets, vary: func(f *Facts) { f.Unavailable = errors.New("down") }, want: because("cannot be looked at: widgets.example.com: down")},
		{name: "no namespace", resource: deployments, vary: func(f *Facts) { f.ID.Namespace = "" }, want: order.State{Bad: true, Why: "needs a namespace: write apps/namespaces/NAMESPACE/Deployment/x"}},
		{name: "a namespace too many", resource: widgets, vary: func(f *Facts) { f.Namespaced = false }, want: order.State{Bad: true, Why: "is cluster-scoped: write example.com/Widget/x"}},
		{name: "a mirror", resource: jobs, original: absent, vary: func(f *Facts) { f.Mirror = true }, want: order.State{Bad: true, Why: "is a mirror"}},
		{name: "only a copy", resource: deployments, original: absent, copy: second + available, want: because("does not exist")},
		{name: "another target's", resource: deployments, original: second + available, copy: absent, vary: elsewhere, want: because("will never be healthy in this cluster")},
		{name: "the home's", resource: "pods", original: "spec: {restartPolicy: Always}, " + readyPod, copy: absent, vary: func(f *Facts) { f.AtHome = true }},
		{name: "a failed run in a recorded one's place", resource: jobs, original: absent, copy: failed, vary: recorded, want: because("does not exist")},
		{name: "being deleted", resource: deployments, original: deleted, copy: second + available, want: because("is being deleted")},
		{name: "no copy", resource: deployments, copy: absent, want: order.State{Unwritten: true, Why: "has yet to reach"}},
		{name: "an old copy", resource: deployments, copy: second + available, vary: func(f *Facts) { f.InStep = func() bool { return false } }, want: order.State{Unwritten: true, Why: "has a change"}},
		{name: "made by each side", resource: "serviceaccounts", original: absent, copy: absent, vary: func(f *Facts) { f.ID.Name = "default" }},

		{name: "available", resource: deployments, copy: second + available},
		{name: "available for an earlier spec", resource: deployments, copy: "metadata: {generation: 3}, " + available, want: because("has a spec that its controller has yet")},
		{name: "just made", resource: deployments, copy: second, want: because("is not healthy: Replicas: 0/1")},
		{name: "past its deadline", resource: deployments, copy: `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, want: because("has failed: Progress deadline")},
		{name: "data", resource: "secrets"},
		{name: "a built-in kind without a status", resource: "services"},
		{name: "an unbound claim", resource: "persistentvolumeclaims", copy: "status: {phase: Pending}", want: because("is not healthy: PVC is not Bound")},

		{name: "unseen by its operator", resource: widgets, want: because("has no status yet")},
		{name: "a kind without a status", resource: widgets, vary: inline},
		{name: "a kind that never gets one", resource: "tasks.tekton.dev"},
		{name: "not ready", resource: widgets, copy: `status: {conditions: [{type: Ready, status: "False"}]}`, want: because("is not healthy: it is not ready")},
		{name: "ready for an earlier spec", resource: widgets, copy: second + `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, want: because("has a spec that")},
		{name: "a generation as text", resource: widgets, copy: second + `status: {observedGeneration: "2"}`},
		{name: "a generation that its status raised", resource: widgets, vary: inline, copy: `metadata: {generation: 5, annotations: {wsync.dev/spec-generation: "3"}}, status: {observedGeneration: 3}`},
		{name: "a status of another shape", resource: widgets, copy: "status: {conditions: fine}", want: because("has a status that cannot be read")},

		{name: "a Job that waits", resource: jobs, copy: absent, want: order.State{Unwritten: true, Why: "has not started"}},
		{name: "a running Job", resource: jobs, original: running, copy: running, want: because("has not completed")},
		{name: "a failed Job", resource: jobs, original: failed, want: because("has failed")},
		{name: "a Job that ran in another cluster", resource: jobs, original: complete, copy: absent, vary: elsewhere},
		{name: "a Job that another cluster has yet to run", resource: jobs, copy: absent, vary: elsewhere, want: because("has not started, and is in a namespace")},
		{name: "a Job that is being pruned", resource: jobs, original: deleted + complete},
		{name: "a pruned Job's copy", resource: jobs, original: absent, copy: complete},
		{name: "a pruned Job on record", resource: jobs, original: absent, copy: absent, vary: recorded},
		{name: "a pruned Job that failed", resource: jobs, original: absent, copy: failed, want: because("does not exist")},
		{name: "a Job that is made again", resource: jobs, copy: complete, vary: recorded, want: because("has not started")},
		{name: "a serving Pod", resource: "pods", original: readyPod, copy: readyPod},
		{name: "a serving Pod that was evicted", resource: "pods", original: readyPod, copy: "status: {phase: Failed}", want: because("has not completed")},
		{name: "a Pod that is to end", resource: "pods", original: "spec: {restartPolicy: Never}, " + readyPod, copy: readyPod, want: because("has not completed")},
		{name: "a Pod that has", resource: "pods", original: "spec: {restartPolicy: Never}, status: {phase: Succeeded}"},
		{name: "a TaskRun", resource: "taskruns.tekton.dev", original: `status: {conditions: [{type: Succeeded, status: "True"}]}`},
		{name: "a failed TaskRun", resource: "taskruns.tekton.dev", original: `status: {conditions: [{type: Succeeded, status: "False"}]}`, want: because("has failed")},
		{name: "a Workflow", resource: "workflows.argoproj.io", original: "status: {phase: Succeeded}"},
		{name: "a binding's run", resource: "builds.example.com", original: "status: {phase: Completed}"},
		{name: "a binding's failed run", resource: "builds.example.com", original: "status: {phase: Error}", want: because("has failed")},

		{name: "a rule that is met", resource: widgets, rule: "object.status.phase == 'Up'", copy: `status: {phase: Up, conditions: [{type: Ready, status: "False"}]}`},
		{name: "a rule that is not", resource: widgets, rule: "object.status.phase == 'Up'", copy: "status: {phase: Down}", want: because("does not meet the binding's health rule")},
		{name: "a rule met for an earlier spec", resource: widgets, rule: "true", copy: second + "status: {observedGeneration: 1}", want: because("has a spec that")},
		{name: "a rule needs no status", resource: widgets, rule: "true"},
		{name: "a rule that fails", resource: widgets, rule: "object.status.phase == 'Up'", want: because("does not meet the binding's health rule: no such key: status")},
		{name: "a rule that gives text", resource: widgets, rule: "object.kind", want: because("does not meet the binding's health rule: it gives string")},
		{name: "a rule that costs too much", resource: widgets, rule: "object.l.all(a, string(object.s).contains(string(object.s)))", copy: "l: [1, 2], s: " + strings.Repeat("x", 9000), want: because("does not meet the binding's health rule: operation cancelled: actual cost limit")},
		{name: "a rule that could quote a Secret", resource: "secrets", rule: "object[object.data.key]", copy: "data: {key: hush}", want: because("does not meet the binding's health rule, which fails; the cause is not shown")},
		{name: "a rule for a run", resource: jobs, rule: "has(object.status.conditions)", original: failed, copy: absent},
	} {
		t.Run(tc.name, func(t *testing.T) {
			resource := schema.ParseGroupResource(tc.resource)
			var given []v1alpha1.HealthRule
			if tc.rule != "" {
				given = append(given, v1alpha1.HealthRule{Resource: tc.resource, Expression: tc.rule})
			}
			rules, err := Compile(given, []schema.GroupResource{resource})
			if err != nil {
				t.Fatal(err)
			}
			f := Facts{
				ID:       order.ID{Kind: object(t, tc.resource, "").GroupVersionKind().GroupKind(), Namespace: "shop", Name: "x"},
				Resource: resource, Kind: kinds.For(resource, "builds.example.com"), Namespaced: true, HasStatus: true,
				Original: object(t, tc.resource, tc.original), Copy: object(t, tc.resource, tc.copy), InStep: func() bool { return true },
			}
			if tc.vary != nil {
				tc.vary(&f)
			}
			got := rules.Judge(f)
			if got.Healthy() != tc.want.Healthy() || !strings.HasPrefix(got.Why, tc.want.Why) || got.Bad != tc.want.Bad || got.Unwritten != tc.want.Unwritten {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestCompileNamesTheMistake(t *testing.T) {
	for rule, want := range map[v1alpha1.HealthRule]string{
		{Resource: "widgets", Expression: "true"}:     `spec.order.health[0].resource: "widgets" is not among spec.resources`,
		{Resource: "pods", Expression: "self.ready"}:  "spec.order.health[0].expression: at 1:1: undeclared reference to 'self'",
		{Resource: "pods", Expression: "object.a =="}: "spec.order.health[0].expression: at 1:12: Syntax error",
		{Resource: "pods", Expression: "1 + 1"}:       "spec.order.health[0].expression: gives int, not bool",
	} {
		if _, err := Compile([]v1alpha1.HealthRule{rule}, []schema.GroupResource{kinds.Pods}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", rule, err, want)
		}
	}
}
