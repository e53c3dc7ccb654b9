package fill_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/rules/fill"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestWhatComesUpDoesNotTravel(t *testing.T) {
	const chosen = `managedFields: [{fieldsV1: {"f:spec": {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:nodePort": {}}}}}}]`
	for name, tt := range map[string]struct {
		resource, metadata, spec, copy string
		plain                          bool
		want                           string
	}{
		"an address": {resource: "services", spec: "clusterIP: ''", copy: "clusterIP: 10.0.0.1", want: "clusterIP: 10.0.0.1"},
		"node ports, by port and protocol": {
			resource: "services", spec: "ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP, nodePort: null}]",
			copy: "ports: [{port: 53, protocol: TCP, nodePort: 30001}, {port: 53, protocol: UDP, nodePort: 30002}]",
			want: "ports: [{port: 53, protocol: UDP, nodePort: 30002}, {port: 53, protocol: TCP, nodePort: 30001}]",
		},
		"a node port that the tenant chose": {
			resource: "services", metadata: chosen, spec: "ports: [{port: 80, protocol: TCP, nodePort: 30080}]", copy: "ports: [{port: 80, protocol: TCP, nodePort: 30001}]",
		},
		"or has pinned since": {
			resource: "services", metadata: chosen + `, annotations: {wsync.dev/filled: '{"spec.ports[80/TCP].nodePort":{"value":30080}}'}`,
			spec: "ports: [{port: 80, protocol: TCP, nodePort: 30080}]", copy: "ports: [{port: 80, protocol: TCP, nodePort: 30001}]",
		},
		"a plain workspace's own address stays, but not its port": {
			resource: "services", plain: true, spec: "clusterIP: 10.1.0.1, ports: [{port: 80, protocol: TCP, nodePort: 31000}]",
			copy: "clusterIP: 10.0.0.1, ports: [{port: 80, protocol: TCP, nodePort: 30001}]", want: "clusterIP: 10.1.0.1, ports: [{port: 80, protocol: TCP, nodePort: 30001}]",
		},
		"another cluster's volume": {
			resource: "persistentvolumeclaims", metadata: `annotations: {wsync.dev/filled: '{"spec.volumeName":{"value":"old"}}'}`,
			spec: "volumeName: old, storageClassName: ''", copy: "volumeName: new, storageClassName: ''", want: "volumeName: new, storageClassName: ''",
		},
		"what the copy has lost": {
			resource: "services", metadata: `annotations: {wsync.dev/filled: '{"spec.externalTrafficPolicy":{"value":"Cluster"}}'}`,
			spec: "type: ClusterIP, externalTrafficPolicy: Cluster", copy: "type: ClusterIP", want: "type: ClusterIP",
		},
		"a value that the tenant has changed since": {
			resource: "services", metadata: `annotations: {wsync.dev/filled: '{"spec.externalTrafficPolicy":{"value":"Cluster"}}'}`,
			spec: "externalTrafficPolicy: Local", copy: "externalTrafficPolicy: Cluster",
		},
		"a node":                      {resource: "pods", spec: "hostname: a", copy: "nodeName: worker", want: "hostname: a, nodeName: worker"},
		"none that would block a Pod": {resource: "pods", plain: true, spec: "hostname: a", copy: "nodeName: worker"},
	} {
		t.Run(name, func(t *testing.T) {
			resource := schema.ParseGroupResource(tt.resource)
			original := parse(t, "{metadata: {name: it, "+tt.metadata+"}, spec: {"+tt.spec+"}}")
			next := func() (fill.Result, any) {
				travels, err := render.Prepared(resource, original)
				if err != nil {
					t.Fatal(err)
				}
				in := fill.Input{Kind: kinds.For(resource), Original: original, Copy: parse(t, "spec: {"+tt.copy+"}"), Travels: travels.Object, Imported: !tt.plain}
				return fill.Next(in), travels.Object["spec"]
			}
			result, before := next()
			if tt.want == "" {
				if result.Spec != nil {
					t.Errorf("got %v, want no change", result.Spec)
				}
				return
			}
			if want := parse(t, "{"+tt.want+"}").Object; !reflect.DeepEqual(result.Spec, want) {
				t.Fatalf("got %v, want %v", result.Spec, want)
			}
			original.Object["spec"] = result.Spec
			original.SetAnnotations(map[string]string{marks.Filled: result.Record.String()})
			if again, after := next(); again.Spec != nil || !reflect.DeepEqual(after, before) {
				t.Errorf("then it wants %v, and %v travels in place of %v", again.Spec, after, before)
			}
		})
	}
}

func TestForgedRecordReachesOnlyCountsAndSwitchesInTheSpec(t *testing.T) {
	original := parse(t, `{metadata: {name: it, generation: 1, annotations: {wsync.dev/filled: '{
	  "spec.replicas": {"value": 3, "was": 1}, "metadata.generation": {"value": 1, "was": 2}, "spec.paused": {"value": true, "was": {"a": "b"}}, "spec": {"value": {}}}'}},
	  spec: {replicas: 3, paused: true}}`)
	body := original.DeepCopy()
	fill.Read(original).Restore(kinds.Kind{}, body.Object)
	if body.GetGeneration() != 1 || !reflect.DeepEqual(body.Object["spec"], map[string]any{"replicas": int64(1)}) {
		t.Errorf("got %v", body.Object)
	}
}
