package engine

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// ownMeta is the metadata of an object that the agent makes in a mapped namespace.
func (e *Engine) ownMeta(key report.Key, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: key.ClusterNamespace, Name: name,
		Labels:      map[string]string{marks.Binding: e.binding.Name},
		Annotations: map[string]string{marks.Namespace: key.Namespace},
	}
}

// provide makes or repairs one of the agent's own objects in the cluster.
func (e *Engine) provide(ctx context.Context, resource schema.GroupVersionResource, desired, current *unstructured.Unstructured) error {
	body := update.Plain(desired, current)
	if body == nil {
		return nil
	}
	_, err := e.Cluster.Client.ApplyOver(ctx, resource, body, current, marks.FieldManager)
	if apierrors.IsConflict(err) && current == nil {
		// Either the cache lags, or somebody else has the name.
		if occupant, _ := e.Cluster.Client.Metadata.Find(ctx, kube.RefTo(resource, body)); occupant != nil && e.ours(occupant) == nil {
			return nameTaken(kube.RefTo(resource, body))
		}
	}
	if err == nil {
		e.wrote(report.Key{Resource: resource.GroupResource(), Namespace: marks.Annotation(body, marks.Namespace), Name: body.GetName()}, "provide")
	}
	return e.inCluster(err)
}
