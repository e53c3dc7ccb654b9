package identity

import (
	"cmp"
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// workload is a pod, in YAML fragments, and the plugin's configuration.
type workload struct {
	config          string
	mode, podMode   string // the annotation on the object, and on the pod
	spec, container string
}

type outcome struct {
	corev1.PodTemplateSpec
	// containers has an init container, a plain one and an ephemeral one.
	containers []corev1.Container
	tokens     []transformations.Token
	err        error
}

// onEveryKind transforms the workload as each kind that has a pod. It also checks
// that a second pass changes nothing.
func (w workload) onEveryKind(t *testing.T, check func(*testing.T, outcome)) {
	template := []string{"spec", "template"}
	accounts := map[string]*unstructured.Unstructured{
		"default": parse(t, `imagePullSecrets: [{name: registry}]`),
		"builder": parse(t, `{}`),
		"quiet":   parse(t, `automountServiceAccountToken: false`),
	}
	plugin, err := Plugin().New(transformations.Settings{WorkspaceURL: "https://kcp.example:6443/clusters/root:a", Config: []byte(w.config)})
	if err != nil {
		t.Fatal(err)
	}
	for resource, path := range map[string][]string{
		"pods": nil, "deployments.apps": template, "replicasets.apps": template, "statefulsets.apps": template,
		"daemonsets.apps": template, "jobs.batch": template, "cronjobs.batch": {"spec", "jobTemplate", "spec", "template"},
	} {
		t.Run(resource, func(t *testing.T) {
			obj := &transformations.Object{
				Unstructured: parse(t, `metadata: {namespace: mapped, annotations: {wsync.dev/identity: "`+w.mode+`"}}`),
				Resource:     schema.ParseGroupResource(resource), WorkspaceNamespace: "shop",
				ServiceAccount: func(name string) *unstructured.Unstructured { return accounts[name] },
			}
			pod := fields.Ensure(obj.Object, path...)
			pod["spec"] = parse(t, fmt.Sprintf(`{initContainers: [{%[1]s}], containers: [{%[1]s}], ephemeralContainers: [{%[1]s}], %s}`,
				cmp.Or(w.container, "name: a"), w.spec)).Object
			if w.podMode != "" {
				fields.Set(pod, w.podMode, "metadata", "annotations", "wsync.dev/identity")
			}
			got := outcome{err: plugin.Transform(obj)}
			if got.err == nil {
				first := obj.DeepCopy()
				if err := plugin.Transform(obj); err != nil || !reflect.DeepEqual(first, obj.Unstructured) {
					t.Errorf("a second pass gave %v, %v after %v", obj.Object, err, first.Object)
				}
			}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(pod, &got.PodTemplateSpec, true); err != nil {
				t.Fatal(err)
			}
			got.tokens = obj.Tokens()
			got.containers = []corev1.Container{got.Spec.InitContainers[0], got.Spec.Containers[0], corev1.Container(got.Spec.EphemeralContainers[0].EphemeralContainerCommon)}
			check(t, got)
		})
	}
}

func expect[T any](t *testing.T, got T, wantYAML string) {
	t.Helper()
	var want T
	if err := yaml.UnmarshalStrict([]byte(wantYAML), &want); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %s", got, wantYAML)
	}
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}
