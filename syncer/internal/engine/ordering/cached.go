package ordering

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// cached is the [health.Source] of the view.
type cached struct {
	order  *Order
	reader *view.Reader
	// standIn is set to the error that loads an object, if only its stand-in is cached.
	standIn *error
}

func (c cached) Resource(kind schema.GroupKind) health.Resource {
	res, err := c.reader.ResourceOf(kind)
	if res != nil {
		err = c.reader.Synced(res)
	}
	if unknown := view.AsUnknown(err); unknown != nil {
		return health.Resource{Name: unknown.Resource, Unavailable: unknown}
	}
	if res == nil {
		return health.Resource{}
	}
	return health.Resource{Name: res.Name, Kind: res.Kind, Namespaced: res.Workspace.Namespaced, HasStatus: res.Cluster.HasStatus}
}

func (c cached) Elsewhere(namespace string) bool {
	serves, err := c.reader.Serves(namespace)
	return err == nil && !serves
}

func (c cached) Namespace(name string) health.Objects {
	r, key := c.reader, view.NamespaceKey(name, c.order.env.Mapper.Namespace(name))
	return health.Objects{InWorkspace: r.OriginalNamespace(key), Copy: r.MappedNamespace(key), InStep: func() bool { return c.order.namespaces.Ready(r, key) }}
}

// Objects follows Resource, on the same reader, so nothing but a stand-in is unknown.
func (c cached) Objects(id order.ID) health.Objects {
	r := c.reader
	res, _ := r.ResourceOf(id.Kind)
	inWorkspace, _ := r.InWorkspace(res)
	pair, err := r.Pair(res, r.KeyOf(res.Name, id.Namespace, id.Name))
	*c.standIn = err
	place, _ := r.PlacementOf(pair)
	return health.Objects{
		InWorkspace: inWorkspace.Get(id.Namespace, id.Name), Copy: pair.Copy, AtHome: place.Serves() && place.Moved,
		InStep: func() bool { return c.order.planner.InStep(r, pair) },
	}
}

func (c cached) Completed(id order.ID) bool { return c.order.completed(c.reader, id) }
