package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// awaitSelected waits until the selectors at a path of a copy together select just these of the cluster's namespaces.
func (tn *tenant) awaitSelected(r resource, name, path string, want ...string) {
	tn.t.Helper()
	tn.c.await(r, name, func(obj *unstructured.Unstructured) error {
		var got []string
		for _, encoded := range fields.All(obj.Object, strings.Split(path, ".")...) {
			var selector metav1.LabelSelector
			check(tn.t, runtime.DefaultUnstructuredConverter.FromUnstructured(encoded, &selector))
			parsed, err := metav1.LabelSelectorAsSelector(&selector)
			check(tn.t, err)
			for _, namespace := range tn.c.global().list(namespaces, parsed.String()) {
				got = append(got, namespace.GetName())
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s selects %v, want %v", path, got, want)
		}
		return nil
	})
}

func networkPolicy(name, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {podSelector: {}, %s}}", name, spec)
}

func TestNamesMeanTheWorkspacesNamespaces(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { expectNamesTranslated(t, plainHub(t).Endpoint) })
	t.Run("kcp", func(t *testing.T) { expectNamesTranslated(t, kcpHub(t)) })
}

func expectNamesTranslated(t *testing.T, workspace *testbed.Endpoint) {
	const (
		peers    = "spec.ingress.from.namespaceSelector"
		affinity = "spec.template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	)
	policies, widgets := gvr("networking.k8s.io", "v1", "networkpolicies"), newWidgets(t)
	tn := prepareTenant(t, setup{workspace: workspace, bindArgs: []string{"--resources", widgets.name()}})
	front, edge, another := tn.name+"-front", tn.name+"-edge", tn.name+"-another"
	tn.setup.spec = only("networkpolicies.networking.k8s.io", "statefulsets.apps", widgets.name()) + fmt.Sprintf(`, transformations: [
  {name: networkpolicies, config: {clusterNamespaces: [%s, %s]}},
  {name: namespaces, config: {resources: {%s: {names: [spec.refs.namespace], annotations: [example.com/secret], nameSelectors: [spec.watch]}}}}]`, edge, another, widgets.name())
	widgets.install(tn.c)
	widgets.install(tn.w)
	tn.c.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: "+edge+"}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: "+another+", labels: {wsync.dev/binding: "+another+", tier: web}}}")
	tn.bind()
	tn.startAgent()
	tn.awaitReady()
	tn.addNamespace(front)
	tn.c.namespace = tn.mapped(tn.name)
	mappedFront := tn.mapped(front)

	admitting := func(name, selector string) string {
		return networkPolicy(name, "ingress: [{from: [{namespaceSelector: {"+selector+"}}]}]")
	}
	tn.w.apply(admitting("name", "matchLabels: {kubernetes.io/metadata.name: "+front+"}"), admitting("label", "matchLabels: {tier: web}"), admitting("all", ""),
		admitting("theirs", "matchLabels: {kubernetes.io/metadata.name: "+another+"}"), admitting("unshared", "matchLabels: {kubernetes.io/metadata.name: monitoring}"),
		workload("StatefulSet", "apart", oneContainer+", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, namespaces: ["+
			front+"], namespaceSelector: {matchLabels: {tier: web}}}]}}"),
		withMeta(widgets.object("w", "refs: [{namespace: "+front+"}], watch: {any: true}"), "annotations: {example.com/secret: "+front+"/clients}"))
	tn.awaitSelected(policies, "name", peers, mappedFront)
	tn.awaitSelected(policies, "all", peers, mappedFront, tn.c.namespace, edge)
	tn.awaitSelected(policies, "theirs", peers)
	tn.awaitSelected(policies, "label", peers)
	tn.w.awaitWarning("unshared", "Limited", "clusterNamespaces")
	tn.c.await(widgets.v1(), "w", is(".spec.refs[0].namespace", mappedFront), is(`.metadata.annotations.example\.com/secret`, mappedFront+"/clients"), has(".spec.watch.matchNames", mappedFront))

	// Selectors follow labels, and no pod rolls.
	apart := tn.c.await(statefulSets, "apart", is("."+affinity+"[0].namespaces[*]", mappedFront))
	tn.w.global().patch(namespaces, front, "metadata: {labels: {tier: web}}")
	tn.awaitSelected(policies, "label", peers, mappedFront)
	tn.awaitSelected(statefulSets, "apart", affinity+".namespaceSelector", mappedFront)
	tn.w.global().patch(namespaces, front, "metadata: {labels: {tier: null}}")
	tn.awaitSelected(policies, "label", peers)
	tn.addNamespace(tn.name + "-later")
	later := tn.mapped(tn.name + "-later")
	tn.c.await(widgets.v1(), "w", has(".spec.watch.matchNames", later))
	tn.c.get(statefulSets, "apart", is(".spec", field(apart, ".spec")))

	// A new template closes what a policy had opened.
	tn.w.apply(networkPolicy("open", "ingress: [{}]"))
	tn.w.apply(networkPolicy("stuck", "ingress: [{}]"))
	tn.c.await(policies, "open")
	tn.c.await(policies, "stuck")
	tn.w.patch(policies, "stuck", "metadata: {annotations: {wsync.dev/propagate-deletion: perhaps}}")
	tn.configure("namespaces: {templates: [" + admitting("closed", "matchLabels: {wsync.dev/binding: "+tn.name+"}") + "]}")
	for _, name := range []string{"open", "all"} {
		tn.awaitSelected(policies, name, peers, mappedFront, tn.c.namespace, later)
		tn.w.awaitWarning(name, "Limited", `narrowed to what the binding's namespace template "closed" allows`)
	}
	tn.awaitSelected(policies, "stuck", peers, mappedFront, tn.c.namespace, later) // though its original is refused

	tn.w.apply(withSpec(workload("StatefulSet", "kafka", oneContainer+", setHostnameAsFQDN: true"), "serviceName: kafka-headless"))
	tn.w.awaitWarning("kafka", "Limited", "unset setHostnameAsFQDN")
}

