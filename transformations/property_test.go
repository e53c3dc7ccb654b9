package transformations_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/classes"
	"github.com/wsync-dev/wsync/transformations/confine"
	"github.com/wsync-dev/wsync/transformations/dns"
	"github.com/wsync-dev/wsync/transformations/endpoints"
	"github.com/wsync-dev/wsync/transformations/identity"
	"github.com/wsync-dev/wsync/transformations/images"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
	"github.com/wsync-dev/wsync/transformations/metadata"
	"github.com/wsync-dev/wsync/transformations/namespaces"
	"github.com/wsync-dev/wsync/transformations/networkpolicies"
	"github.com/wsync-dev/wsync/transformations/patch"
	"github.com/wsync-dev/wsync/transformations/quotas"
	"github.com/wsync-dev/wsync/transformations/scheduling"
	"github.com/wsync-dev/wsync/transformations/variables"
)

var builtIn = []transformations.Plugin{
	variables.Plugin(), confine.Plugin(), namespaces.Plugin(), networkpolicies.Plugin(), endpoints.Plugin(), quotas.Plugin(),
	identity.Plugin(), dns.Plugin(), images.Plugin(), classes.Plugin(), metadata.Plugin(), scheduling.Plugin(), patch.Plugin(),
}

// anyPipeline draws a configuration of all the plugins.
func anyPipeline(t *rapid.T) *transformations.Pipeline {
	configs := map[string][]byte{}
	for name, config := range map[string]string{
		"identity":   "clusterAudiences: [cloud]",
		"images":     some(t, "mirrors: {docker.io: m.io/hub, m.io: m.io/own}", "pullSecrets: [mirror]"),
		"classes":    "storage: {" + some(t, "map: {fast: io2}", "default: gp3") + "}",
		"metadata":   some(t, "labels: {set: {team: a}, drop: [app]}", "annotations: {drop: ['*']}"),
		"scheduling": some(t, "mode: Default", "runtimeClassName: kata", "priorityClassName: low", "nodeSelector: {pool: a}", "tolerations: [{key: pool}]"),
		"patch": "rules: [" + some(t, "{target: Pod, mergePatch: {spec: {keys: {$cel: 'pod.metadata.labels.map(k, k)'}}}}",
			"{target: Pod, jsonPatch: [{op: add, path: /spec/hostAliases/-, value: {ip: 192.0.2.1}}]}") + "]",
	} {
		var err error
		if configs[name], err = yaml.ToJSON([]byte("---\n{" + config + "}")); err != nil {
			t.Fatal(err)
		}
	}
	pipeline, err := transformations.NewPipeline(builtIn, configs, transformations.Settings{
		Binding: "team", WorkspaceURL: "https://hub.example.com", ClusterDomain: "cluster.local", Nameserver: "10.96.7.53",
	})
	if err != nil {
		t.Fatal(err)
	}
	return pipeline
}

// some joins a random choice of the parts, in a random order.
func some(t *rapid.T, parts ...string) string {
	return strings.Join(rapid.SliceOfDistinct(rapid.SampledFrom(parts), rapid.ID).Draw(t, "parts"), ", ")
}

