package networkpolicies

import (
	"fmt"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations/internal/selectors"
)

type (
	peer = networkingv1.NetworkPolicyPeer
	port = networkingv1.NetworkPolicyPort
)

// direction has the words for one of the two.
type direction struct{ policyType, rulesKey, peersKey string }

var (
	ingress = direction{"Ingress", "ingress", "from"}
	egress  = direction{"Egress", "egress", "to"}
)

// policy is what a NetworkPolicy says.
type policy struct {
	name string
	pods metav1.LabelSelector
	// directions are those in which it isolates its pods.
	directions []direction
	rules      map[direction][]rule
}

// rule allows traffic with any of its peers, on any of its ports. An empty list stands for all.
type rule struct {
	Peers []peer `json:"peers,omitempty"`
	Ports []port `json:"ports,omitempty"`
}

// readPolicy refuses the rules' fields that this build does not know, as it cannot tell what those open.
func readPolicy(obj fields.Map) (p policy, err error) {
	spec := fields.Object(obj, "spec")
	p = policy{name: fields.String(obj, "metadata", "name"), rules: map[direction][]rule{}}
	if spec["podSelector"] != nil {
		if p.pods, err = selectors.Parse(spec["podSelector"]); err != nil {
			return p, fmt.Errorf("spec.podSelector: %w", err)
		}
	}
	types := fields.List(spec, "policyTypes")
	if len(types) == 0 {
		types = []any{ingress.policyType}
		if len(fields.List(spec, egress.rulesKey)) > 0 {
			types = append(types, egress.policyType)
		}
	}
	for i, policyType := range types {
		d := ingress
		if policyType == egress.policyType {
			d = egress
		} else if policyType != ingress.policyType {
			return p, fmt.Errorf("spec.policyTypes[%d]: must be Ingress or Egress", i)
		}
		if slices.Contains(p.directions, d) {
			continue
		}
		p.directions = append(p.directions, d)
		if p.rules[d], err = d.read(spec); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p policy) encodeTypes() (types []any) {
	for _, d := range p.directions {
		types = append(types, d.policyType)
	}
	return types
}

func (d direction) read(spec fields.Map) (rules []rule, err error) {
	items, isList := spec[d.rulesKey].([]any)
	if !isList && spec[d.rulesKey] != nil {
		return nil, fmt.Errorf("spec.%s: must be a list", d.rulesKey)
	}
	for i, item := range items {
		r, err := d.readRule(item)
		if err != nil {
			return nil, fmt.Errorf("spec.%s[%d]: %w", d.rulesKey, i, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// readRule takes null as a cluster does, for a rule that allows all.
func (d direction) readRule(item any) (r rule, err error) {
	encoded, isObject := item.(fields.Map)
	if !isObject && item != nil {
		return r, fmt.Errorf("must be an object with %s and ports", d.peersKey)
	}
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		if key != d.peersKey && key != "ports" {
			return r, fmt.Errorf("unknown field %q", key)
		}
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields.Map{"peers": encoded[d.peersKey], "ports": encoded["ports"]}, &r, true)
	if err != nil {
		return r, err
	}
	for i, p := range r.Peers {
		if err := checkPeer(p); err != nil {
			return r, fmt.Errorf("%s[%d]: %w", d.peersKey, i, err)
		}
	}
	return r, nil
}

func (d direction) write(spec fields.Map, rules []rule) {
	delete(spec, d.rulesKey)
	for _, r := range rules {
		encoded, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&r) // what was decoded cannot fail
		if peers := encoded["peers"]; peers != nil {
			encoded[d.peersKey] = peers
			delete(encoded, "peers")
		}
		fields.Append(spec, d.rulesKey, encoded)
	}
}
