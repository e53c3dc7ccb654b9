package apiimport

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/defaults"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
)

// withoutStuckPlaceholders leaves out each placeholder that the agent may not replace
// in this workspace. Clients would wait on it for ever.
func (i Importer) withoutStuckPlaceholders(ctx context.Context, resource schema.GroupResource, definition *Definition) (*Definition, error) {
	for _, d := range defaults.For(resource) {
		if !d.Placeholder {
			continue
		}
		fills, err := guards.FenceLetsFill(ctx, i.Workspace, d.Path[len(d.Path)-1])
		if err == nil && !fills {
			definition, err = definition.withoutDefault(d.Path)
		}
		if err != nil {
			return nil, err
		}
	}
	return definition, nil
}

func (d Definition) withoutDefault(path []string) (*Definition, error) {
	crd, err := d.CRD()
	if err != nil {
		return nil, err
	}
	edit(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, path, func(p *props) { p.Default = nil })
	return &d, d.complete(crd.Name, crd.Spec)
}
