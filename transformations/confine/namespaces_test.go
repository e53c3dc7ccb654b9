package confine

import (
	"testing"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

const inShop = "metadata: {namespace: team-shop-x}, "

func TestAffinityMeansTheWorkspacesNamespaces(t *testing.T) {
	term := func(text string) string { return inShop + affinity(text) }
	const allow = "allowCrossNamespaceAffinity: true"
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{Name: "names", In: term("namespaces: [shop, front, team-front-x]"), Want: term("namespaces: [team-shop-x, team-front-x, team-front-x]")},
		{Name: "another tenant's name", In: term("namespaces: [other-shop-y]"), Want: term("namespaces: [team-other-shop-y-x]")},
		{
			Name: "labels", In: term("namespaceSelector: {matchLabels: {tier: web}, matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [front]}]}"),
			Want: term("namespaceSelector: {matchLabels: {wsync.dev/binding: team, " + marks.NamespaceLabel("tier") +
				": web}, matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [team-front-x]}]}"),
		},
		{Name: "a system namespace", In: term("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}"), Error: "its pod affinity selects namespaces that are not"},
		{Name: "a misspelt selector", In: term("namespaceSelector: {matchLabel: {a: b}}"), Error: "the namespaceSelector of its pod affinity"},
		// The first release made these, and any other result would roll their pods.
		{Name: "all", In: term("namespaceSelector: {matchLabels: {}, matchExpressions: []}"), Want: term("namespaceSelector: {matchLabels: {wsync.dev/binding: team}}")},
		{Name: "the cluster's labels", Config: allow, In: term("namespaceSelector: {matchLabels: {tier: web}}")},
		{
			Name: "the cluster's names", Config: allow, In: term("namespaces: [shop, front, infra]"), Want: term("namespaces: [team-shop-x, front, infra]"),
			Warns: []string{`the cluster's namespace "front"`},
		},
	})
	plugintest.Run(t, plugintest.With(Plugin(), transformations.Settings{SameNamespaces: true}), []plugintest.Case{
		{Name: "a name that is not mapped", In: term("namespaces: [front]"), Error: `its pod affinity names the namespace "front"`},
	})
}

func TestDataSourcesMeanTheWorkspacesNamespaces(t *testing.T) {
	const claims, allow = "persistentvolumeclaims", "allowNamedVolumes: true"
	from := func(namespace string) string { return "spec: {dataSourceRef: {name: s, namespace: " + namespace + "}}" }
	applied := func(obj *transformations.Object) { obj.Applied = obj.DeepCopy() }
	inPod := func(namespace string) string {
		return inShop + "spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {" + from(namespace) + "}}}]}"
	}
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{Name: "a sibling", Resource: claims, In: inShop + from("front"), Want: inShop + from("team-front-x")},
		{Name: "another tenant's", Resource: claims, In: inShop + from("other-shop-y"), Want: inShop + from("team-other-shop-y-x")},
		{Name: "a system namespace", Resource: claims, In: inShop + from("kube-system"), Error: "a claim's dataSourceRef names"},
		{Name: "the cluster's, if allowed", Resource: claims, Config: allow, In: inShop + from("images")},
		{Name: "a sibling all the same", Resource: claims, Config: allow, In: inShop + from("front"), Want: inShop + from("team-front-x")},
		{Name: "what the copy has had from the start", Resource: claims, Config: allow, In: inShop + from("front"), Prepare: applied},
		{Name: "in a pod", In: inPod("front"), Want: inPod("team-front-x")},
		{Name: "in a pod that must not roll", Config: allow, In: inPod("front")},
	})
}
