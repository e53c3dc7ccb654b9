package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// template is an object that the binding wants in each mapped namespace.
type template struct {
	placed
	object *unstructured.Unstructured
	cache  *informer.Informer
}

// placed is a template as it is listed on a mapped namespace: a storage format.
type placed struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
}

func (p placed) resource() schema.GroupVersionResource {
	version, _ := schema.ParseGroupVersion(p.APIVersion)
	return version.WithResource(p.Resource)
}

// templateSet is the binding's templates, or why they cannot be used.
type templateSet struct {
	all []template
	err error
}

// resolveTemplates finds the templates' resources and watches them, once. Only
// followAPIs calls it.
func (e *Engine) resolveTemplates(ctx context.Context) (ok bool) {
	if set := e.templates.Load(); set != nil && set.err == nil {
		return true
	}
	set := &templateSet{}
	for i, object := range e.Renderer.Templates {
		api, served, err := e.Cluster.Resolve(ctx, object.GroupVersionKind())
		if err == nil && (!served || !api.Namespaced) {
			err = fmt.Errorf("the cluster serves no namespaced kind %s in %s", object.GetKind(), object.GetAPIVersion())
		}
		if err != nil {
			e.templates.Store(&templateSet{err: fmt.Errorf("spec.namespaces.templates[%d]: %w", i, err)})
			e.Changed()
			return false
		}
		set.all = append(set.all, template{placed: placed{object.GetAPIVersion(), api.Name, object.GetName()}, object: object})
	}
	for i := range set.all {
		t := &set.all[i]
		t.cache = e.tasks.use(e.Cluster.Made(t.resource()))
		e.tasks.subscribe(t.cache, informer.Handler{Health: e.requeueAll, Object: func(event informer.Event) {
			if obj := event.Object(); obj.GetName() == t.Name && (e.ours(obj) != nil || e.ours(event.Old) != nil) {
				e.namespaceChanged(marks.Annotation(obj, marks.Namespace), obj.GetNamespace())
			}
		}})
	}
	e.templates.Store(set)
	e.requeueAll()
	e.Changed()
	return true
}

// templatesInPlace reports whether a namespace has all that it should, so that no
// pod starts ahead of its quota or its network policy.
func (e *Engine) templatesInPlace(key report.Key) bool {
	set := e.templates.Load()
	return set != nil && set.err == nil && !slices.ContainsFunc(set.all, func(t template) bool {
		current := e.ours(t.cache.Get(key.ClusterNamespace, t.Name))
		return going(current) || marks.Annotation(current, marks.Original) != ""
	})
}

// usableTemplates returns the templates once their caches can be judged by.
func (e *Engine) usableTemplates() ([]template, error) {
	set := e.templates.Load()
	if set == nil {
		return nil, waiting("the binding's templates")
	}
	for _, t := range set.all {
		if health := t.cache.Health(); !health.Listed() {
			return nil, cmp.Or(health.Err, waiting("the first list of "+t.Resource))
		}
	}
	return set.all, set.err
}

// settleTemplates returns the value of marks.Templates, which covers every template
// that may be in the namespace. It first removes those that the binding has
// dropped, but only once the others are in place: one may be their successor.
func (e *Engine) settleTemplates(ctx context.Context, key report.Key, mapped *unstructured.Unstructured, templates []template) (string, error) {
	var list, dropped []placed
	_ = json.Unmarshal([]byte(marks.Annotation(mapped, marks.Templates)), &dropped) // none, if it is missing
	for _, t := range templates {
		list = append(list, t.placed)
		dropped = slices.DeleteFunc(dropped, func(p placed) bool {
			return t.Name == p.Name && t.resource().GroupResource() == p.resource().GroupResource()
		})
	}
	if !e.templatesInPlace(key) {
		list = append(list, dropped...)
	} else if err := e.removeTemplates(ctx, key, dropped); err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", nil
	}
	encoded, err := json.Marshal(list)
	return string(encoded), err
}

func (e *Engine) removeTemplates(ctx context.Context, key report.Key, dropped []placed) error {
	for _, p := range dropped {
		obj, err := e.Cluster.Client.Metadata.Find(ctx, kube.Ref{Resource: p.resource(), Namespace: key.ClusterNamespace, Name: p.Name})
		if err != nil && (!apierrors.IsNotFound(err) || e.mayServe(ctx, p.resource())) {
			return e.inCluster(err)
		}
		if e.ours(obj) == nil || marks.Annotation(obj, marks.Original) != "" {
			continue
		}
		if err := e.Cluster.Client.Delete(ctx, p.resource(), obj, metav1.DeleteOptions{}); err != nil && !kube.IsGone(err, p.Name) {
			return e.inCluster(err)
		}
	}
	return nil
}

// mayServe is false only if discovery shows that the cluster lacks a resource.
func (e *Engine) mayServe(ctx context.Context, resource schema.GroupVersionResource) bool {
	served, err := e.Cluster.Versions(ctx, resource.GroupResource())
	return err != nil || slices.ContainsFunc(served, func(api apis.API) bool { return api.Resource == resource })
}

// provideTemplates also takes the place of a copy that has a template's name.
func (e *Engine) provideTemplates(ctx context.Context, key report.Key, templates []template) error {
	for i, t := range templates {
		desired := e.Renderer.FromTemplate(t.object, key.Namespace, key.ClusterNamespace)
		if err := e.provide(ctx, t.resource(), desired, e.ours(t.cache.Get(key.ClusterNamespace, t.Name))); err != nil {
			return fmt.Errorf("spec.namespaces.templates[%d]: %w", i, err)
		}
	}
	return nil
}
