// Package endpoints keeps hand-written Endpoints and EndpointSlices from leading into
// the cluster. Ingress controllers follow them from outside any tenant's NetworkPolicies.
package endpoints

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/earlier"
)

// config is the plugin's entry in a binding.
type config struct {
	AllowCIDRs   []string `json:"allowCIDRs"`
	DenyCIDRs    []string `json:"denyCIDRs"`
	AllowOwnPods bool     `json:"allowOwnPods"`
	AllowFQDN    bool     `json:"allowFQDN"`
}

type endpoints struct {
	config
	allowed, denied []netip.Prefix
	// adminServices are the names of the Services among the binding's templates.
	adminServices []string
}

// Plugin returns the plugin, which is on by default.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "endpoints", Default: true, New: build}
}

func build(settings transformations.Settings) (_ transformations.Transformer, err error) {
	e := &endpoints{}
	if err := settings.Decode(&e.config); err != nil {
		return nil, err
	}
	if e.allowed, err = parseCIDRs("allowCIDRs", e.AllowCIDRs); err != nil {
		return nil, err
	}
	if e.denied, err = parseCIDRs("denyCIDRs", e.DenyCIDRs); err != nil {
		return nil, err
	}
	for _, template := range settings.Templates {
		if template.GetAPIVersion() == "v1" && template.GetKind() == "Service" {
			e.adminServices = append(e.adminServices, template.GetName())
		}
	}
	return e, nil
}

func parseCIDRs(field string, cidrs []string) (prefixes []netip.Prefix, err error) {
	for i, cidr := range cidrs {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %q is not a range such as 10.20.0.0/16 or 10.20.0.7/32", field, i, cidr)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func (e *endpoints) Transform(obj *transformations.Object) error {
	var filter func(fields.Map, func(address any) bool)
	switch obj.Resource.String() {
	case "endpoints":
		if err := e.checkService(obj, obj.GetName()); err != nil {
			return err
		}
		filter = filterEndpoints
	case "endpointslices.discovery.k8s.io":
		if err := e.checkSlice(obj); err != nil || isFQDN(obj) {
			return err
		}
		filter = filterSlice
	default:
		return nil
	}
	// An address is left out, where a refusal would leave the copy with those that it has.
	j := judge{endpoints: e, obj: obj}
	if applied := earlier.Copy(obj); applied != nil {
		j.earlier = addressesIn(applied)
	}
	filter(obj.Object, j.admits)
	if !j.keptEarlier {
		earlier.End(obj)
	}
	return j.err
}

func isFQDN(slice *transformations.Object) bool {
	return fields.String(slice.Object, "addressType") == string(discoveryv1.AddressTypeFQDN)
}

// checkService refuses to add to a Service that is not the tenant's.
func (e *endpoints) checkService(obj *transformations.Object, service string) error {
	if slices.Contains(e.adminServices, service) || obj.GetNamespace() == metav1.NamespaceDefault && service == "kubernetes" {
		return fmt.Errorf("it is for the Service %q, which belongs to the cluster's admin", service)
	}
	return nil
}

func (e *endpoints) checkSlice(obj *transformations.Object) error {
	labels := fields.Object(obj.Object, "metadata", "labels")
	switch manager := fields.String(labels, discoveryv1.LabelManagedBy); {
	case manager == "endpointslice-controller.k8s.io", manager == "endpointslicemirroring-controller.k8s.io":
		return fmt.Errorf("its label %s hands it to a controller in the cluster, which would delete it; give the label a value of your own", discoveryv1.LabelManagedBy)
	case isFQDN(obj) && !e.AllowFQDN:
		return errors.New("a name can resolve to another tenant's pods, so the binding does not allow the addressType FQDN (allowFQDN)")
	}
	return e.checkService(obj, fields.String(labels, discoveryv1.LabelServiceName))
}

func filterEndpoints(obj fields.Map, admits func(address any) bool) {
	fields.DeleteItems(obj, "subsets", func(subset fields.Map) bool {
		for _, key := range []string{"addresses", "notReadyAddresses"} {
			fields.DeleteItems(subset, key, func(address fields.Map) bool { return !admits(address["ip"]) })
		}
		return fields.Empty(subset["addresses"]) && fields.Empty(subset["notReadyAddresses"])
	})
}

func filterSlice(obj fields.Map, admits func(address any) bool) {
	fields.DeleteItems(obj, "endpoints", func(endpoint fields.Map) bool {
		left := slices.DeleteFunc(fields.List(endpoint, "addresses"), func(address any) bool { return !admits(address) })
		endpoint["addresses"] = left
		return len(left) == 0
	})
}

// addressesIn returns those in an object of either kind.
func addressesIn(obj fields.Map) (addresses []any) {
	for _, address := range slices.Concat(fields.All(obj, "subsets", "addresses"), fields.All(obj, "subsets", "notReadyAddresses")) {
		addresses = append(addresses, address["ip"])
	}
	for _, endpoint := range fields.Objects(obj, "endpoints") {
		addresses = append(addresses, fields.List(endpoint, "addresses")...)
	}
	return addresses
}
