package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// maxOwners bounds the walk up from a Pod.
const maxOwners = 4

// admit returns the Pod as it is to be created, or nil to leave it as it is. It
// reads the cluster only, so any replica can answer, also during an outage.
func (w *Webhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest, pod *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapped, err := w.Cluster.Client.Get(ctx, kube.Ref{Resource: kube.Namespaces, Name: request.Namespace})
	if err != nil {
		return nil, err
	}
	binding := marks.Label(mapped, marks.Binding)
	if binding == "" {
		return nil, errors.New("the namespace is not one of wsync's")
	}
	pod.SetNamespace(request.Namespace)
	maker, transformed, err := w.origin(ctx, binding, pod)
	if err != nil || transformed {
		return nil, err
	}
	renderer, err := w.Renderer(binding)
	if err != nil {
		return nil, err
	}
	in := render.PodInput{Pod: pod, WorkspaceNamespace: marks.Annotation(mapped, marks.Namespace), Maker: maker}
	if isProbe(request) {
		return nil, answerProbe(renderer, in)
	}
	var lookupErr error
	accountMissing := false
	in.ServiceAccount = func(name string) (account *unstructured.Unstructured) {
		account, lookupErr = w.account(ctx, mapped, name)
		accountMissing = account == nil
		return account
	}
	var namespaceErr error
	in.Namespaces.LogicalCluster = marks.Annotation(mapped, marks.LogicalCluster)
	// An operator may have made the pod from a template whose names are the cluster's already.
	in.Namespaces.IsMapped = func(name string) bool {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return false
		}
		namespace, err := w.Cluster.Client.Metadata.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: name})
		namespaceErr = cmp.Or(namespaceErr, err)
		return marks.Label(namespace, marks.Binding) == binding
	}
	if pod, err = renderer.Pod(in); accountMissing && errors.Is(err, transformations.ErrWaiting) {
		err = fmt.Errorf("%w; the identity plugin's kinds can give a controller's pods the cluster's identity instead", err)
	}
	return pod, cmp.Or(lookupErr, namespaceErr, err)
}

// account stands in for a ServiceAccount of the workspace, or is nil.
func (w *Webhook) account(ctx context.Context, mapped *unstructured.Unstructured, name string) (*unstructured.Unstructured, error) {
	if name == "default" {
		return render.DefaultAccount(mapped), nil
	}
	account, err := w.Cluster.Client.Find(ctx, kube.Ref{Resource: kube.ServiceAccounts, Namespace: mapped.GetName(), Name: name})
	if !marks.IsCopy(account, kinds.ServiceAccounts, marks.Label(mapped, marks.Binding)) {
		return nil, err
	}
	return account, nil
}

// origin walks up a Pod's controllers to the first one of a custom kind, or else
// to the last. transformed is set if Kubernetes' own controllers made the Pod from
// a copy's template. An operator may have added anything to one.
func (w *Webhook) origin(ctx context.Context, binding string, pod *unstructured.Unstructured) (maker transformations.Maker, transformed bool, err error) {
	child := pod
	for range maxOwners {
		ref := metav1.GetControllerOf(child)
		if ref == nil {
			break
		}
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		maker = transformations.Maker{Kind: kind.GroupKind(), Name: ref.Name}
		if !kinds.BuiltIn(schema.GroupResource{Group: kind.Group}) {
			break
		}
		api, served, err := w.Cluster.Resolve(ctx, kind)
		if err != nil {
			return maker, false, err
		}
		template := kinds.For(api.Resource.GroupResource()).Pod
		if !served || template == nil {
			break
		}
		owner, err := w.Cluster.Client.Find(ctx, kube.Ref{Resource: api.Resource, Namespace: pod.GetNamespace(), Name: ref.Name})
		if err != nil && !apierrors.IsForbidden(err) {
			return maker, false, fmt.Errorf("reading the pod's owner: %w", err)
		}
		if owner == nil || owner.GetUID() != ref.UID {
			break
		}
		if marks.IsCopy(owner, api.Resource.GroupResource(), binding) {
			return maker, scheduledAlike(fields.Object(pod.Object, "spec"), fields.Object(template(owner.Object), "spec")), nil
		}
		child = owner
	}
	return maker, false, nil
}

// scheduledAlike reports whether a pod keeps to the scheduling of the copy's
// present template. One from an old revision, as in a paused rollout, may not.
func scheduledAlike(pod, template fields.Map) bool {
	for _, field := range []string{"runtimeClassName", "priorityClassName"} {
		if want := fields.String(template, field); want != "" && fields.String(pod, field) != want {
			return false
		}
	}
	for key, value := range fields.Object(template, "nodeSelector") {
		if fields.Get(pod, "nodeSelector", key) != value {
			return false
		}
	}
	return fields.String(pod, "nodeName") == fields.String(template, "nodeName")
}
