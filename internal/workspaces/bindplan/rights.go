package bindplan

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func rule(group string, resources, verbs []string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs, ResourceNames: names}
}

// workspaceRules lets the agent read and delete originals, write their status and what Kubernetes fills in,
// and write mirrors, claims and bound Secrets; the fences keep it to that. The CRDs and the policy that it
// maintains are limited by name, not by content.
func (p *Plan) workspaceRules() []rbacv1.PolicyRule {
	read, target := []string{"get", "list", "watch"}, p.Binding.Spec.SyncTarget
	rules := []rbacv1.PolicyRule{
		rule("", []string{"namespaces", "serviceaccounts"}, read),
		rule("", []string{"namespaces"}, []string{"patch"}),
		rule("", []string{"serviceaccounts/token"}, []string{"create"}),
		rule("", []string{"events"}, []string{"get", "create", "patch"}),
		rule(v1alpha1.GroupVersion.Group, []string{"synctargets"}, read),
		rule(v1alpha1.GroupVersion.Group, []string{v1alpha1.CopyStatuses.Resource}, append(read, "create", "patch", "delete")),
		rule(v1alpha1.GroupVersion.Group, []string{"synctargets/status"}, []string{"patch"}, target),
		rule(kube.LogicalClusters.Group, []string{kube.LogicalClusters.Resource}, []string{"get"}, "cluster"),
		rule(kube.Policies.Group, []string{kube.Policies.Resource, kube.PolicyBindings.Resource}, []string{"list"}, guards.WriteFence),
	}
	originals, patched, mirrored := map[string][]string{}, map[string][]string{}, map[string][]string{}
	var readCRDs, importCRDs []string
	for _, resource := range p.Resources {
		originals[resource.Group] = append(originals[resource.Group], resource.Resource)
		patched[resource.Group] = append(patched[resource.Group], resource.Resource+"/status")
		kind, mirrors := kinds.For(resource.GroupResource, p.Binding.Spec.Runs...), render.Mirrors(p.Binding, resource.GroupResource)
		if mirrors {
			mirrored[resource.Group] = append(mirrored[resource.Group], resource.Resource)
		}
		if mirrors || resource.StatusInline || kind.Decided != nil || kind.Run != nil || kind.Pod != nil || !kinds.BuiltIn(resource.GroupResource) {
			patched[resource.Group] = append(patched[resource.Group], resource.Resource)
		}
		if kind.Pod != nil && !kind.Single() || !kinds.BuiltIn(resource.GroupResource) {
			patched[resource.Group] = append(patched[resource.Group], resource.Resource+"/scale")
		}
		if resource.GroupResource == kinds.Pods {
			rules = append(rules, rule("", []string{"pods/binding"}, []string{"create"}))
		}
		if resource.GroupResource == kinds.Secrets && !mirrors {
			rules = append(rules, rule("", []string{"secrets"}, []string{"create"}))
		}
		readCRDs = append(readCRDs, kinds.CRDName(resource.GroupResource))
		if resource.Importable {
			importCRDs = append(importCRDs, kinds.CRDName(resource.GroupResource))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(originals)) {
		rules = append(rules, rule(group, originals[group], append(read, "delete")), rule(group, patched[group], []string{"patch"}))
		if len(mirrored[group]) > 0 {
			rules = append(rules, rule(group, mirrored[group], []string{"create"}))
		}
	}
	// No names would mean all names.
	if len(readCRDs) > 0 {
		rules = append(rules, rule(kube.CRDs.Group, []string{kube.CRDs.Resource}, []string{"get", "list"}, readCRDs...))
	}
	if len(importCRDs) > 0 {
		rules = append(rules, rule(kube.CRDs.Group, []string{kube.CRDs.Resource}, []string{"create", "patch"}, importCRDs...))
	}
	if slices.ContainsFunc(p.Resources, func(r Resource) bool { return r.MayLoseLists }) {
		rules = append(rules, rule(kube.Policies.Group, []string{kube.Policies.Resource, kube.PolicyBindings.Resource},
			[]string{"list", "create", "patch", "delete"}, listguard.PolicyName(target)))
	}
	return rules
}

// systemNamespaceRules covers the heartbeats, and the probes of how lists are patched
// and guarded. Unlike a plain create, one by server-side apply can be limited to a name.
func (p *Plan) systemNamespaceRules() []rbacv1.PolicyRule {
	target := p.Binding.Spec.SyncTarget
	rules := []rbacv1.PolicyRule{
		rule(kube.Leases.Group, []string{kube.Leases.Resource}, []string{"get", "create", "patch"}, target),
		rule(kube.Leases.Group, []string{kube.Leases.Resource}, []string{"list"}),
	}
	for _, r := range p.Resources {
		if r.MayLoseLists && kinds.ImportedByKCP(r.GroupResource) {
			rules = append(rules, rule(r.Group, []string{r.Resource}, []string{"create", "patch"}, listguard.ProbeName(target)))
		}
	}
	return rules
}
