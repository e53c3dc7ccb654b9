package bindplan

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/rules/render"
)

func TestPresetsTranslateNamespaces(t *testing.T) {
	plan, err := New(Request{Name: "team", Presets: []string{"gateway-api", "prometheus"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	renderer, err := render.New(plan.Binding, "https://workspace.example")
	if err != nil {
		t.Fatal(err)
	}
	parse := func(spec string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("spec: {"+spec+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	const ref, mirror = "{namespace: front}", "filters: [{requestMirror: {backendRef: {namespace: front}}}]"
	translated := strings.NewReplacer(
		"front}", renderer.Mapper("").Namespace("front")+"}", "[front]", "["+renderer.Mapper("").Namespace("front")+"]",
		"from: All", "from: Selector, selector: {matchLabels: {wsync.dev/binding: team}}",
	)
	for resource, spec := range map[string]string{
		"httproutes" + gatewayAPI:               "parentRefs: [" + ref + "], rules: [{" + mirror + ", backendRefs: [" + ref + ", {" + mirror + "}]}]",
		"referencegrants" + gatewayAPI:          "from: [" + ref + "]",
		"gateways" + gatewayAPI:                 "listeners: [{tls: {certificateRefs: [" + ref + "]}, allowedRoutes: {namespaces: {from: All}}}]",
		"servicemonitors.monitoring.coreos.com": "namespaceSelector: {matchNames: [front]}",
		"podmonitors.monitoring.coreos.com":     "namespaceSelector: {matchNames: [front]}",
	} {
		if !slices.Contains(plan.Binding.Spec.Resources, resource) {
			t.Errorf("%s is not listed", resource)
		}
		got, err := renderer.Copy(render.Input{Resource: schema.ParseGroupResource(resource), Original: parse(spec)})
		if err != nil || !reflect.DeepEqual(got.Copy.Object["spec"], parse(translated.Replace(spec)).Object["spec"]) {
			t.Errorf("%s: got %v, %v", resource, got.Copy, err)
		}
	}
}