// anyPod draws a pod's fields, some of them of the wrong type.
func anyPod(t *rapid.T) string {
	const namespaceRef = "fieldRef: {fieldPath: metadata.namespace}"
	container := func() string {
		return fmt.Sprintf("{name: c, image: %s, env: [%s], volumeMounts: [%s]}",
			rapid.SampledFrom([]string{"nginx", "m.io/a:1", "'${image}'", "'@:/'", "7"}).Draw(t, "image"),
			some(t, "{name: A, value: a}", "{name: KUBERNETES_PORT, value: mine}", "{name: NS, valueFrom: {"+namespaceRef+"}}", "{name: CA, valueFrom: {configMapKeyRef: {name: kube-root-ca.crt}}}", "7"),
			some(t, "{name: p, mountPath: /p}", "{name: p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount/}"))
	}
	term := "{" + some(t, "namespaces: [shop, front]", "namespaceSelector: {matchLabels: {"+some(t, "tier: web", "kubernetes.io/metadata.name: front")+"}}", "topologyKey: zone") + "}"
	return fmt.Sprintf("metadata: {labels: {%s}, annotations: {%s}}, spec: {%s}", some(t, "app: a", "team: b", "wsync.dev/owner-name: forged"),
		some(t, "wsync.dev/identity: none", "a: b"), some(t,
			"containers: ["+container()+", "+container()+"]", "initContainers: ["+container()+"]", "ephemeralContainers: wrong",
			"nodeName: a", "nodeSelector: wrong", "runtimeClassName: runc", "priority: 1", "schedulerName: lax",
			"tolerations: ["+some(t, "{operator: Exists}", "{key: pool}", "{key: node.kubernetes.io/unreachable, effect: NoExecute}", "7")+"]",
			"dnsPolicy: "+rapid.SampledFrom([]string{"ClusterFirst", "ClusterFirstWithHostNet", "Default", "7"}).Draw(t, "dnsPolicy"), "hostNetwork: true",
			"dnsConfig: {"+some(t, "nameservers: [192.0.2.1, {}, {}]", "searches: wrong", "options: [{name: ndots}, 7]")+"}",
			"serviceAccount: old", "serviceAccountName: app", "automountServiceAccountToken: "+fmt.Sprint(rapid.Bool().Draw(t, "automount")),
			"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+term+"]}}",
			"volumes: ["+some(t, "{name: e, emptyDir: {}}", "{name: d, downwardAPI: {items: [{path: ns, "+namespaceRef+"}]}}", "null",
				"{name: i, image: {reference: a}}", "{name: c, ephemeral: {volumeClaimTemplate: {spec: {"+some(t, "storageClassName: fast")+"}}}}",
				"{name: p, projected: {sources: ["+some(t, "{serviceAccountToken: {path: t}}", "{serviceAccountToken: {path: u, audience: cloud}}", "{configMap: {name: kube-root-ca.crt}}")+"]}}")+"]"))
}

func TestPropertyBuiltInPluginsAreDeterministicAndIdempotent(t *testing.T) {
	shapes := [][2]string{{"pods", "{%s}"}, {"deployments.apps", "{spec: {template: {%s}}}"}, {"cronjobs.batch", "{spec: {jobTemplate: {spec: {template: {%s}}}}}"}}
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		shape, original := rapid.SampledFrom(shapes).Draw(t, "shape"), &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, shape[1], anyPod(t)), &original.Object); err != nil {
			t.Fatal(err)
		}
		original.SetNamespace("team-shop-x")
		if err := unstructured.SetNestedField(original.Object, "true", "metadata", "annotations", "wsync.dev/variables"); err != nil {
			t.Fatal(err)
		}
		pipeline := anyPipeline(t)
		var maker *transformations.Maker
		if shape[0] == "pods" && rapid.Bool().Draw(t, "webhook") {
			maker = &transformations.Maker{Kind: schema.GroupKind{Group: "apps", Kind: "DaemonSet"}, Name: "d"}
		}
		run := func(input *unstructured.Unstructured) (*transformations.Object, error) {
			obj := &transformations.Object{
				Unstructured: input.DeepCopy(), Resource: schema.ParseGroupResource(shape[0]), WorkspaceNamespace: "shop", Maker: maker,
				Namespaces: plugintest.Namespaces{},
				Variables:  func() (map[string]string, error) { return map[string]string{"image": "redis"}, nil },
				ServiceAccount: func(string) *unstructured.Unstructured {
					return &unstructured.Unstructured{Object: map[string]any{"imagePullSecrets": []any{map[string]any{"name": "pull"}}}}
				},
			}
			return obj, pipeline.Run(obj)
		}
		first, err := run(original)
		again, errAgain := run(original)
		if fmt.Sprint(err) != fmt.Sprint(errAgain) || strings.Contains(fmt.Sprint(err), "panicked") {
			t.Fatalf("the errors are %v and %v", err, errAgain)
		}
		if err != nil {
			return
		}
		passed++
		if !reflect.DeepEqual(first.Object, again.Object) || !slices.Equal(first.Tokens(), again.Tokens()) {
			t.Fatalf("two runs differ:\n%v\n%v", first.Object, again.Object)
		}
		if second, err := run(first.Unstructured); err != nil || !reflect.DeepEqual(first.Object, second.Object) {
			t.Fatalf("a second pass gives %v:\n%v\n%v", err, first.Object, second.Object)
		}
	})
	if passed == 0 {
		t.Fatal("every pod was refused")
	}
}
