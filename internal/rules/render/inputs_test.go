package render

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/stored/marks"
)

func TestTheStricterPodSecurityHolds(t *testing.T) {
	for _, c := range []struct{ floor, level, version, want, warning string }{
		{"baseline", "", "", "baseline:", ""},
		{"baseline", "", "v1.0", "baseline:", ""},
		{"baseline", "restricted", "", "restricted:", ""},
		{"baseline", "restricted", "latest", "restricted:latest", ""},
		{"baseline", "restricted", "v1.0", "restricted:", "may lack checks"},
		{"baseline", "baseline", "v1.0", "baseline:", "may lack checks"},
		{"baseline", "privileged", "latest", "baseline:", "and not privileged"},
		{"restricted", "baseline", "", "restricted:", "and not baseline"},
		{"privileged", "restricted", "v1.30", "restricted:v1.30", ""},
		{"privileged", "baseline", "1.30", "baseline:", "must be latest or"},
		{"baseline", "strict", "", "baseline:", "must be privileged"},
	} {
		r, original := renderer(t, "{namespaces: {podSecurity: "+c.floor+"}}"), parse(t, "metadata: {name: shop}")
		before := r.Namespace(original, "mapped")
		original.SetLabels(map[string]string{enforceLabel: c.level, versionLabel: c.version})
		mapped := r.Namespace(original, "mapped")
		got, warning := marks.Label(mapped, enforceLabel)+":"+marks.Label(mapped, versionLabel), marks.Annotation(mapped, marks.Warnings)
		if got != c.want || !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%+v: got %s, and the warning %q", c, got, warning)
		}
		if !r.EnforcesPodSecurity(original, mapped) || r.EnforcesPodSecurity(original, before) != (c.want == c.floor+":") {
			t.Errorf("%+v: EnforcesPodSecurity does not tell the new labels from the old", c)
		}
	}
}

func TestLabelsForSelectorsAreValidAndBounded(t *testing.T) {
	labels := map[string]string{"a.example.com/" + strings.Repeat("n", 63): "1", "b.example.com/" + strings.Repeat("n", 63): "2"}
	for i := range maxLabels {
		labels[fmt.Sprint("key-", i)] = ""
	}
	original := parse(t, "metadata: {name: shop}")
	original.SetLabels(labels)
	mapped := renderer(t, "{}").Namespace(original, "mapped")
	for key := range mapped.GetLabels() {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			t.Errorf("%s: %v", key, problems)
		}
	}
	if n := len(mapped.GetLabels()); n != maxLabels+2 || !strings.Contains(marks.Annotation(mapped, marks.Warnings), "remove 2") {
		t.Errorf("there are %d labels, and the annotations %v", n, mapped.GetAnnotations())
	}
}

func TestOnlyTheBindingsOwnMappedNamesStay(t *testing.T) {
	r := renderer(t, "{}")
	n := r.namespaces(Namespaces{LogicalCluster: "here", Exists: func(name string) bool { return name == "front" || name == "kube-system" }})
	own, another := r.Mapper("here").Namespace("front"), r.Mapper("there").Namespace("front")
	if n.InCluster("front") != own || n.InCluster(own) != own || !n.Has(own) {
		t.Errorf("front is %s, and that is %s", n.InCluster("front"), n.InCluster(own))
	}
	if n.InCluster(another) == another || n.Has(another) || n.Has("kube-system") {
		t.Error("another's namespace counts as the workspace's")
	}
}

func TestOnlyLivePodsHoldTheirAddresses(t *testing.T) {
	var pods []*unstructured.Unstructured
	for i, pod := range []string{
		"status: {phase: Running", "status: {phase: Succeeded", "spec: {hostNetwork: true}\nstatus: {phase: Running",
		"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}\nstatus: {phase: Running",
	} {
		pods = append(pods, parse(t, fmt.Sprintf("%s, podIPs: [{ip: 10.0.0.%d}]}", pod, i+1)))
	}
	got, err := Network{Pods: func() ([]*unstructured.Unstructured, error) { return pods, nil }}.PodAddresses()
	if err != nil || fmt.Sprint(got) != "[10.0.0.1]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRangesOfANode(t *testing.T) {
	node := parse(t, "spec: {podCIDRs: [10.244.1.0/24]}\nstatus: {addresses: [{address: node-1}, {address: 203.0.113.5}, {address: '2001:db8::5'}]}")
	if got := fmt.Sprint(RangesOf(node)); got != "[10.244.1.0/24 203.0.113.5/32 2001:db8::5/128]" {
		t.Errorf("got %s", got)
	}
}

// The webhook may see a pod whose template has had its names translated, and cut short.
func TestAnOperatorsPodIsTranslatedOnce(t *testing.T) {
	r := renderer(t, "{}")
	long, front := r.Mapper("here").Namespace(strings.Repeat("n", 60)), r.Mapper("here").Namespace("front")
	pod, err := r.Pod(PodInput{
		Pod:                parse(t, "spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaces: [front, "+long+"]}]}}}"),
		WorkspaceNamespace: "shop", ServiceAccount: func(string) *unstructured.Unstructured { return DefaultAccount(nil) },
		Namespaces: Namespaces{LogicalCluster: "here", IsMapped: func(name string) bool { return name == long }},
	})
	if err != nil || !strings.Contains(fmt.Sprint(pod.Object), "namespaces:["+front+" "+long+"]") {
		t.Errorf("got %v, %v", pod, err)
	}
}
