package namespaces

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// placed is a template as it is listed on a mapped namespace: a storage format.
type placed struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
}

func (p placed) resource() schema.GroupVersionResource {
	groupVersion, _ := schema.ParseGroupVersion(p.APIVersion)
	return groupVersion.WithResource(p.Resource)
}

// usableTemplates words the wait for the binding's templates.
func usableTemplates(r *view.Reader) ([]view.Template, error) {
	templates, err := r.Templates()
	switch unknown := view.AsUnknown(err); {
	case unknown == nil:
		return templates, err
	case unknown.Resource.Empty():
		return nil, reconcile.Waiting("the binding's templates")
	default:
		return nil, cmp.Or(unknown.Cause, reconcile.Waiting("the first list of "+unknown.Resource.Resource))
	}
}

// templatesInPlace reports whether a namespace is known to have all that it should.
func templatesInPlace(r *view.Reader, key report.Key) bool {
	templates, err := r.Templates()
	return err == nil && !slices.ContainsFunc(templates, func(t view.Template) bool {
		current := r.FromTemplate(t, key)
		return kube.GoneOrTerminating(current) || marks.Annotation(current, marks.Original) != ""
	})
}

// compareTemplates returns the templates as they are listed, and those in an annotation that the binding has dropped.
func compareTemplates(annotation string, templates []view.Template) (wanted, dropped []placed) {
	_ = json.Unmarshal([]byte(annotation), &dropped) // none, if it is missing
	for _, t := range templates {
		wanted = append(wanted, placed{t.Object.GetAPIVersion(), t.Resource.Resource, t.Object.GetName()})
		dropped = slices.DeleteFunc(dropped, func(p placed) bool {
			return t.Object.GetName() == p.Name && t.Resource.GroupResource() == p.resource().GroupResource()
		})
	}
	return wanted, dropped
}

// settleTemplates returns the value of marks.Templates, which covers every template
// that may be in the namespace. It first removes those that the binding has
// dropped, but only once the others are in place: one may be their successor.
func settleTemplates(ctx context.Context, p *reconcile.Pass, mapped *unstructured.Unstructured, templates []view.Template) (string, error) {
	list, dropped := compareTemplates(marks.Annotation(mapped, marks.Templates), templates)
	if !templatesInPlace(p.Reader, p.Key) {
		list = append(list, dropped...)
	} else if err := removeTemplates(ctx, p, dropped); err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", nil
	}
	encoded, err := json.Marshal(list)
	return string(encoded), err
}

func removeTemplates(ctx context.Context, p *reconcile.Pass, dropped []placed) error {
	for _, t := range dropped {
		obj, err := p.Cluster.Metadata.Find(ctx, kube.Ref{Resource: t.resource(), Namespace: p.Key.ClusterNamespace, Name: t.Name})
		if err != nil && (!apierrors.IsNotFound(err) || mayBeServed(ctx, p, t.resource())) {
			return p.ClusterErr(err)
		}
		if p.Own(obj) == nil || marks.Annotation(obj, marks.Original) != "" {
			continue
		}
		if err := p.DeleteOwn(ctx, t.resource(), obj); err != nil {
			return err
		}
	}
	return nil
}

// mayBeServed is false only if discovery shows that the cluster lacks a resource.
func mayBeServed(ctx context.Context, p *reconcile.Pass, resource schema.GroupVersionResource) bool {
	served, err := p.ClusterAPIs.Versions(ctx, resource.GroupResource())
	return err != nil || slices.ContainsFunc(served, func(api apis.API) bool { return api.Resource == resource })
}

// provideTemplates also takes the place of a copy that has a template's name.
func provideTemplates(ctx context.Context, p *reconcile.Pass, templates []view.Template) error {
	for i, t := range templates {
		desired := p.Renderer.FromTemplate(t.Object, p.Key.Namespace, p.Key.ClusterNamespace)
		if err := p.Provide(ctx, t.Resource, desired, p.FromTemplate(t, p.Key)); err != nil {
			return fmt.Errorf("spec.namespaces.templates[%d]: %w", i, err)
		}
	}
	return nil
}
