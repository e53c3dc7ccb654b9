package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Source tells of a binding's objects: from the agent's caches, or from the servers for `wsync explain`.
type Source interface {
	Resource(kind schema.GroupKind) Resource
	// Namespace returns a namespace, with the one that is mapped for it as its copy.
	Namespace(name string) Objects
	// Objects is called only for a resource that is available, and in the scope that it has.
	Objects(order.ID) Objects
	// Elsewhere reports whether the target is known not to serve the namespace that Namespace or Objects has just read.
	Elsewhere(namespace string) bool
	// Completed, after Objects, reports whether the last run of that name is on record as having ended well.
	Completed(order.ID) bool
}

// Resource is the one of the binding's that has a kind. Its fields are as in Facts.
type Resource struct {
	Name                  schema.GroupResource
	Unavailable           error
	Kind                  kinds.Kind
	Namespaced, HasStatus bool
}

// Objects is what the two sides have under one name. Either may be nil.
type Objects struct {
	// InWorkspace may be a mirror, or something else that is no original.
	InWorkspace, Copy *unstructured.Unstructured
	// AtHome and InStep are as in Facts.
	AtHome bool
	InStep func() bool
}

// Gather returns the facts about the object that an ID names.
func Gather(id order.ID, source Source) Facts {
	if id.Kind == NamespaceKind {
		found := source.Namespace(id.Name)
		return Facts{ID: id, Resource: kinds.Namespaces, Elsewhere: source.Elsewhere(id.Name), Original: found.InWorkspace, Copy: found.Copy, InStep: found.InStep}
	}
	resource := source.Resource(id.Kind)
	f := Facts{ID: id, Resource: resource.Name, Unavailable: resource.Unavailable, Kind: resource.Kind, Namespaced: resource.Namespaced, HasStatus: resource.HasStatus}
	if f.Resource.Empty() || f.Unavailable != nil || f.Namespaced != (id.Namespace != "") {
		return f
	}
	found := source.Objects(id)
	f.Original, f.Mirror, f.Copy, f.InStep = f.Kind.AsOriginal(found.InWorkspace), marks.IsMirror(found.InWorkspace), found.Copy, found.InStep
	f.Elsewhere, f.AtHome = id.Namespace != "" && source.Elsewhere(id.Namespace), found.AtHome
	f.Completed = f.Kind.Run != nil && source.Completed(id)
	return f
}
