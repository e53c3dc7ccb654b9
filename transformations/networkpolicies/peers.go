package networkpolicies

import (
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/selectors"
)

// noBinding selects the cluster's own namespaces.
var noBinding = metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: marks.Binding, Operator: metav1.LabelSelectorOpDoesNotExist}}}

func named(names ...string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: names}}}
}

func checkPeer(p peer) error {
	if (p.IPBlock == nil) == (p.PodSelector == nil && p.NamespaceSelector == nil) {
		return errors.New("needs either an ipBlock or selectors")
	}
	for _, selector := range []*metav1.LabelSelector{p.PodSelector, p.NamespaceSelector} {
		if selector == nil {
			continue
		}
		if _, err := selectors.Parse(selectors.Encode(*selector)); err != nil {
			return err
		}
	}
	if p.IPBlock == nil {
		return nil
	}
	for _, cidr := range append([]string{p.IPBlock.CIDR}, p.IPBlock.Except...) {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return err
		}
	}
	return nil
}

// translate has each peer select among the workspace's namespaces, and adds one for
// those of the cluster's that are shared with it.
func (n *networkPolicies) translate(obj *transformations.Object, d direction, r rule, shared []string) rule {
	if d == egress && isDNSRule(r) {
		return r
	}
	translated := rule{Ports: r.Ports}
	for _, p := range r.Peers {
		if p.NamespaceSelector == nil {
			translated.Peers = append(translated.Peers, p)
			continue
		}
		selector := *p.NamespaceSelector
		inCluster, selectsShared := amongShared(selector, shared)
		if mayBeOwn(selector) {
			own := selectors.Own(selector, n.binding, obj.Namespaces)
			translated.Peers = append(translated.Peers, peer{NamespaceSelector: &own, PodSelector: p.PodSelector})
		}
		if selectsShared {
			translated.Peers = append(translated.Peers, peer{NamespaceSelector: &inCluster, PodSelector: p.PodSelector})
		}
		forDNS := d == egress && len(n.dnsRules([]rule{{Peers: []peer{p}, Ports: r.Ports}})) > 0
		for _, namespace := range selectors.Names(selector) {
			isShared := slices.Contains(shared, namespace) || slices.Contains(shared, everyNamespace)
			if isShared || forDNS && naming.IsSystem(namespace) || obj.Namespaces.Has(namespace) {
				continue
			}
			obj.Warn("an %s rule selects the namespace %q, which the workspace does not sync; for the cluster's of that name, "+
				"the binding must list it in clusterNamespaces of the plugin %s", d.rulesKey, namespace, name)
		}
	}
	return translated
}

// mayBeOwn is false for a selector that asks for the cluster's own namespaces alone.
func mayBeOwn(selector metav1.LabelSelector) bool {
	names := selectors.Names(selector)
	onlySystem := len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !naming.IsSystem(name) })
	return !onlySystem && !selectors.Within(selector, noBinding)
}

// amongShared limits a selector to the shared namespaces. ok is false if it can select none.
func amongShared(selector metav1.LabelSelector, shared []string) (limited metav1.LabelSelector, ok bool) {
	if len(shared) == 0 {
		return selector, false
	}
	limited, ok = selectors.Both(selector, noBinding)
	if !ok || slices.Contains(shared, everyNamespace) {
		return limited, ok
	}
	return selectors.Both(limited, named(shared...))
}
