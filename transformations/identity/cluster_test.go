package identity

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

func TestOnlyNamedContainersKeepTheClustersIdentity(t *testing.T) {
	const (
		config    = "address: 'https://ws:1', clusterContainers: {Run.a.io: [init, wait]}"
		ownName   = "{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}"
		addresses = `{name: KUBERNETES_SERVICE_HOST, value: ws}, {name: KUBERNETES_SERVICE_PORT, value: "1"},
  {name: KUBERNETES_SERVICE_PORT_HTTPS, value: "1"}, {name: KUBERNETES_PORT, value: "tcp://ws:1"},
  {name: KUBERNETES_PORT_443_TCP, value: "tcp://ws:1"}, {name: KUBERNETES_PORT_443_TCP_ADDR, value: ws},
  {name: KUBERNETES_PORT_443_TCP_PORT, value: "1"}, {name: KUBERNETES_PORT_443_TCP_PROTO, value: tcp}`
		clusters = `{name: wsync-cluster-identity, projected: {defaultMode: 420, sources: [
  {serviceAccountToken: {path: token, expirationSeconds: 3600}},
  {configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}},
  {downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}}`
	)
	workspaces := fmt.Sprintf("{name: wsync-identity, secret: {secretName: %s, defaultMode: 420}}",
		transformations.Token{ServiceAccount: "default", Seconds: defaultTokenSeconds}.SecretName())
	mounts := func(volume string) string {
		return fmt.Sprintf("volumeMounts: [{name: %s, mountPath: %s, readOnly: true}]", volume, mountPath)
	}
	madeBy := func(kind string) func(*transformations.Object) {
		return func(obj *transformations.Object) {
			obj.ServiceAccount = func(string) *unstructured.Unstructured { return &unstructured.Unstructured{Object: fields.Map{}} }
			if kind != "" {
				plugintest.MadeBy(kind, "run")(obj)
			}
		}
	}
	redirected := "spec: {automountServiceAccountToken: false, volumes: [" + workspaces + "], containers: [{name: wait, env: [" + addresses + "], " + mounts(volumeName) + "}]}"
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{
			Name: "the operator's pod", Config: config, Prepare: madeBy("Run.a.io"),
			In: "spec: {initContainers: [{name: init}], containers: [{name: wait, env: [" + ownName + "]}, {name: main, env: [" + ownName + "]}]}",
			Want: "spec: {automountServiceAccountToken: false, volumes: [" + workspaces + ", " + clusters + "]," +
				" initContainers: [{name: init, " + mounts(clusterVolumeName) + "}]," +
				" containers: [{name: wait, env: [" + ownName + "], " + mounts(clusterVolumeName) + "}," +
				" {name: main, env: [" + addresses + ", {name: NS, value: shop}], " + mounts(volumeName) + "}]}",
		},
		{
			Name: "no identity for the others", Config: config + ", kinds: {Run.a.io: none}", Prepare: madeBy("Run.a.io"),
			In: "spec: {containers: [{name: wait}, {name: main}]}",
			Want: "spec: {automountServiceAccountToken: false, volumes: [" + clusters + "]," +
				" containers: [{name: wait, " + mounts(clusterVolumeName) + "}, {name: main, env: [" + addresses + "]}]}",
		},
		{Name: "another operator's pod", Config: config, Prepare: madeBy("Run.b.io"), In: "spec: {containers: [{name: wait}]}", Want: redirected},
		{Name: "a copy", Config: config, Prepare: madeBy(""), In: "spec: {containers: [{name: wait}]}", Want: redirected},
		{
			Name: "another container mounts the token", Config: config, Prepare: madeBy("Run.a.io"),
			In:    "spec: {containers: [{name: wait}, {name: main, volumeMounts: [{name: wsync-cluster-identity, mountPath: /x}]}]}",
			Error: `container "main" mounts the cluster's token`,
		},
		{
			Name: "the pod asks for the cluster's identity", Config: config, Prepare: madeBy("Run.a.io"),
			In:    "metadata: {annotations: {wsync.dev/identity: cluster}}, spec: {containers: [{name: wait}]}",
			Error: `wsync.dev/identity is "cluster", which the binding does not allow`,
		},
	})
}
