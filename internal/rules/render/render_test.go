package render

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// renderCopy allows the cluster's identity, so that a test can switch that plugin off.
func renderCopy(t *testing.T, resource string, original *unstructured.Unstructured) (Result, error) {
	t.Helper()
	before := original.DeepCopy()
	result, err := renderer(t, `{transformations: [{name: identity, config: {allowCluster: true}}]}`).Copy(Input{
		Resource: schema.ParseGroupResource(resource), Original: original, ClusterNamespace: "mapped",
	})
	if !reflect.DeepEqual(original, before) {
		t.Errorf("the original was changed to %v", original)
	}
	return result, err
}

func TestOnlyPortableMetadataTravels(t *testing.T) {
	got, err := renderCopy(t, "widgets.example.com", parse(t, `
metadata:
  {name: a, namespace: shop, uid: u, resourceVersion: "1", generation: 2, finalizers: [wsync.dev/deletion, x], ownerReferences: [{name: b}],
   labels: {app: a, wsync.dev/binding: other, wsync.dev/held: forged, claimed.internal.apis.kcp.io/x: z},
   annotations: {note: a, kcp.io/cluster: abc, kubectl.kubernetes.io/last-applied-configuration: x,
     wsync.dev/original-uid: forged, wsync.dev/release: delete, wsync.dev/tokens: forged}}
spec: {unknown: 1, template: {metadata: {creationTimestamp: null, labels: {app: a, wsync.dev/binding: other}}}}
status: {ready: true}`))
	want := parse(t, `
metadata:
  name: a
  namespace: mapped
  labels: {app: a, wsync.dev/binding: team-a}
  annotations: {note: a, wsync.dev/original: widgets.example.com/a, wsync.dev/original-uid: u, wsync.dev/namespace: shop}
spec: {unknown: 1, template: {metadata: {labels: {app: a}}}}`)
	if err != nil || !reflect.DeepEqual(got.Copy, want) {
		t.Errorf("got %v, %v\nwant %v", got.Copy, err, want)
	}
}

func TestServerAssignedFieldsStayBehind(t *testing.T) {
	const manual = `spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u}}}}`
	for _, tt := range []struct{ resource, annotation, body, want string }{
		{"services", "", `spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], healthCheckNodePort: 1}`, `spec: {}`},
		{"services", "", `spec: {clusterIP: None, clusterIPs: [None]}`, `spec: {clusterIP: None}`},
		{"services", "", `{metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:nodePort": {}}}}}}]},
			spec: {ports: [{port: 80, protocol: TCP, nodePort: 30080}, {port: 81, protocol: TCP, nodePort: 30081}]}}`,
			`spec: {ports: [{port: 80, protocol: TCP, nodePort: 30080}, {port: 81, protocol: TCP}]}`},
		{"services", "", `{metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:nodePort": {}}}}}}]},
			spec: {type: ClusterIP, externalTrafficPolicy: Local, loadBalancerClass: a, ports: [{port: 80, protocol: TCP, nodePort: 30080}]}}`,
			`spec: {type: ClusterIP, ports: [{port: 80, protocol: TCP}]}`},
		{"services", "", `spec: {type: NodePort, externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: false}`, `spec: {type: NodePort, externalTrafficPolicy: Local}`},
		{"secrets", "kubernetes.io/service-account.name", `type: kubernetes.io/service-account-token`, `type: Opaque`},
		{"serviceaccounts", "", `{secrets: [{name: a}], imagePullSecrets: [{name: b}]}`, `imagePullSecrets: [{name: b}]`},
		{"persistentvolumeclaims", "pv.kubernetes.io/bind-completed", `spec: {}`, `spec: {}`},
		{"deployments.apps", "deployment.kubernetes.io/revision", `spec: {}`, `spec: {}`},
		{"daemonsets.apps", "deprecated.daemonset.template.generation", `spec: {}`, `spec: {}`},
		{"jobs.batch", "", `spec: {selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {app: a, controller-uid: u, batch.kubernetes.io/controller-uid: u}}}}`,
			`spec: {template: {metadata: {labels: {app: a}}}}`},
		{"jobs.batch", "", manual, manual},
		{"pods", "", `spec: {priority: 0, preemptionPolicy: Never, volumes: [{name: kube-api-access-x}], containers: [{name: a, volumeMounts: [{name: kube-api-access-x}]}]}`,
			`spec: {containers: [{name: a}]}`},
	} {
		t.Run(tt.resource, func(t *testing.T) {
			original := parse(t, tt.body)
			original.SetAnnotations(map[string]string{"wsync.dev/identity": "cluster", tt.annotation: "x"})
			got, err := renderCopy(t, tt.resource, original)
			if err != nil {
				t.Fatal(err)
			}
			if tt.annotation != "" && fields.Get(got.Copy.Object, "metadata", "annotations", tt.annotation) != nil {
				t.Errorf("%s travelled", tt.annotation)
			}
			for _, label := range []string{marks.Workspace, marks.Namespace, marks.OwnerKind, marks.OwnerName} {
				fields.Remove(got.Copy.Object, "spec", "template", "metadata", "labels", label)
			}
			if delete(got.Copy.Object, "metadata"); !reflect.DeepEqual(got.Copy, parse(t, tt.want)) {
				t.Errorf("got %v, want %s", got.Copy.Object, tt.want)
			}
		})
	}
}

func TestRefusedOriginals(t *testing.T) {
	for _, tt := range []struct{ resource, original, want string }{
		{"secrets", `metadata: {name: wsync-token-x}`, "reserved"},
		{"configmaps", `metadata: {name: wsync-root-ca.crt}`, "reserved"},
		{"configmaps", `metadata: {annotations: {wsync.dev/propagate-deletion: maybe}}`, "true or false"},
		{"pods", `spec: {ephemeralContainers: [{name: debug}]}`, "debug containers"},
	} {
		if _, err := renderCopy(t, tt.resource, parse(t, tt.original)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.original, err, tt.want)
		}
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
