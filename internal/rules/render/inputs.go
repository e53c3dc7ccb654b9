package render

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// This file has what plugins are told of the workspace's namespaces and the cluster's addresses.

// Namespaces looks up the workspace's namespaces.
type Namespaces struct {
	// LogicalCluster is the workspace's, as for Mapper.
	LogicalCluster string
	// Exists reports whether the workspace has one. If it is nil, all do.
	Exists func(name string) bool
	// List returns the names of all. If it is nil, there are none.
	List func() []string
	// IsMapped, if set, reports whether the binding has a namespace of that name in the cluster.
	IsMapped func(name string) bool
}

// workspaceNamespaces is a transformations.Namespaces.
type workspaceNamespaces struct {
	Namespaces
	mapper naming.Mapper
}

func (r *Renderer) namespaces(lookups Namespaces) workspaceNamespaces {
	return workspaceNamespaces{lookups, r.Mapper(lookups.LogicalCluster)}
}

func (n workspaceNamespaces) InCluster(name string) string {
	if n.IsMapped != nil && n.IsMapped(name) {
		return name
	}
	return n.mapper.Namespace(n.inWorkspace(name))
}

// inWorkspace undoes the mapping of a name, unless that has cut it short. Any other name stays.
func (n workspaceNamespaces) inWorkspace(name string) string {
	readable := name[:max(strings.LastIndex(name, "-"), 0)]
	for _, prefix := range []string{"", "ws-"} {
		if original, found := strings.CutPrefix(readable, prefix+n.mapper.Binding+"-"); found && n.mapper.Namespace(original) == name {
			return original
		}
	}
	return name
}

func (n workspaceNamespaces) Has(name string) bool {
	name = n.inWorkspace(name)
	return n.Exists == nil || !naming.IsSystem(name) && n.Exists(name)
}

func (n workspaceNamespaces) All() []string {
	if n.List == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(n.List(), naming.IsSystem))))
}

// Network looks up the cluster's objects that have addresses. A nil function finds none.
type Network struct {
	// Holders returns the Nodes and the ServiceCIDRs.
	Holders func() ([]*unstructured.Unstructured, error)
	// Pods returns those in the copy's namespace.
	Pods func() ([]*unstructured.Unstructured, error)
}

// Ranges implements transformations.Network.
func (n Network) Ranges() (ranges []netip.Prefix, err error) {
	if n.Holders == nil {
		return nil, nil
	}
	holders, err := n.Holders()
	for _, holder := range holders {
		ranges = append(ranges, RangesOf(holder)...)
	}
	return ranges, err
}

// RangesOf returns the addresses that a Node or a ServiceCIDR holds. It may be nil.
func RangesOf(holder *unstructured.Unstructured) (ranges []netip.Prefix) {
	if holder == nil {
		return nil
	}
	for _, cidr := range slices.Concat(fields.List(holder.Object, "spec", "podCIDRs"), fields.List(holder.Object, "spec", "cidrs")) {
		text, _ := cidr.(string)
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	for _, entry := range fields.Objects(holder.Object, "status", "addresses") {
		if address, err := netip.ParseAddr(fields.String(entry, "address")); err == nil {
			ranges = append(ranges, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	return ranges
}

// PodAddresses implements transformations.Network. It leaves out a pod from the moment that
// it begins to end, ahead of the reuse of its address, and one that has its node's.
func (n Network) PodAddresses() (addresses []netip.Addr, err error) {
	if n.Pods == nil {
		return nil, nil
	}
	pods, err := n.Pods()
	for _, pod := range pods {
		phase := corev1.PodPhase(fields.String(pod.Object, "status", "phase"))
		if pod.GetDeletionTimestamp() != nil || phase != corev1.PodPending && phase != corev1.PodRunning || fields.Bool(pod.Object, "spec", "hostNetwork") {
			continue
		}
		for _, entry := range fields.Objects(pod.Object, "status", "podIPs") {
			if address, err := netip.ParseAddr(fields.String(entry, "ip")); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses, err
}
