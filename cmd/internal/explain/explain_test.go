package explain

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

func TestKindAsKubectlTakesIt(t *testing.T) {
	api := apis.API{
		APIResource: metav1.APIResource{Name: "deployments", Kind: "Deployment", ShortNames: []string{"deploy"}},
		Resource:    schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
	}
	for kind, want := range map[string]bool{
		"deploy": true, "Deployment": true, "deployments.apps": true, "deployment.v1.apps": true,
		"deployments.batch": false, "dep": false, ".apps": false,
	} {
		if names(kind, api) != want {
			t.Errorf("%s: want %t", kind, want)
		}
	}
}

func TestMaskShowsThatAValueChanged(t *testing.T) {
	secret := &unstructured.Unstructured{Object: fields.Map{"kind": "Secret", "data": fields.Map{"key": "aHVudGVyMg=="}}}
	secret.SetAnnotations(map[string]string{"hint": "it is hunter2", "applied": `{"data":{"key":"b2xkZXI="}}`})
	hide := newMask(kinds.Secrets, secret)
	before := hide.yaml(secret)
	fields.Set(secret.Object, "bmV3ZXI=", "data", "key")
	shown := diff("p", before, hide.yaml(secret)) + before + hide.text("not newer, nor hunter2")
	for _, value := range []string{"hunter2", "aHVudGVyMg", "b2xkZXI", "bmV3ZXI", "newer"} {
		if strings.Contains(shown, value) {
			t.Errorf("%s is in:\n%s", value, shown)
		}
	}
	if !strings.Contains(shown, "+  key: (hidden, value 2)") {
		t.Errorf("the change is not in:\n%s", shown)
	}
}
