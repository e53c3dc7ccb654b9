package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Request is what a user asks for. What is left empty stays as the binding has
// it, or gets its default.
type Request struct {
	Name, Target string
	// Resources are added to the binding's.
	Resources         []string
	Presets           []string
	NamespaceSelector string
	NamespaceNaming   string
	// GatewayURL turns the tunnel on.
	GatewayURL, GatewayCA string
	// Repoint lets a binding that exists be given a workspace at another URL.
	Repoint bool
}

// Plan is a checked request.
type Plan struct {
	Binding   *v1alpha1.WorkspaceBinding
	selector  *metav1.LabelSelector
	resources []resource
	presets   []string
	// installed is set if the cluster has the chart, whose CRD fits its agent.
	installed bool
}

// resource has the facts that decide the agent's rights. Until the servers have
// been asked, they assume the most that could be needed.
type resource struct {
	schema.GroupResource
	statusInline, importable bool
	// mayLoseLists is set for a built-in kind that a CRD or an APIBinding serves.
	mayLoseLists bool
}

// NewPlan checks a request without asking any server. existing may be nil.
func NewPlan(request Request, existing *v1alpha1.WorkspaceBinding) (*Plan, error) {
	binding := &v1alpha1.WorkspaceBinding{ObjectMeta: metav1.ObjectMeta{Name: request.Name}, Spec: v1alpha1.WorkspaceBindingSpec{
		KubeconfigSecretRef: v1alpha1.SecretKeyReference{Namespace: naming.SystemNamespace, Name: request.Name, Key: "kubeconfig"},
		SyncTarget:          cmp.Or(request.Target, "default"),
		NamespaceNaming:     v1alpha1.NamespaceNaming(cmp.Or(request.NamespaceNaming, string(v1alpha1.NamespaceNamingHashed))),
	}}
	for _, name := range [][2]string{{"binding", binding.Name}, {"target", binding.Spec.SyncTarget}} {
		if len(validation.IsDNS1123Label(name[1])) > 0 {
			return nil, fmt.Errorf("%q cannot name a %s: use at most 63 lower-case letters, digits and dashes", name[1], name[0])
		}
	}
	if existing != nil {
		if request.Target != "" && request.Target != existing.Spec.SyncTarget {
			return nil, fmt.Errorf("binding %q already serves the target %q; choose another name for a second binding", existing.Name, existing.Spec.SyncTarget)
		}
		if request.NamespaceNaming != "" && binding.Spec.NamespaceNaming != existing.Spec.NamespaceNaming {
			return nil, fmt.Errorf("binding %q already has the namespace naming %s, which cannot be changed", existing.Name, existing.Spec.NamespaceNaming)
		}
		if fromChart(existing) && (len(request.Resources)+len(request.Presets) > 0 || request.GatewayURL != "") {
			return nil, fmt.Errorf("binding %q comes from the chart's values; change its resources and its gateway there", existing.Name)
		}
		binding = existing.DeepCopy()
	}
	plan := &Plan{Binding: binding, presets: request.Presets}
	if err := plan.setGateway(request.GatewayURL, request.GatewayCA); err != nil {
		return nil, err
	}
	added := slices.Clone(request.Resources)
	for _, name := range request.Presets {
		resources, err := plan.addPreset(name)
		if err != nil {
			return nil, err
		}
		added = append(added, resources...)
	}
	if err := plan.addResources(added); err != nil {
		return nil, err
	}
	if request.NamespaceSelector != "" {
		var err error
		if plan.selector, err = metav1.ParseToLabelSelector(request.NamespaceSelector); err != nil {
			return nil, fmt.Errorf("the namespace selector: %w", err)
		}
	}
	return plan, nil
}

// fromChart reports whether the chart's values own a binding's spec. What bind wrote of
// it, they could never take away.
func fromChart(binding *v1alpha1.WorkspaceBinding) bool {
	return binding.Labels[chart.InstalledBy] != ""
}

// maxResources is the limit in the binding's schema.
const maxResources = 128

func (p *Plan) addResources(added []string) error {
	names := slices.Clone(render.ResourceNames(p.Binding))
	for _, name := range added {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > maxResources {
		return fmt.Errorf("a binding can list at most %d resources, and these are %d", maxResources, len(names))
	}
	for _, name := range names {
		parsed, err := kinds.Parse(name)
		if err != nil {
			return err
		}
		p.resources = append(p.resources, resource{GroupResource: parsed, statusInline: !kinds.BuiltIn(parsed), importable: true, mayLoseLists: kinds.BuiltIn(parsed)})
	}
	p.Binding.Spec.Resources = names
	return nil
}