func TestHandWrittenEndpointsStayOutOfTheCluster(t *testing.T) {
	t.Parallel()
	endpoints, endpointSlices := gvr("", "v1", "endpoints"), gvr("discovery.k8s.io", "v1", "endpointslices")
	tn := newTenant(t, setup{})
	tn.w.apply(pod("leader", ""), "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 5432}]}}")
	podIP := field(tn.c.await(pods, "leader", isNot(".status.podIP", "")), ".status.podIP")
	tn.w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Endpoints, metadata: {name: db}, subsets: [{ports: [{port: 5432}], addresses: [
  {ip: 10.20.0.7}, {ip: 10.96.0.1}, {ip: 192.0.2.7}, {ip: %s, targetRef: {kind: Pod, name: leader, namespace: %s}}]}]}`, podIP, tn.name),
		"{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: six}, addressType: IPv6, endpoints: [{addresses: ['2001:db8:5::7']}]}",
		"{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: named}, addressType: FQDN, endpoints: [{addresses: [db.example.com]}]}")
	const addresses = ".subsets[*].addresses[*].ip"
	tn.c.await(endpoints, "db", is(addresses, "192.0.2.7"))
	tn.w.awaitWarning("db", "Limited", `"10.20.0.7" is left out`)
	tn.w.awaitWarning("named", "Refused", "allowFQDN")
	tn.w.delete(endpointSlices, "named")

	tn.configure("transformations: [{name: endpoints, config: {allowCIDRs: [10.0.0.0/8, '2001:db8::/32'], allowOwnPods: true}}]")
	tn.c.await(endpoints, "db", is(addresses, "10.20.0.7 192.0.2.7 "+podIP), is(".subsets[0].addresses[2].targetRef.namespace", tn.c.namespace))
	tn.w.delete(pods, "leader")
	tn.c.await(endpoints, "db", is(addresses, "10.20.0.7 192.0.2.7"))

	// The cluster grows into an allowed range. It is IPv6, from which no other test's Service gets an address.
	tn.c.await(endpointSlices, "six", is(".endpoints[*].addresses[*]", "2001:db8:5::7"))
	tn.c.global().apply("{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: " + tn.name + "}, spec: {cidrs: ['2001:db8:5::/112']}}")
	tn.c.await(endpointSlices, "six", is(".endpoints[*].addresses[*]", ""))
	tn.w.awaitWarning("six", "Limited", "among the cluster's own")

	tn.w.patch(services, "db", "spec: {selector: {app: db}}")
	tn.w.awaitWarning("db", "Refused", "its Service has a selector")
	tn.w.delete(endpoints, "db")
	tn.w.await(endpoints, "db", isNot(mark("mirror"), ""), is(addresses, ""))
	tn.expectQuiet()
}

func TestTenantsLimitsHoldInTheCluster(t *testing.T) {
	t.Parallel()
	const enforced = `.metadata.labels.pod-security\.kubernetes\.io/enforce`
	tn := newTenant(t, setup{proxied: true})
	// overtake applies a workload while the limit that came before it cannot be written.
	overtake := func(limitName string, limit func(), name, manifest, waitsFor string) {
		tn.cProxy.Set(proxy.Status(500), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Name == limitName })
		limit()
		tn.w.apply(manifest)
		tn.w.awaitWarning(name, "Waiting", waitsFor)
		tn.c.absent(deployments, name)
		tn.cProxy.Clear()
	}
	overtake("one", func() {
		tn.w.apply("{apiVersion: v1, kind: LimitRange, metadata: {name: sizes}, spec: {limits: [{type: Container, default: {memory: 64Mi}}]}}",
			"{apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: '1', secrets: '0'}}}")
	}, "web", withSpec(deployment("web"), "replicas: 2"), `resourcequotas "one"`)
	// Its pod has a token, which the quota on Secrets has not kept out.
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"), says("ReplicaFailure", "exceeded quota: one"))
	running := tn.c.list(pods, "")
	if len(running) != 1 || field(&running[0], ".spec.containers[0].resources.limits.memory") != "64Mi" {
		t.Fatalf("want one pod with the LimitRange's default, got %v", running)
	}

	tn.w.delete(resourceQuotas, "one")
	level := func(level string) {
		tn.w.global().patch(namespaces, tn.name, "metadata: {labels: {pod-security.kubernetes.io/enforce: "+level+"}}")
	}
	overtake(tn.c.namespace, func() { level("restricted") }, "root", deployment("root"), "Pod Security")
	tn.w.await(deployments, "root", says("ReplicaFailure", `violates PodSecurity "restricted:latest"`))
	level("privileged")
	tn.c.global().await(namespaces, tn.c.namespace, is(enforced, "baseline"))
	tn.w.in("default").awaitWarning(tn.name, "Limited", "and not privileged")
}
