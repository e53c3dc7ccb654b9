package endpoints

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/wsync-dev/wsync/transformations"
)

// notPublic are the ranges from which clusters take addresses. No API lists all of a cluster's.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	// Azure's nodes have their platform's services here.
	netip.MustParsePrefix("168.63.129.16/32"),
	// In IPv6, pods commonly have public addresses.
	netip.MustParsePrefix("::/0"),
}

// judge decides on the addresses of one object.
type judge struct {
	*endpoints
	obj *transformations.Object
	// earlier are the addresses in a copy from an earlier release.
	earlier     []any
	keptEarlier bool

	// ranges and pods are read when the first address needs them.
	read   bool
	ranges []netip.Prefix
	pods   []netip.Addr
	err    error
}

func (j *judge) admits(value any) bool {
	text, _ := value.(string)
	why := j.whyNot(text)
	if why != "" {
		j.obj.Warn("the address %q is left out: %s", text, why)
	}
	return why == ""
}

// whyNot returns "" for an address that may travel.
func (j *judge) whyNot(text string) string {
	address, err := netip.ParseAddr(text)
	switch {
	case err != nil, address.Is4In6(), address.Zone() != "":
		return "it is not an IP address in its plain form"
	case !address.IsGlobalUnicast():
		return "it is a loopback, link-local or multicast address"
	}
	j.readNetwork()
	// The narrowest range that has the address decides. The binding's own wins a tie with the cluster's.
	allowed, inCluster, denied := narrowest(j.allowed, address), narrowest(j.ranges, address), narrowest(j.denied, address)
	switch {
	case slices.Contains(j.pods, address):
	case denied >= 0 && denied >= allowed:
		return "the binding does not allow it (denyCIDRs)"
	case inCluster > allowed:
		return "it is among the cluster's own, for pods, Services and nodes; to reach your pods, give the Service a selector (or ask for allowOwnPods)"
	case allowed >= 0, narrowest(notPublic, address) < 0:
	case slices.Contains(j.earlier, any(text)):
		j.keptEarlier = true
	default:
		return "it may be another tenant's pod, now or later; the binding must list a private or IPv6 address in allowCIDRs (or set allowOwnPods)"
	}
	return ""
}

func (j *judge) readNetwork() {
	if j.read {
		return
	}
	j.read = true
	var errRanges, errPods error
	j.ranges, errRanges = j.obj.Network.Ranges()
	if j.AllowOwnPods {
		j.pods, errPods = j.obj.Network.PodAddresses()
	}
	j.err = cmp.Or(errRanges, errPods)
}

// narrowest returns the bits of the narrowest range that has the address, or -1.
func narrowest(ranges []netip.Prefix, address netip.Addr) int {
	bits := -1
	for _, r := range ranges {
		if r.Contains(address) {
			bits = max(bits, r.Bits())
		}
	}
	return bits
}
