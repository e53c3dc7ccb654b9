package view

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file reads the binding's resources, and their objects.

// Resources returns those that discovery has looked for, in the binding's order.
func (r *Reader) Resources() []*Resource {
	all := make([]*Resource, 0, len(r.state.resources))
	for _, name := range r.view.config.Renderer.Resources {
		if res := r.state.resources[name]; res != nil {
			all = append(all, res)
		}
	}
	return all
}

// Resource returns one by its name, or nil if the binding does not list it.
func (r *Reader) Resource(name schema.GroupResource) (*Resource, error) {
	res := r.state.resources[name]
	if res == nil && slices.Contains(r.view.config.Renderer.Resources, name) {
		r.subscribeToState()
		return nil, &UnknownError{Resource: name}
	}
	return res, nil
}

// ResourceOf returns the one that has a kind, or nil if the binding has none. That is
// unknown while the workspace has not told the kind of another resource in its group.
func (r *Reader) ResourceOf(kind schema.GroupKind) (*Resource, error) {
	var unknown *UnknownError
	for _, name := range r.view.config.Renderer.Resources {
		switch res := r.state.resources[name]; {
		case name.Group != kind.Group:
		case res == nil:
			unknown = &UnknownError{Resource: name}
		case res.GroupKind() == kind:
			return res, nil
		case res.Workspace.Resource.Empty() && (unknown == nil || unknown.Cause != nil):
			unknown = &UnknownError{Resource: name, Cause: res.Unusable}
		}
	}
	if unknown == nil {
		return nil, nil
	}
	r.subscribeToState()
	return nil, unknown
}

// ResourcesChanged reports whether any resource has been replaced since the pass began.
func (r *Reader) ResourcesChanged() bool {
	return !maps.Equal(r.state.resources, r.view.state.Load().resources)
}

func (r *Reader) objects(res *Resource, c *cache) (Objects, error) {
	own := res.Name == r.routed.Resource
	if !r.state.synced[c] {
		if !own {
			r.subscribeToState()
		}
		return Objects{}, &UnknownError{Resource: res.Name, Cause: res.Err()}
	}
	return Objects{reader: r, cache: c, own: own}, nil
}

// InWorkspace returns a resource's originals and mirrors.
func (r *Reader) InWorkspace(res *Resource) (Objects, error) { return r.objects(res, res.originals) }

// InWorkspaceNow is InWorkspace, but is also unknown while a cache that was once synced is not being updated.
func (r *Reader) InWorkspaceNow(res *Resource) (Objects, error) {
	if err := res.originals.health().Err; err != nil {
		r.subscribeToState()
		return Objects{}, &UnknownError{Resource: res.Name, Cause: err}
	}
	return r.InWorkspace(res)
}

// Copies returns what any binding has labelled in the cluster. Some sources inherit that label.
func (r *Reader) Copies(res *Resource) (Objects, error) { return r.objects(res, res.copies) }

// Sources returns the rest of a mirrored resource's objects in mapped namespaces.
func (r *Reader) Sources(res *Resource) (Objects, error) { return r.objects(res, res.sources) }

// BothSides is InWorkspace and Copies at once.
func (r *Reader) BothSides(res *Resource) (inWorkspace, copies Objects, err error) {
	if inWorkspace, err = r.InWorkspace(res); err == nil {
		copies, err = r.Copies(res)
	}
	return inWorkspace, copies, err
}

// Synced returns nil once a resource's originals and copies are.
func (r *Reader) Synced(res *Resource) error {
	_, _, err := r.BothSides(res)
	return err
}

// Pair is one key's original and copy, either of which may be nil.
type Pair struct {
	Resource       *Resource
	Key            report.Key
	Original, Copy *unstructured.Unstructured
}

// CopiedUID returns the UID of the original that the copy was made from.
func (p Pair) CopiedUID() types.UID { return types.UID(marks.Annotation(p.Copy, marks.OriginalUID)) }

// Paired reports whether both sides exist, and belong together. A copy whose UID
// mark was removed is not thereby another original's.
func (p Pair) Paired() bool {
	return p.Original != nil && p.Copy != nil && (p.CopiedUID() == p.Original.GetUID() || p.CopiedUID() == "")
}

// Pair reads a key's two sides. If the original is a stand-in, it returns them along with the error.
func (r *Reader) Pair(res *Resource, key report.Key) (Pair, error) {
	pair := Pair{Resource: res, Key: key}
	inWorkspace, copies, err := r.BothSides(res)
	if err != nil {
		return pair, err
	}
	// Read the copy first: if the original is then missing, its deletion has already been witnessed.
	pair.Copy = r.AsCopy(key, copies.Get(key.ClusterNamespace, key.Name))
	if !r.Stray(key) {
		pair.Original = res.AsOriginal(inWorkspace.Get(key.Namespace, key.Name))
	}
	if pair.Paired() {
		return pair, inWorkspace.requireWhole(pair.Original, budget.Growth) // a list may have taken newer ones first
	}
	return pair, inWorkspace.requireWhole(pair.Original, budget.NewObject)
}

// AsCopy returns obj, which is from the cluster, or nil unless it is the key's copy.
func (r *Reader) AsCopy(key report.Key, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if found, ok := r.CopyKey(key.Resource, obj); !ok || found != key {
		return nil
	}
	return obj
}

// InCluster returns the copy or the source that has a key's name, or nil.
func (r *Reader) InCluster(res *Resource, key report.Key) (*unstructured.Unstructured, error) {
	copies, err := r.Copies(res)
	if err != nil {
		return nil, err
	}
	obj, err := copies.whole(key.ClusterNamespace, key.Name)
	if obj == nil && res.Mirrored {
		var sources Objects
		if sources, err = r.Sources(res); err == nil {
			obj, err = sources.whole(key.ClusterNamespace, key.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return obj, nil
}

// MirrorNames returns the names that this target's mirror of a source may have, the preferred one first.
func (r *Reader) MirrorNames(source string) []string {
	return []string{source, naming.Beside(source, r.view.binding.Spec.SyncTarget)}
}

// Mirrors returns this target's mirrors for the key's source name. There are two only
// after a write whose reply was lost.
func (r *Reader) Mirrors(res *Resource, key report.Key) ([]*unstructured.Unstructured, error) {
	inWorkspace, err := r.InWorkspace(res)
	if err != nil {
		return nil, err
	}
	if key == r.routed {
		inWorkspace = inWorkspace.Routed()
	}
	var mirrors []*unstructured.Unstructured
	for _, name := range r.MirrorNames(key.Name) {
		if obj := inWorkspace.Get(key.Namespace, name); marks.MirrorTarget(obj) == r.view.binding.Spec.SyncTarget && render.SourceName(obj) == key.Name {
			if err := inWorkspace.requireWhole(obj, budget.Growth); err != nil {
				return nil, err
			}
			mirrors = append(mirrors, obj)
		}
	}
	return mirrors, nil
}

// MirrorOf returns the mirror that shows a source, which has key, or nil.
func (r *Reader) MirrorOf(res *Resource, key report.Key, source *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mirrors, err := r.Mirrors(res, key)
	if len(mirrors) == 0 || !Shows(mirrors[0], source) {
		return nil, err
	}
	return mirrors[0], nil
}

// Shows reports whether a mirror is of this very source. Either may be nil.
func Shows(mirror, source *unstructured.Unstructured) bool {
	return source != nil && marks.Annotation(mirror, marks.SourceUID) == string(source.GetUID())
}
