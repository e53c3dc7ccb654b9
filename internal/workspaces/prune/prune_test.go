package prune

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

func considered(t *testing.T, resource, metadata, status string) (candidate, bool) {
	t.Helper()
	var obj unstructured.Unstructured
	manifest := "{metadata: {creationTimestamp: '2020-01-01T00:00:00Z', " + metadata + "}, status: {" + status + "}}"
	if err := yaml.Unmarshal([]byte(manifest), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return consider(kinds.For(schema.ParseGroupResource(resource)).Run, &obj)
}

func TestWhichRunsCount(t *testing.T) {
	const jobs, taskRuns = "jobs.batch", "taskruns.tekton.dev"
	const byHand = ", annotations: {cronjob.kubernetes.io/instantiate: manual}"
	has := func(condition, status string) string {
		return "conditions: [{type: " + condition + ", status: '" + status + "'}]"
	}
	ownedBy := func(kind string) string { return "ownerReferences: [{kind: " + kind + ", controller: true}]" }
	complete := has("Complete", "True")

	for _, tc := range []struct {
		name, resource, metadata, status string
		want                             bool
	}{
		{"complete", jobs, "", complete, true},
		{"failed", jobs, "", has("Failed", "True"), true},
		{"not started", jobs, "", "", false},
		{"suspended", jobs, "", has("Suspended", "True"), false},
		{"not complete", jobs, "", has("Complete", "False"), false},
		{"about to fail", jobs, "", has("FailureTarget", "True"), false},
		{"being deleted", jobs, "deletionTimestamp: '2020-01-02T00:00:00Z'", complete, false},
		{"a mirror", jobs, "labels: {wsync.dev/mirror: ''}", complete, false},
		{"a CronJob's", jobs, ownedBy("CronJob"), complete, false},
		{"made by hand from a CronJob", jobs, ownedBy("CronJob") + byHand, complete, true},
		{"the mirror of one made by hand", jobs, ownedBy("CronJob") + byHand + ", labels: {wsync.dev/mirror: east}", complete, false},
		{"an operator's", jobs, ownedBy("Backup") + byHand, complete, false},
		{"owned, but not controlled", jobs, "ownerReferences: [{kind: ConfigMap}]", complete, true},
		{"a TaskRun that succeeded", taskRuns, "", has("Succeeded", "True"), true},
		{"a TaskRun that failed", taskRuns, "", has("Succeeded", "False"), true},
		{"a TaskRun under way", taskRuns, "", has("Succeeded", "Unknown"), false},
		{"a PipelineRun's", taskRuns, ownedBy("PipelineRun"), has("Succeeded", "True"), false},
	} {
		if _, got := considered(t, tc.resource, tc.metadata, tc.status); got != tc.want {
			t.Errorf("%s: got %t", tc.name, got)
		}
	}
}

func TestAgeCountsFromTheEnd(t *testing.T) {
	for status, want := range map[string]int{
		"completionTime: '2020-01-03T00:00:00Z', conditions: [{type: Complete, status: 'True'}]":   3,
		"conditions: [{type: Failed, status: 'True', lastTransitionTime: '2020-01-02T00:00:00Z'}]": 2,
		"conditions: [{type: Failed, status: 'True'}]":                                             1,
	} {
		if got, _ := considered(t, "jobs.batch", "", status); !got.ended.Equal(time.Date(2020, 1, want, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: ended at %v, want day %d", status, got.ended, want)
		}
	}
}

func TestSurplus(t *testing.T) {
	run := func(name string, created, ended int64) candidate {
		return candidate{metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}, time.Unix(ended, 0)}
	}
	const minute = Age(time.Minute)
	for _, tc := range []struct {
		name   string
		runs   []candidate
		limits Limits
		want   []string
	}{
		{"no runs", nil, Limits{Keep: 2}, nil},
		{"no more than are kept", []candidate{run("a", 1, 1), run("b", 2, 2)}, Limits{Keep: 2}, nil},
		{"the oldest go", []candidate{run("a", 3, 3), run("b", 2, 9), run("c", 1, 9)}, Limits{Keep: 1}, []string{"c", "b"}},
		{"names break ties", []candidate{run("b", 1, 1), run("c", 1, 1), run("a", 1, 1)}, Limits{Keep: 1}, []string{"a", "b"}},
		{"keep none", []candidate{run("a", 1, 1)}, Limits{}, []string{"a"}},
		{"keep all", []candidate{run("a", 1, 1)}, Limits{Keep: All}, nil},
		{"age alone", []candidate{run("long", 1, 40), run("short", 2, 39)}, Limits{All, minute}, []string{"short"}},
		{"either limit", []candidate{run("a", 1, 99), run("b", 2, 3), run("c", 3, 99)}, Limits{2, minute}, []string{"a", "b"}},
	} {
		var got []string
		for _, run := range surplus(tc.runs, tc.limits, time.Unix(100, 0)) {
			got = append(got, run.Name)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestLabelsOverrideLimits(t *testing.T) {
	const hour = Age(time.Hour)
	defaults := Limits{5, hour}
	for label, want := range map[string]Limits{
		"team=a":                 defaults,
		keepLabel + "=0":         {0, hour},
		keepLabel + "=all":       {All, hour},
		maxAgeLabel + "=1h30m":   {5, hour * 3 / 2},
		maxAgeLabel + "=7d":      {5, 168 * hour},
		maxAgeLabel + "=none":    {5, 0},
		"wsync.dev/other=banana": defaults,
	} {
		key, value, _ := strings.Cut(label, "=")
		if got, err := defaults.overridden(map[string]string{key: value}); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", label, got, err, want)
		}
	}
	for key, values := range map[string][]string{
		keepLabel:             {"", "-1", "1.5", "many", "99999999999999999999"},
		maxAgeLabel:           {"", "0", "0d", "7", "-1h", "d", "1w", "213504d"},
		labelPrefix + "keeps": {"9"},
	} {
		for _, value := range values {
			if _, err := defaults.overridden(map[string]string{key: value}); err == nil || !strings.Contains(err.Error(), key+"="+value) {
				t.Errorf("%s=%s: got the error %v", key, value, err)
			}
		}
	}
}
