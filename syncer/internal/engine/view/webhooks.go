package view

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// WatchWebhooks follows a resource of webhook configurations until ctx ends. Of each webhook it keeps the name and the Service.
func (v *View) WatchWebhooks(ctx context.Context, api apis.API, changed func(*Unlisted, informer.Event)) {
	u := &Unlisted{API: api, cache: v.watchWorkspace(informer.Source{
		Ref: kube.Ref{Resource: api.Resource}, Pack: true, DropManagedFields: true,
		Trim: func(obj *unstructured.Unstructured) {
			obj.SetGroupVersionKind(api.Resource.GroupVersion().WithKind(api.Kind))
			obj.SetLabels(nil)
			obj.SetAnnotations(nil)
			for _, webhook := range fields.Objects(obj.Object, "webhooks") {
				name, service := webhook["name"], fields.Get(webhook, "clientConfig", "service")
				clear(webhook)
				webhook["name"], webhook["clientConfig"] = name, fields.Map{"service": service}
			}
		},
	})}
	v.keep(ctx, u.cache, handlers{route: func(change Change) { changed(u, change.Event) }})
}
