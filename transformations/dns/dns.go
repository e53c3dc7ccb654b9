// Package dns points pods at the DNS server that knows the workspace's names for
// namespaces, in place of the cluster's.
package dns

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// What a pod may have. A kubelet drops the excess, where an API server would
// refuse the pod.
const (
	maxNameservers = 3
	maxSearches    = 32
	maxSearchChars = 2048
)

// config is the plugin's entry in a binding.
type config struct {
	Enabled bool `json:"enabled"`
}

type dns struct {
	config
	domain, nameserver string
}

// Plugin returns the plugin. It is on by default, and does nothing where the DNS
// server is not installed.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "dns", Default: true, New: func(settings transformations.Settings) (transformations.Transformer, error) {
		d := &dns{config{Enabled: true}, settings.ClusterDomain, settings.Nameserver}
		return d, settings.Decode(&d.config)
	}}
}

func (d *dns) Transform(obj *transformations.Object) error {
	d.checkHostNames(obj)
	// The pods of a cluster-scoped kind run in no namespace of the workspace's.
	if !d.Enabled || d.domain == "" || obj.WorkspaceNamespace == "" {
		return nil
	}
	for _, pod := range obj.Pods() {
		spec := fields.Object(pod, "spec")
		if spec == nil || !usesClusterDNS(spec) {
			continue
		}
		if d.nameserver == "" {
			return fmt.Errorf("%w for the address of the pods' name server; the condition PodDNS has the cause", transformations.ErrWaiting)
		}
		d.redirect(spec, obj.WorkspaceNamespace)
	}
	return nil
}

// usesClusterDNS reports whether a kubelet would give the pod the cluster's DNS.
func usesClusterDNS(spec fields.Map) bool {
	switch corev1.DNSPolicy(fields.String(spec, "dnsPolicy")) {
	case "", corev1.DNSClusterFirst:
		return !fields.Bool(spec, "hostNetwork")
	case corev1.DNSClusterFirstWithHostNet:
		return true
	}
	return false
}

// redirect spells out what a kubelet would make of the pod's settings, with our
// server and the workspace's name for the namespace.
func (d *dns) redirect(spec fields.Map, namespace string) {
	spec["dnsPolicy"] = string(corev1.DNSNone)
	settings := fields.Ensure(spec, "dnsConfig")
	settings["nameservers"] = merge([]any{d.nameserver}, fields.List(settings, "nameservers"), maxNameservers)
	searches := []any{namespace + ".svc." + d.domain, "svc." + d.domain, d.domain}
	settings["searches"] = fitLine(merge(searches, fields.List(settings, "searches"), maxSearches))
	if fields.Find(settings, "name", "ndots", "options") == nil {
		fields.Append(settings, "options", fields.Map{"name": "ndots", "value": "5"})
	}
}

// merge adds the pod's own entries to ours, each once, up to a limit.
func merge(ours, own []any, limit int) []any {
	for _, entry := range own {
		// What is not text stays, for the cluster to refuse.
		if _, isText := entry.(string); !isText || !slices.Contains(ours, entry) {
			ours = append(ours, entry)
		}
	}
	return ours[:min(len(ours), limit)]
}

// fitLine drops the domains that do not fit on a search line.
func fitLine(searches []any) []any {
	length := -1
	for i, entry := range searches {
		domain, _ := entry.(string)
		if length += 1 + len(domain); length > maxSearchChars {
			return searches[:i]
		}
	}
	return searches
}
