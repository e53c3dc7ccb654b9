package dns

import (
	"cmp"
	"fmt"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// What a kubelet takes of a host name, and of a fully qualified one.
const (
	maxHostName = 63
	maxFQDN     = 64
)

// What controllers add to a name.
const (
	randomSuffix = "-xxxxx"
	templateHash = "-xxxxxxxxxx"
	scheduledAt  = "-xxxxxxxx"
)

// checkHostNames warns of pods that a kubelet will not start, as their full name is too long.
func (d *dns) checkHostNames(obj *transformations.Object) {
	for _, pod := range obj.Pods() {
		spec := fields.Object(pod, "spec")
		if !fields.Bool(spec, "setHostnameAsFQDN") || fields.Bool(spec, "hostNetwork") || obj.GetNamespace() == obj.WorkspaceNamespace {
			continue
		}
		host, subdomain := longestHostName(obj, spec)
		name := fmt.Sprintf("%s.%s.%s.svc.%s", host[:min(len(host), maxHostName)], subdomain, obj.GetNamespace(), cmp.Or(d.domain, "cluster.local"))
		if subdomain != "" && len(name) > maxFQDN {
			obj.Warn("setHostnameAsFQDN makes the host name %s, with the cluster's name for the namespace; that has %d characters, "+
				"and a kubelet starts no pod with more than %d; unset setHostnameAsFQDN, shorten the pod's name, its subdomain or its namespace by %d, "+
				"or ask for a binding with namespaceNaming: Same", name, len(name), maxFQDN, len(name)-maxFQDN)
		}
	}
}

// longestHostName returns the longest that a pod of obj will have. Without a subdomain it is not qualified.
func longestHostName(obj *transformations.Object, pod fields.Map) (host, subdomain string) {
	name, spec := obj.GetName(), fields.Object(obj.Object, "spec")
	host, subdomain = fields.String(pod, "hostname"), fields.String(pod, "subdomain")
	switch obj.Resource.String() {
	case "pods":
		return cmp.Or(host, name), subdomain
	case "statefulsets.apps":
		last := fields.Int(spec, "ordinals", "start") + max(fields.Int(spec, "replicas"), 1) - 1
		return fmt.Sprint(name, "-", last), fields.String(spec, "serviceName")
	case "deployments.apps":
		name += templateHash
	case "cronjobs.batch":
		name, spec = name+scheduledAt, fields.Object(spec, "jobTemplate", "spec")
	}
	if fields.String(spec, "completionMode") == "Indexed" {
		return fmt.Sprint(name, "-", max(fields.Int(spec, "completions"), 1)-1), subdomain
	}
	return cmp.Or(host, name+randomSuffix), subdomain
}
