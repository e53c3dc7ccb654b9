package apiserver

import (
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file has server-side apply. To save time, fields have owners only in objects that were
// made by an apply, and never in a status subresource.

var fieldManagers = sync.OnceValue(func() map[string]*managedfields.FieldManager {
	builtIn, managers := applyconfigurations.NewTypeConverter(scheme.Scheme), map[string]*managedfields.FieldManager{}
	for _, resource := range Resources {
		kind, types := resource.GroupVersion().WithKind(resource.Kind), builtIn
		if !scheme.Scheme.Recognizes(kind) {
			types = managedfields.NewDeducedTypeConverter()
		}
		manager, err := managedfields.NewDefaultFieldManager(types, oneVersion{}, oneVersion{}, oneVersion{}, kind, kind.GroupVersion(), "", nil)
		if err != nil {
			panic(fmt.Sprintf("the field manager of %s: %v", kind, err))
		}
		managers[resource.Resource] = manager
	}
	return managers
})

// oneVersion is the scheme of a server that neither converts nor defaults.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func (oneVersion) Default(runtime.Object) {}

func (oneVersion) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj, nil
}

// forManager returns content as a field manager may edit it, without a status that has a subresource.
func forManager(key Key, content fields.Map) *unstructured.Unstructured {
	duplicate, _ := editable(content)
	if Named(key.Resource).HasStatus {
		delete(duplicate, "status")
	}
	return &unstructured.Unstructured{Object: duplicate}
}

func (s *Server) apply(w write, body fields.Map, force bool) (result, error) {
	old, live := s.Get(w.Key), fields.Map{"apiVersion": body["apiVersion"], "kind": body["kind"]}
	if old != nil {
		live = old.Content
	} else if uid := fields.String(body, "metadata", "uid"); uid != "" {
		return result{}, w.conflict("uid mismatch: the provided object specified UID %s, and no existing object was found", uid)
	}
	applied, err := fieldManagers()[w.Resource].Apply(forManager(w.Key, live), forManager(w.Key, body), w.manager, force)
	if apierrors.IsConflict(err) {
		return result{}, err
	} else if err != nil {
		return result{}, apierrors.NewInternalError(err)
	}
	content := applied.(*unstructured.Unstructured).Object
	if old == nil {
		return s.create(w, content)
	}
	return s.update(w, old, content)
}

// trackUpdate returns content with the fields that differ from old's as the writer's.
func trackUpdate(w write, old *Object, content fields.Map) (fields.Map, error) {
	if w.subresource != "" || old.metadata()["managedFields"] == nil || reflect.DeepEqual(content, old.Content) {
		return content, nil
	}
	tracked, err := fieldManagers()[w.Resource].Update(forManager(w.Key, old.Content), forManager(w.Key, content), w.manager)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return tracked.(*unstructured.Unstructured).Object, nil
}
