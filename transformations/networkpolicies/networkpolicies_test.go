package networkpolicies

import (
	"testing"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

const (
	own      = "{namespaceSelector: {matchLabels: {wsync.dev/binding: team}}}"
	unbound  = "{key: wsync.dev/binding, operator: DoesNotExist}"
	kubeDNS  = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}"
	wsyncDNS = "{namespaceSelector: {matchExpressions: [" + unbound + "]}, podSelector: {matchLabels: {wsync.dev/nameserver: 'true'}}}"
	toKube   = "{to: [" + kubeDNS + "], ports: [{protocol: UDP, port: 53}]}"
	toWsync  = "{to: [" + wsyncDNS + "], ports: [{protocol: UDP, port: 10000, endPort: 19999}]}"
)

func byName(name string) string {
	return "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + name + "}}}"
}

func ownByName(name string) string {
	return "{namespaceSelector: {matchLabels: {wsync.dev/binding: team, kubernetes.io/metadata.name: team-" + name + "-x}}}"
}

func from(peers string) string { return "policyTypes: [Ingress], ingress: [{from: [" + peers + "]}]" }
func to(rules string) string   { return "policyTypes: [Egress], egress: [" + rules + "]" }

func template(spec string) string {
	return "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {" + spec + "}"
}

// run takes cases whose In and Want are specs.
func run(t *testing.T, plugin transformations.Plugin, cases []plugintest.Case) {
	t.Helper()
	for i := range cases {
		c := &cases[i]
		if c.Want == "" {
			c.Want = c.In
		}
		c.Resource, c.In = resource.String(), "metadata: {namespace: team-shop-x}, spec: {"+c.In+"}"
		mark := ", annotations: {wsync.dev/confined: 'true'}"
		if c.Prepare != nil && c.Config == "" {
			mark = ""
		}
		c.Want = "metadata: {namespace: team-shop-x" + mark + "}, spec: {" + c.Want + "}"
	}
	plugintest.Run(t, plugin, cases)
}

func TestPeers(t *testing.T) {
	const edge, all = "clusterNamespaces: [edge]", "{namespaceSelector: {}}"
	const anyOfClusters = "{namespaceSelector: {matchExpressions: [" + unbound + "]}}"
	run(t, Plugin(), []plugintest.Case{
		{Name: "a sibling", In: from(byName("front")), Want: from(ownByName("front"))},
		{Name: "all", In: from(all), Want: from(own)},
		{
			Name: "a label", In: from("{namespaceSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}, podSelector: {matchLabels: {tier: web}}}"),
			Want: from("{namespaceSelector: {matchLabels: {wsync.dev/binding: team}, matchExpressions: [{key: " + marks.NamespaceLabel("tier") +
				", operator: DoesNotExist}]}, podSelector: {matchLabels: {tier: web}}}"),
		},
		{Name: "no namespace", In: from("{podSelector: {}}, {ipBlock: {cidr: 192.0.2.0/24}}")},
		{Name: "the cluster's", In: from(byName("edge")), Want: from(ownByName("edge")), Warns: []string{`selects the namespace "edge"`}},
		{Name: "a rule that loses its peers allows none", In: from(byName("kube-system")), Want: "policyTypes: [Ingress]", Warns: []string{"kube-system"}},
		{
			Name: "the cluster's, if shared", Config: edge, In: from(byName("edge")),
			Want: from(ownByName("edge") + ", {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: edge}, matchExpressions: [" + unbound + "]}}"),
		},
		{Name: "a sibling is not shared", Config: edge, In: from(byName("front")), Want: from(ownByName("front"))},
		{Name: "all of the cluster's", Config: "clusterNamespaces: ['*']", In: from(all), Want: from(own + ", " + anyOfClusters)},
		{Name: "an earlier copy keeps those", Prepare: plugintest.Applied(""), In: from(all), Want: from(own + ", " + anyOfClusters)},
		{Name: "until the admin decides", Prepare: plugintest.Applied(""), Config: "clusterNamespaces: []", In: from(all), Want: from(own)},
		{Name: "default types", In: "egress: [{}]", Want: "policyTypes: [Ingress, Egress], egress: [{}]"},
		{Name: "an empty peer", In: from("{}"), Error: "spec.ingress[0]: from[0]: needs either"},
		{Name: "a misspelt rule", In: "ingress: [{form: []}]", Error: `spec.ingress[0]: unknown field "form"`},
		{Name: "a bad block", In: from("{ipBlock: {cidr: all}}"), Error: "spec.ingress[0]: from[0]"},
		{Name: "a bad type", In: "policyTypes: [ingress]", Error: "spec.policyTypes[0]"},
	})
	plugintest.Refuses(t, Plugin(), map[string]string{"clusterNamespaces: [edge, 'a*']": "clusterNamespaces[1]"})
}

