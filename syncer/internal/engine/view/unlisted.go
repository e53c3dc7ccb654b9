package view

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// Unlisted has the workspace's objects of a resource that the binding does not list.
type Unlisted struct {
	apis.API
	cache *cache
}

// WatchUnlisted follows a resource until ctx ends. It keeps only what identifies an object, and what marks a mirror.
func (v *View) WatchUnlisted(ctx context.Context, api apis.API, changed func(*Unlisted, informer.Event)) {
	u := &Unlisted{API: api, cache: v.watchWorkspace(informer.Source{
		Ref: kube.Ref{Resource: api.Resource}, MetadataOnly: true, Pack: true, DropManagedFields: true,
		Trim: func(obj *unstructured.Unstructured) {
			obj.SetGroupVersionKind(api.Resource.GroupVersion().WithKind(api.Kind))
			obj.SetLabels(nil)
			obj.SetAnnotations(map[string]string{marks.Mirror: marks.Annotation(obj, marks.Mirror)})
		},
	})}
	v.keep(ctx, u.cache, handlers{route: func(change Change) { changed(u, change.Event) }})
}

// Unlisted returns the metadata of a resource's objects.
func (r *Reader) Unlisted(u *Unlisted) (Objects, error) { return r.optional(u.cache) }
