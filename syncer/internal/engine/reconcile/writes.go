package reconcile

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file has the writes that several reconcilers make.

// OwnMeta is the metadata of an object that the agent makes in the key's mapped namespace.
func (p *Pass) OwnMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: p.Key.ClusterNamespace, Name: name,
		Labels:      map[string]string{marks.Binding: p.Binding.Name},
		Annotations: map[string]string{marks.Namespace: p.Key.Namespace},
	}
}

// Provide makes or repairs one of the agent's own objects in the cluster.
func (p *Pass) Provide(ctx context.Context, resource schema.GroupVersionResource, desired, current *unstructured.Unstructured) error {
	body := update.Plain(desired, current)
	if body == nil {
		return nil
	}
	stored, err := p.Cluster.ApplyOver(ctx, resource, body, current, marks.FieldManager)
	if apierrors.IsConflict(err) && current == nil {
		// Either the cache lags, or somebody else has the name.
		if occupant, _ := p.Cluster.Metadata.Find(ctx, kube.RefTo(resource, body)); occupant != nil && p.Own(occupant) == nil {
			return NameTaken(kube.RefTo(resource, body))
		}
	}
	if err == nil {
		p.wrote = p.wrote || kube.VersionOf(stored) != kube.VersionOf(current)
		p.CountWrite(report.Key{Resource: resource.GroupResource(), Namespace: marks.Annotation(body, marks.Namespace), Name: body.GetName()}, Provide)
	}
	return p.ClusterErr(err)
}

// NameTaken is the problem of a name that somebody else's object has in the cluster.
func NameTaken(ref kube.Ref) error {
	return Lasting(events.NameTaken, fmt.Sprintf(
		"the cluster already has %s, which this binding did not make or which has lost its wsync.dev marks; the cluster's admin can delete it", ref))
}

// Hold labels the key's object in the cluster, so that the hold outlasts both the agent
// and the circumstances, and returns the hold as the key's problem.
func (p *Pass) Hold(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured, reason decide.Reason, detail string) error {
	if marks.Label(obj, marks.Held) != string(reason) {
		if _, err := p.Cluster.PatchMetadata(ctx, resource, obj, fields.Map{"labels": fields.Map{marks.Held: string(reason)}}); err != nil {
			return p.ClusterErr(err)
		}
		p.Wrote(Hold)
	}
	return &Problem{Problem: report.Problem{
		Reason: string(reason), Held: true,
		Message: fmt.Sprintf("kept in the cluster until `wsync release %s`: %s%s", p.Binding.Name, reason.Explain(), detail),
	}}
}

// ClearHold removes the marks of a hold from an object whose original is there.
func (p *Pass) ClearHold(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured) error {
	_, err := p.Cluster.PatchMetadata(ctx, resource, obj, fields.Map{
		"labels":      fields.Map{marks.Held: nil},
		"annotations": fields.Map{marks.Release: nil},
	})
	if err == nil {
		p.Wrote(ClearHold)
	}
	return p.ClusterErr(err)
}

// ReplaceStatus gives an object in the workspace a status. The result has no managedFields.
func (e *Env) ReplaceStatus(ctx context.Context, res *view.Resource, obj *unstructured.Unstructured, status fields.Map) (*unstructured.Unstructured, error) {
	var subresource []string
	if res.Workspace.HasStatus {
		subresource = []string{"status"}
	}
	return e.Workspace.WithoutManagedFields().ReplaceStatus(ctx, res.Workspace.Resource, obj, status, subresource...)
}

// StatusDigest identifies a write of a status to one version of an object.
func StatusDigest(status fields.Map, obj *unstructured.Unstructured) string {
	return render.Digest(status) + "@" + kube.VersionOf(obj)
}

// MergePatch sets entries, and removes those that are empty.
func MergePatch(entries map[string]string) fields.Map {
	patch := fields.Map{}
	for key, value := range entries {
		patch[key] = value
		if value == "" {
			patch[key] = nil
		}
	}
	return patch
}