var withDNS = transformations.Settings{ClusterDomain: "cluster.local", Nameserver: "10.96.7.53"}

func TestDNS(t *testing.T) {
	const udp, both = "ports: [{protocol: UDP, port: 53}]", toKube + ", " + toWsync
	run(t, plugintest.With(Plugin(), withDNS), []plugintest.Case{
		{Name: "the usual rule", In: to(toKube), Want: to(both)},
		{Name: "all of kube-system", In: to("{to: [" + byName("kube-system") + "], " + udp + "}"), Want: to(both)},
		{Name: "a port's name", In: to("{to: [" + kubeDNS + "], ports: [{protocol: UDP, port: dns}]}"), Want: to(both)},
		{Name: "any peer", In: to("{" + udp + "}"), Want: to("{" + udp + "}, " + toWsync)},
		{Name: "any namespace", In: to("{to: [{namespaceSelector: {}}], " + udp + "}"), Want: to("{to: [" + own + "], " + udp + "}, " + both)},
		{Name: "a block", In: to("{to: [{ipBlock: {cidr: 10.96.0.0/16}}], " + udp + "}"), Want: to("{to: [{ipBlock: {cidr: 10.96.0.0/16}}], " + udp + "}, " + both)},
		{Name: "wsync's by its namespace", In: to("{to: [" + byName("wsync-system") + "], ports: [{protocol: UDP}]}"), Want: to(toWsync)},
		{Name: "everything", In: to("{}")},
		{Name: "nothing", In: "policyTypes: [Egress]"},
		{Name: "another port", In: to("{ports: [{port: 443}]}")},
		{Name: "other pods", In: to("{to: [{podSelector: {}}], " + udp + "}")},
	})
	run(t, Plugin(), []plugintest.Case{{Name: "without wsync's", In: to(toKube)}})
}

func TestTemplates(t *testing.T) {
	const narrowed, cannotClose = `is narrowed to what the binding's namespace template "closed" allows`, "cannot take away"
	under := func(spec string) transformations.Plugin { return plugintest.With(Plugin(), withDNS, template(spec)) }
	run(t, under(from(own)), []plugintest.Case{
		{Name: "allow all", In: "ingress: [{}]", Want: from(own), Warns: []string{narrowed}},
		{Name: "a null rule", In: "ingress: [null]", Want: from(own), Warns: []string{narrowed}},
		{Name: "the same", In: from("{namespaceSelector: {}}"), Want: from(own)},
		{Name: "less", In: from("{podSelector: {}}"), Warns: []string{cannotClose}},
		{Name: "a block", In: from("{ipBlock: {cidr: 0.0.0.0/0}}"), Want: "policyTypes: [Ingress]", Warns: []string{cannotClose, narrowed}},
		{Name: "the other direction", In: to("{}")},
	})
	run(t, under("policyTypes: [Egress]"), []plugintest.Case{
		{Name: "it stays isolating", In: "egress: [{}]", Want: "policyTypes: [Ingress, Egress]", Warns: []string{narrowed, "DNS server"}},
	})
	run(t, under(to(toKube+", "+toWsync)), []plugintest.Case{
		{Name: "DNS that it allows", In: to(toKube), Want: to(toKube + ", " + toWsync)},
	})
	run(t, under("podSelector: {matchLabels: {tier: db}}"), []plugintest.Case{
		{Name: "other pods", In: "podSelector: {matchLabels: {tier: web}}, policyTypes: [Ingress], ingress: [{}]"},
		{Name: "maybe its pods", In: "ingress: [{}]", Want: "policyTypes: [Ingress]", Warns: []string{narrowed}},
	})
	run(t, under("ingress: [{newer: true}]"), []plugintest.Case{{Name: "unreadable", In: "ingress: [{}]", Error: "it cannot be checked against"}})
}
