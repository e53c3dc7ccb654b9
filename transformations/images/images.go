// Package images points pods at registry mirrors and gives them pull secrets.
package images

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

// Plugin returns the plugin.
func Plugin() transformations.Plugin {
	return transformations.Plugin{Name: "images", New: build}
}

// images is the plugin's entry in a binding.
type images struct {
	Mirrors     mirrors  `json:"mirrors"`
	PullSecrets []string `json:"pullSecrets"`
}

func build(settings transformations.Settings) (transformations.Transformer, error) {
	p := &images{}
	if err := settings.Decode(p); err != nil {
		return nil, err
	}
	for i, name := range p.PullSecrets {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("pullSecrets[%d]: %q is not the name of a Secret", i, name)
		}
	}
	return p, p.Mirrors.validate()
}

func (p *images) Transform(obj *transformations.Object) error {
	for _, pod := range obj.Pods() {
		spec := fields.Object(pod, "spec")
		if spec == nil {
			continue
		}
		for _, container := range fields.Containers(spec) {
			p.redirect(container, "image")
		}
		for _, volume := range fields.All(spec, "volumes", "image") {
			p.redirect(volume, "reference")
		}
		p.addPullSecrets(obj, spec)
	}
	return nil
}

func (p *images) redirect(parent fields.Map, field string) {
	if image := fields.String(parent, field); image != "" {
		parent[field] = p.Mirrors.rewrite(image)
	}
}

func (p *images) addPullSecrets(obj *transformations.Object, spec fields.Map) {
	if len(p.PullSecrets) == 0 {
		return
	}
	for _, name := range slices.Concat(inherited(obj, spec), p.PullSecrets) {
		if fields.Find(spec, "name", name, "imagePullSecrets") == nil {
			fields.Append(spec, "imagePullSecrets", fields.Map{"name": name})
		}
	}
}

// inherited names the pull secrets of the pod's ServiceAccount. Admission gives
// them only to a pod that lists none, so adding the binding's would lose them.
func inherited(obj *transformations.Object, spec fields.Map) []string {
	if obj.Maker != nil || obj.ServiceAccount == nil || len(fields.List(spec, "imagePullSecrets")) > 0 {
		return nil
	}
	account := obj.ServiceAccount(cmp.Or(fields.String(spec, "serviceAccountName"), fields.String(spec, "serviceAccount"), "default"))
	if account == nil {
		return nil
	}
	var names []string
	for _, secret := range fields.Objects(account.Object, "imagePullSecrets") {
		if name := fields.String(secret, "name"); name != "" {
			names = append(names, name)
		}
	}
	return names
}
