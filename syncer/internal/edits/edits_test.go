package edits

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

func claim(t *testing.T, labels, size string) fields.Map {
	t.Helper()
	var obj fields.Map
	if err := yaml.Unmarshal([]byte("{metadata: {labels: {"+labels+"}}, spec: {resources: {requests: {storage: "+size+"}}}}"), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestFind(t *testing.T) {
	kind := kinds.For(kinds.Claims)
	shown := Shown(kind, claim(t, "a: x, b: x", "1Gi"))
	for name, tt := range map[string]struct{ source, sourceSize, mirror, mirrorSize, want string }{
		"nothing":                      {"a: x, b: x", "1Gi", "a: x, b: x", "1024Mi", "map[]"},
		"the source has changed":       {"a: z, c: x", "2Gi", "a: x, b: x", "1Gi", "map[]"},
		"the mirror has":               {"a: x, b: x", "1Gi", "a: z, c: x", "1Gi", "map[metadata:map[labels:map[a:z b:<nil> c:x]]]"},
		"it has grown":                 {"a: x, b: x", "1Gi", "a: x, b: x", "5Gi", "map[spec:map[resources:map[requests:map[storage:5Gi]]]]"},
		"each in another place":        {"a: z, b: x", "1Gi", "a: x", "1Gi", "map[metadata:map[labels:map[b:<nil>]]]"},
		"both in one":                  {"a: s, b: s", "1Gi", "a: m", "1Gi", "map[metadata:map[labels:map[a:m]]]"},
		"both alike":                   {"a: z, b: x", "1Gi", "a: z, b: x", "1Gi", "map[]"},
		"the workspace's own is local": {"a: x, b: x", "1Gi", "a: x, b: x, claimed.internal.apis.kcp.io/k: v", "1Gi", "map[]"},
	} {
		found := Find(kind, claim(t, tt.source, tt.sourceSize), claim(t, tt.mirror, tt.mirrorSize), shown)
		if got := fmt.Sprint(MergePatch(found)); got != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
	if found := Find(kind, claim(t, "a: x", "1Gi"), claim(t, "a: z", "5Gi"), ""); found != nil {
		t.Errorf("a mirror of an earlier release has the edits %v", found)
	}
}

func TestCheck(t *testing.T) {
	rendered := func(original *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		result := original.DeepCopy()
		labels := fields.Object(result.Object, "metadata", "labels")
		delete(labels, "local")
		if labels["team"] = "fixed"; labels["egress"] == "open" {
			labels["audited"] = "true"
		}
		if labels["role"] == "admin" {
			return nil, errors.New("refused")
		}
		return result, nil
	}
	mirror := &unstructured.Unstructured{Object: claim(t, "team: fixed, local: x, role: a", "1Gi")}
	for _, tt := range []struct {
		key     string
		value   any
		allowed bool
	}{{"new", "x", true}, {"role", "b", true}, {"role", nil, true}, {"role", "admin", false}, {"team", "b", false}, {"team", nil, false}, {"local", nil, false}, {"egress", "open", false}} {
		if err := Check(Edit{[]string{"metadata", "labels", tt.key}, tt.value}, mirror, rendered); (err == nil) != tt.allowed {
			t.Errorf("%s=%v: got %v", tt.key, tt.value, err)
		}
	}
}
