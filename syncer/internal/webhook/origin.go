package webhook

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// maxOwners bounds the walk up from a Pod.
const maxOwners = 4

var controllerRevisions = appsv1.SchemeGroupVersion.WithResource("controllerrevisions")

// origin is what a Pod's owners say of it.
type origin struct {
	maker transformations.Maker
	// present is the pod spec in the template of the owner that is a copy, or nil if there is none or somebody has taken it over.
	present fields.Map
	// revision is the pod spec from which the Pod was made.
	revision fields.Map
	// selector is what it meets of its own controller's, if that is a built-in workload.
	selector labels.Requirements
}

// checkSelected refuses a Pod that has lost a label by which its controller selects it, such as
// a trace label that an operator has passed on. The controller would make another, without end.
func (o origin) checkSelected(pod *unstructured.Unstructured) error {
	for _, requirement := range o.selector {
		if !requirement.Matches(labels.Set(pod.GetLabels())) {
			return fmt.Errorf("its controller selects it by the label %q, which the binding's plugins change; select by another label", requirement.Key())
		}
	}
	return nil
}

// origin walks up a Pod's controllers to the first that is a copy or no built-in workload, or else to the last.
func (w *Webhook) origin(ctx context.Context, binding string, pod *unstructured.Unstructured) (found origin, err error) {
	child := pod
	for range maxOwners {
		ref := metav1.GetControllerOf(child)
		if ref == nil {
			break
		}
		found.maker = transformations.Maker{Kind: kindOf(ref), Name: ref.Name}
		owner, workload, err := w.findOwner(ctx, pod.GetNamespace(), ref)
		if owner == nil {
			return found, err
		}
		if child == pod {
			found.selector = slices.DeleteFunc(kinds.Requirements(fields.Object(owner.Object, "spec", "selector")), func(requirement labels.Requirement) bool {
				return !requirement.Matches(labels.Set(pod.GetLabels()))
			})
			if found.revision, err = w.revision(ctx, pod, workload, owner); err != nil {
				return found, err
			}
		}
		if marks.IsCopy(owner, workload.Resource.GroupResource(), binding) {
			// The maker stays the copy: another's identity is not for a pod spec that a tenant may have written.
			taken, err := w.isTakenOver(ctx, binding, owner)
			if !taken {
				found.present = podSpec(workload, owner)
			}
			return found, err
		}
		child = owner
	}
	return found, nil
}

// isTakenOver reports whether a copy has a controller that is no copy.
func (w *Webhook) isTakenOver(ctx context.Context, binding string, obj *unstructured.Unstructured) (bool, error) {
	ref := metav1.GetControllerOf(obj)
	if ref == nil {
		return false, nil
	}
	owner, workload, err := w.findOwner(ctx, obj.GetNamespace(), ref)
	return owner == nil || !marks.IsCopy(owner, workload.Resource.GroupResource(), binding), err
}

func kindOf(ref *metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

func podSpec(workload *kinds.Workload, obj *unstructured.Unstructured) fields.Map {
	return fields.Object(fields.Object(obj.Object, workload.Template...), "spec")
}

// findOwner returns nil unless ref names a built-in workload that exists and may be read.
func (w *Webhook) findOwner(ctx context.Context, namespace string, ref *metav1.OwnerReference) (*unstructured.Unstructured, *kinds.Workload, error) {
	workload := kinds.WorkloadOf(kindOf(ref))
	if workload == nil {
		return nil, nil, nil
	}
	owner, err := w.Cluster.Client.Find(ctx, kube.Ref{Resource: workload.Resource, Namespace: namespace, Name: ref.Name})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, nil, fmt.Errorf("reading the owner: %w", err)
	}
	if owner == nil || owner.GetUID() != ref.UID {
		return nil, nil, nil
	}
	return owner, workload, nil
}

// revision returns the pod spec from which owner has made a Pod. That is its own, unless the
// Pod names one of its ControllerRevisions, as a StatefulSet's does.
func (w *Webhook) revision(ctx context.Context, pod *unstructured.Unstructured, workload *kinds.Workload, owner *unstructured.Unstructured) (fields.Map, error) {
	name := marks.Label(pod, appsv1.ControllerRevisionHashLabelKey)
	if name == "" {
		return podSpec(workload, owner), nil
	}
	stored, err := w.Cluster.Client.Find(ctx, kube.Ref{Resource: controllerRevisions, Namespace: pod.GetNamespace(), Name: name})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading the pod's revision: %w", err)
	}
	if stored == nil || !metav1.IsControlledBy(stored, owner) {
		return podSpec(workload, owner), nil
	}
	return podSpec(workload, &unstructured.Unstructured{Object: fields.Object(stored.Object, "data")}), nil
}
