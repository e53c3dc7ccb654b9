package namespaces

import (
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

const confined = "metadata: {annotations: {wsync.dev/confined: 'true'}}, "

func TestBuiltInKinds(t *testing.T) {
	const roleBindings, another = "rolebindings.rbac.authorization.k8s.io", "other-shop-ax5jb3x7tqs55rcr"
	account := func(namespace string) string {
		return "subjects: [{kind: ServiceAccount, name: a, namespace: " + namespace + "}]"
	}
	var cases []plugintest.Case
	for resource, in := range map[string]string{
		roleBindings: `subjects: [{namespace: front}, {name: "system:serviceaccount:front:a"}, {name: "system:serviceaccounts:front"}, {name: "system:serviceaccounts"}, {name: alice}]`,

		"persistentvolumes":                        "spec: {claimRef: {namespace: front}, iscsi: {secretRef: {namespace: front}}, csi: {nodeStageSecretRef: {namespace: front}}}",
		"storageclasses.storage.k8s.io":            "parameters: {csi.storage.k8s.io/node-stage-secret-namespace: front, csi.storage.k8s.io/node-publish-secret-namespace: '${pvc.namespace}'}",
		"flowschemas.flowcontrol.apiserver.k8s.io": "spec: {rules: [{resourceRules: [{namespaces: [front, '*']}]}]}",
	} {
		cases = append(cases, plugintest.Case{Name: resource, Resource: resource, In: in, Want: confined + strings.ReplaceAll(in, "front", "team-front-x")})
	}
	plugintest.Run(t, Plugin(), append(cases, []plugintest.Case{
		{Name: "a target", Resource: "endpointslices.discovery.k8s.io", In: "endpoints: [{targetRef: {namespace: shop}}]", Want: "endpoints: [{targetRef: {namespace: team-shop-x}}]"},
		{
			Name: "a webhook for all", Resource: "validatingwebhookconfigurations.admissionregistration.k8s.io", In: "webhooks: [{namespaceSelector: {}}]",
			Want: confined + "webhooks: [{namespaceSelector: {matchLabels: {wsync.dev/binding: team}}}]",
		},
		{Name: "the cluster's", Resource: roleBindings, In: account("infra"), Want: confined + account("team-infra-x"), Warns: []string{`subjects.namespace names the namespace "infra"`}},
		{Name: "the cluster's, if shared", Resource: roleBindings, Config: "clusterNamespaces: [infra]", In: account("infra"), Want: confined + account("infra")},
		{Name: "the workspace's wins", Resource: roleBindings, Config: "clusterNamespaces: [front]", In: account("front"), Want: confined + account("team-front-x")},
		{Name: "an earlier copy keeps the cluster's", Resource: roleBindings, Prepare: plugintest.Applied(account("infra")), In: account("infra")},
		{
			Name: "but gets no more", Resource: roleBindings, Prepare: plugintest.Applied(account("infra")), In: account("edge"),
			Want: confined + account("team-edge-x"), Warns: []string{"edge"},
		},
		{
			Name: "and loses another tenant's", Resource: roleBindings, Prepare: plugintest.Applied(account(another)), In: account(another),
			Want: confined + account("team-"+another+"-x"), Warns: []string{another},
		},
		{
			Name: "a later copy loses what is no longer shared", Resource: roleBindings, Prepare: plugintest.Applied(confined + account("infra")), In: account("infra"),
			Want: confined + account("team-infra-x"), Warns: []string{"infra"},
		},
	}...))
}

func TestPlacesThatABindingNames(t *testing.T) {
	const own = "wsync.dev/binding: team"
	var cases []plugintest.Case
	for _, c := range []struct{ places, in, want string }{
		{"names: ['spec.refs[].namespace']", "spec: {refs: [{namespace: front}, {name: a}, {namespace: 7}]}", "spec: {refs: [{namespace: team-front-x}, {name: a}, {namespace: 7}]}"},
		{"names: [spec.*.in]", "spec: {a: {in: [shop, front]}}", "spec: {a: {in: [team-shop-x, team-front-x]}}"},
		{"names: ['metadata.annotations[a.b/to]']", "metadata: {annotations: {a.b/to: 'shop, front'}}", "metadata: {annotations: {a.b/to: 'team-shop-x, team-front-x'}}"},
		{"annotations: [a.b/c]", "metadata: {annotations: {a.b/c: 'shop/clients,front', d: shop/e}}", "metadata: {annotations: {a.b/c: 'team-shop-x/clients,front', d: shop/e}}"},
		{"references: [spec.secret]", "spec: {secret: front/a}", "spec: {secret: team-front-x/a}"},
		{"selectors: [spec.from]", "spec: {from: {matchLabels: {tier: web}}}", "spec: {from: {matchLabels: {" + own + ", " + marks.NamespaceLabel("tier") + ": web}}}"},
		{"selectors: [spec.from]", "spec: {from: {matchLabels: {wsync.dev/binding: other}}}", "spec: {from: {matchLabels: {" + own + ", " + marks.NamespaceLabel(marks.Binding) + ": other}}}"},
		{"nameSelectors: [spec.in]", "spec: {in: {any: true, matchNames: [other]}}", "spec: {in: {matchNames: [team-front-x, team-shop-x]}}"},
		{"nameSelectors: [spec.in]", "spec: {in: {matchNames: [front]}}", "spec: {in: {matchNames: [team-front-x]}}"},
		{"nameSelectors: [spec.in]", "spec: {in: {}}", ""},
		{"routeNamespaces: [spec.in]", "spec: {in: {from: All}}", "spec: {in: {from: Selector, selector: {matchLabels: {" + own + "}}}}"},
		{"routeNamespaces: [spec.in]", "spec: {in: {from: Same}}", ""},
		{"routeNamespaces: [spec.a], nameSelectors: [spec.b]", "spec: {a: wrong, b: 7}", ""},
	} {
		cases = append(cases, plugintest.Case{Name: c.in, Resource: "widgets.example.com", Config: "resources: {widgets.example.com: {" + c.places + "}}", In: c.in, Want: c.want})
	}
	plugintest.Run(t, Plugin(), append(cases, plugintest.Case{
		Name: "a bad selector", Config: "resources: {pods: {selectors: [spec.from]}}", In: "spec: {from: all}", Error: "spec.from: it is not a label selector",
	}))
}

func TestBadConfigurations(t *testing.T) {
	plugintest.Refuses(t, Plugin(), map[string]string{
		"clusterNamespaces: ['*']":                  "clusterNamespaces[0]",
		"resources: {HTTPRoute: {}}":                "resources[HTTPRoute]",
		"resources: {pods: {names: [a, 'a..b']}}":   "resources[pods].names[1]",
		"resources: {pods: {names: ['']}}":          "resources[pods].names[0]",
		"resources: {pods: {selectors: [spec.*]}}":  "resources[pods].selectors[0]",
		"resources: {pods: {annotations: ['a b']}}": "resources[pods].annotations[0]",
		"resources: {pods: {paths: [a]}}":           "unknown field",
	})
}
