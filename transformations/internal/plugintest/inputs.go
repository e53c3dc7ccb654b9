package plugintest

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/transformations"
)

// Namespaces are front and shop. In the cluster a namespace is BINDING-NAME-x.
type Namespaces struct {
	// Binding is "team" if empty.
	Binding string
}

// InCluster implements transformations.Namespaces.
func (n Namespaces) InCluster(name string) string { return n.prefix() + n.inWorkspace(name) + "-x" }

// Has implements transformations.Namespaces.
func (n Namespaces) Has(name string) bool { return slices.Contains(n.All(), n.inWorkspace(name)) }

// All implements transformations.Namespaces.
func (Namespaces) All() []string { return []string{"front", "shop"} }

func (n Namespaces) prefix() string { return cmp.Or(n.Binding, "team") + "-" }

func (n Namespaces) inWorkspace(name string) string {
	if rest, isMapped := strings.CutPrefix(name, n.prefix()); isMapped {
		return strings.TrimSuffix(rest, "-x")
	}
	return name
}

// Network is a cluster with pods in 10.244.0.0/24, Services in 10.96.0.0/16 and
// 198.51.100.0/24, and a node at 203.0.113.200. The tenant has a pod at 10.244.0.7.
type Network struct{}

// Ranges implements transformations.Network.
func (Network) Ranges() (ranges []netip.Prefix, _ error) {
	for _, cidr := range []string{"10.244.0.0/24", "10.96.0.0/16", "198.51.100.0/24", "203.0.113.200/32"} {
		ranges = append(ranges, netip.MustParsePrefix(cidr))
	}
	return ranges, nil
}

// PodAddresses implements transformations.Network.
func (Network) PodAddresses() ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.244.0.7")}, nil
}

// Applied gives the object a copy in the cluster, which is written as a Case's In is.
func Applied(text string) func(*transformations.Object) {
	return func(obj *transformations.Object) { obj.Applied = object(text) }
}

// With runs a plugin with more settings. Its templates are written as a Case's In is.
func With(plugin transformations.Plugin, more transformations.Settings, templates ...string) transformations.Plugin {
	return transformations.Plugin{New: func(settings transformations.Settings) (transformations.Transformer, error) {
		all := more
		all.Binding, all.Config = settings.Binding, settings.Config
		for _, template := range templates {
			all.Templates = append(all.Templates, object(template))
		}
		return plugin.New(all)
	}}
}

func object(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("---\n{"+text+"}"), &obj.Object); err != nil {
		panic(err)
	}
	return obj
}
