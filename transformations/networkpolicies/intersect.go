package networkpolicies

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/transformations/internal/selectors"
)

// Each function here that is named both… returns what its two arguments have in common,
// and whether there is any. If the first is within the second, it returns the first unchanged.

func orAll(selector *metav1.LabelSelector) metav1.LabelSelector {
	return ptr.Deref(selector, metav1.LabelSelector{})
}

// bothPeers finds nothing in common between a block and selectors: network plugins differ on that.
func (in namespace) bothPeers(a, b peer) (common peer, ok bool) {
	if a.IPBlock != nil && b.IPBlock != nil {
		block, ok := bothBlocks(*a.IPBlock, *b.IPBlock)
		return peer{IPBlock: &block}, ok
	}
	if a.IPBlock != nil || b.IPBlock != nil {
		return common, false
	}
	own := metav1.LabelSelector(in)
	common.PodSelector, ok = bothSelectors(a.PodSelector, metav1.LabelSelector{}, orAll(b.PodSelector))
	if !ok {
		return common, false
	}
	common.NamespaceSelector, ok = bothSelectors(a.NamespaceSelector, own, ptr.Deref(b.NamespaceSelector, own))
	return common, ok
}

// bothSelectors takes unset for what a nil a means.
func bothSelectors(a *metav1.LabelSelector, unset, b metav1.LabelSelector) (*metav1.LabelSelector, bool) {
	if selectors.Within(ptr.Deref(a, unset), b) {
		return a, true
	}
	common, ok := selectors.Both(ptr.Deref(a, unset), b)
	return &common, ok
}

// prefix is for what checkPeer has passed.
func prefix(cidr string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(cidr)
	return parsed
}

func covers(outer, inner string) bool {
	return prefix(outer).Overlaps(prefix(inner)) && prefix(outer).Bits() <= prefix(inner).Bits()
}

func blockHas(block networkingv1.IPBlock, address netip.Addr) bool {
	has := func(cidr string) bool { return prefix(cidr).Contains(address) }
	return has(block.CIDR) && !slices.ContainsFunc(block.Except, has)
}

func bothBlocks(a, b networkingv1.IPBlock) (common networkingv1.IPBlock, ok bool) {
	common.CIDR = a.CIDR
	if !covers(b.CIDR, a.CIDR) {
		common.CIDR = b.CIDR
	}
	if !covers(a.CIDR, common.CIDR) {
		return common, false
	}
	for _, except := range slices.Concat(a.Except, b.Except) {
		if covers(except, common.CIDR) {
			return common, false
		}
		if covers(common.CIDR, except) && !slices.ContainsFunc(common.Except, func(has string) bool { return covers(has, except) }) {
			common.Except = append(common.Except, except)
		}
	}
	return common, true
}

func protocolOf(p port) corev1.Protocol { return ptr.Deref(p.Protocol, corev1.ProtocolTCP) }

func portRange(protocol corev1.Protocol, first, last int32) port {
	p := port{Protocol: &protocol, Port: new(intstr.FromInt32(first))}
	if last > first {
		p.EndPort = &last
	}
	return p
}

// bothPorts finds nothing in common between a name and a number, as the tenant's pods decide what a name means.
func bothPorts(a, b port) (port, bool) {
	switch {
	case protocolOf(a) != protocolOf(b):
		return a, false
	case b.Port == nil:
		return a, true
	case a.Port == nil:
		return b, true
	case a.Port.Type == intstr.String || b.Port.Type == intstr.String:
		return a, *a.Port == *b.Port
	}
	lastOfA := ptr.Deref(a.EndPort, a.Port.IntVal)
	first, last := max(a.Port.IntVal, b.Port.IntVal), min(lastOfA, ptr.Deref(b.EndPort, b.Port.IntVal))
	if first == a.Port.IntVal && last == lastOfA {
		return a, true
	}
	return portRange(protocolOf(a), first, last), first <= last
}
