// Package confine refuses what would let a tenant reach beyond its namespaces,
// and what Pod Security leaves open. It is always on; a binding can allow single
// things.
package confine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/transformations"
)

// config is the plugin's entry in a binding.
type config struct {
	AllowVolumeTypes            []string `json:"allowVolumeTypes"`
	AllowCSIDrivers             []string `json:"allowCSIDrivers"`
	AllowCloudRoles             []string `json:"allowCloudRoles"`
	AllowNamedVolumes           bool     `json:"allowNamedVolumes"`
	AllowExternalIPs            bool     `json:"allowExternalIPs"`
	AllowSystemPriority         bool     `json:"allowSystemPriority"`
	AllowCrossNamespaceAffinity bool     `json:"allowCrossNamespaceAffinity"`
	// AllowBlockingBudgets is true unless the binding says otherwise.
	AllowBlockingBudgets bool `json:"allowBlockingBudgets"`
	// IngressHosts allows any host if it is nil, and none if it is empty.
	IngressHosts []string `json:"ingressHosts"`
}

type confine struct {
	config
	binding        string
	sameNamespaces bool
}

// Plugin returns the plugin.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "confine", Default: true, New: func(settings transformations.Settings) (transformations.Transformer, error) {
		c := &confine{config: config{AllowBlockingBudgets: true}, binding: settings.Binding, sameNamespaces: settings.SameNamespaces}
		if err := settings.Decode(&c.config); err != nil {
			return nil, err
		}
		for i, host := range c.IngressHosts {
			if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
				return nil, fmt.Errorf("ingressHosts[%d]: %q is neither a host name nor a wildcard such as *.example.com", i, host)
			}
		}
		return c, nil
	}}
}

func refuse(what, setting string) error {
	return fmt.Errorf("%s, which the binding does not allow (%s)", what, setting)
}

func (c *confine) Transform(obj *transformations.Object) error {
	for _, pod := range obj.Pods() {
		if err := c.confinePod(obj, pod); err != nil {
			return err
		}
	}
	if err := c.confineClaims(obj, ownClaimTemplates(obj)); err != nil {
		return err
	}
	dropAssigned(obj)
	switch obj.Resource {
	case budgets:
		return c.checkBudget(fields.Object(obj.Object, "spec"))
	case kinds.ServiceAccounts:
		return c.checkCloudRoles(obj.Object)
	case kinds.Claims:
		return c.confineClaims(obj, []fields.Map{obj.Object})
	case kinds.Ingresses:
		return c.checkHosts(fields.Object(obj.Object, "spec"))
	case kinds.Services:
		// Every node would send the cluster's traffic for those addresses here.
		if len(fields.List(obj.Object, "spec", "externalIPs")) > 0 && !c.AllowExternalIPs {
			return refuse("it sets externalIPs", "allowExternalIPs")
		}
	}
	return nil
}

// cloudRoleKeys are the annotations by which a ServiceAccount or a pod gets a
// cloud's identity.
var cloudRoleKeys = []string{
	"eks.amazonaws.com/role-arn",
	"iam.amazonaws.com/role",
	"iam.gke.io/gcp-service-account",
	"azure.workload.identity/client-id",
	"pod-identity.alibabacloud.com/role-name",
}

func (c *confine) checkCloudRoles(obj fields.Map) error {
	for _, key := range cloudRoleKeys {
		role := fields.String(obj, "metadata", "annotations", key)
		if role != "" && !naming.Matches(c.AllowCloudRoles, role) {
			return refuse(fmt.Sprintf("its annotation %s names the cloud role %q", key, role), "allowCloudRoles")
		}
	}
	return nil
}

// confineClaims refuses claims that pick a volume, which may hold another's data.
func (c *confine) confineClaims(obj *transformations.Object, claims []fields.Map) error {
	for _, claim := range claims {
		for _, field := range []string{"volumeName", "selector"} {
			if !fields.Empty(fields.Get(claim, "spec", field)) && !c.AllowNamedVolumes {
				return refuse("a claim picks its volume by "+field, "allowNamedVolumes")
			}
		}
		if err := c.confineDataSource(obj, fields.Object(claim, "spec", "dataSourceRef")); err != nil {
			return err
		}
	}
	return nil
}

func (c *confine) checkHosts(spec fields.Map) error {
	if c.IngressHosts == nil {
		return nil
	}
	if spec["defaultBackend"] != nil {
		return refuse("its defaultBackend would serve any host", "ingressHosts")
	}
	var hosts []string
	for _, rule := range fields.Objects(spec, "rules") {
		hosts = append(hosts, cmp.Or(fields.String(rule, "host"), "*"))
	}
	for _, tls := range fields.Objects(spec, "tls") {
		for _, host := range fields.List(tls, "hosts") {
			hosts = append(hosts, fmt.Sprint(host))
		}
	}
	for _, host := range hosts {
		if !slices.ContainsFunc(c.IngressHosts, func(pattern string) bool {
			suffix, wildcard := strings.CutPrefix(pattern, "*")
			return host == pattern || wildcard && strings.HasSuffix(host, suffix)
		}) {
			return refuse(fmt.Sprintf("it serves the host %q", host), "ingressHosts")
		}
	}
	return nil
}
