package endpoints

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

const (
	slicesResource = "endpointslices.discovery.k8s.io"
	confined       = "metadata: {annotations: {wsync.dev/confined: 'true'}}, "
)

func subset(address string) string {
	return "subsets: [{addresses: [{ip: '" + address + "'}], ports: [{port: 1}]}]"
}

func TestAddresses(t *testing.T) {
	const private, own, wide = "allowCIDRs", "the cluster's own", "allowCIDRs: [0.0.0.0/0, '::/0']"
	var cases []plugintest.Case
	for _, c := range []struct{ config, address, warning string }{
		{"", "192.0.2.7", ""},
		{"", "10.20.0.7", private},
		{"", "100.64.0.1", private},
		{"", "240.0.0.1", private},
		{"", "2001:db8::1", private},
		{"", "198.51.100.1", own},
		{"", "203.0.113.200", own},
		{"", "10.244.0.7", own},
		{wide, "10.20.0.7", ""},
		{wide, "2001:db8::1", ""},
		{wide, "10.244.0.9", own},
		{wide, "10.96.0.1", own},
		{wide, "169.254.0.1", "link-local"},
		{wide, "fe80::1", "link-local"},
		{wide, "127.0.0.1", "loopback"},
		{wide, "::ffff:10.244.0.9", "plain form"},
		{wide, "010.244.0.9", "plain form"},
		{"allowCIDRs: [10.96.0.10/32]", "10.96.0.10", ""},
		{"denyCIDRs: [192.0.2.0/24]", "192.0.2.7", "denyCIDRs"},
		{"denyCIDRs: [192.0.2.0/24], allowCIDRs: [192.0.2.7/32]", "192.0.2.7", ""},
		{"allowOwnPods: true", "10.244.0.7", ""},
		{"allowOwnPods: true", "10.244.0.9", own},
	} {
		for resource, in := range map[string]string{"endpoints": subset(c.address), slicesResource: "endpoints: [{addresses: ['" + c.address + "']}]"} {
			next := plugintest.Case{Name: fmt.Sprint(resource, c), Resource: resource, Config: c.config, In: in, Want: confined + in}
			if c.warning != "" {
				next.Want, next.Warns = confined, []string{c.warning}
			}
			cases = append(cases, next)
		}
	}
	plugintest.Run(t, Plugin(), cases)
}

type unknownNetwork struct{ plugintest.Network }

func (unknownNetwork) Ranges() ([]netip.Prefix, error) { return nil, transformations.ErrWaiting }

func TestObjects(t *testing.T) {
	label := func(entry string) string { return "metadata: {namespace: default, labels: {" + entry + "}}" }
	unknown := func(obj *transformations.Object) { obj.Network = unknownNetwork{} }
	plugintest.Run(t, plugintest.With(Plugin(), transformations.Settings{}, "apiVersion: v1, kind: Service, metadata: {name: proxy}"), []plugintest.Case{
		{
			Name: "the rest travels", Resource: "endpoints", In: "subsets: [{addresses: [{ip: 192.0.2.7}], notReadyAddresses: [{ip: 10.244.0.9}]}]",
			Want: confined + "subsets: [{addresses: [{ip: 192.0.2.7}]}]", Warns: []string{`"10.244.0.9" is left out`},
		},
		{
			Name: "a second address", Resource: slicesResource, In: "endpoints: [{addresses: [192.0.2.7, 10.244.0.9]}]",
			Want: confined + "endpoints: [{addresses: [192.0.2.7]}]", Warns: []string{`"10.244.0.9" is left out`},
		},
		{Name: "the cluster's addresses are unknown", Resource: "endpoints", Prepare: unknown, In: subset("192.0.2.7"), Error: "waiting"},
		{Name: "and not needed", Resource: "endpoints", Prepare: unknown, In: confined},
		{Name: "names", Resource: slicesResource, In: "addressType: FQDN", Error: "a name can resolve"},
		{Name: "allowed names", Resource: slicesResource, Config: "allowFQDN: true", In: "addressType: FQDN, endpoints: [{addresses: [db.example.com]}]"},
		{Name: "a controller's", Resource: slicesResource, In: label("endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io"), Error: "its label"},
		{Name: "the API server's", Resource: slicesResource, In: label("kubernetes.io/service-name: kubernetes"), Error: `it is for the Service "kubernetes"`},
		{Name: "a template's", Resource: slicesResource, In: label("kubernetes.io/service-name: proxy"), Error: `it is for the Service "proxy"`},
		{Name: "a template's, by name", Resource: "endpoints", In: "metadata: {name: proxy}", Error: `it is for the Service "proxy"`},
		{Name: "an earlier copy keeps its database", Resource: "endpoints", Prepare: plugintest.Applied(subset("10.20.0.7")), In: subset("10.20.0.7")},
		{Name: "but gets no other", Resource: "endpoints", Prepare: plugintest.Applied(subset("10.20.0.7")), In: subset("10.20.0.8"), Want: confined, Warns: []string{"allowCIDRs"}},
		{Name: "and loses a pod", Resource: "endpoints", Prepare: plugintest.Applied(subset("10.244.0.9")), In: subset("10.244.0.9"), Want: confined, Warns: []string{"cluster's own"}},
		{
			Name: "a later copy loses what is no longer allowed", Resource: "endpoints", Prepare: plugintest.Applied(confined + subset("10.20.0.7")),
			In: subset("10.20.0.7"), Want: confined, Warns: []string{"allowCIDRs"},
		},
	})
	plugintest.Refuses(t, Plugin(), map[string]string{"allowCIDRs: [10.0.0.1]": "allowCIDRs[0]", "denyCIDRs: ['::/0', x]": "denyCIDRs[1]"})
}
