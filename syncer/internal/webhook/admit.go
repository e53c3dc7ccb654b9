package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// admit returns the Pod as it is to be created, or nil to leave it as it is. It
// reads the cluster only, so any replica can answer, also during an outage.
func (w *Webhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest, mapped, pod *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	binding := marks.Label(mapped, marks.Binding)
	from, err := w.origin(ctx, binding, pod)
	if err != nil {
		return nil, err
	}
	// An operator may pass on any marks to an owner, and add anything to a copy's pod.
	ofCopy := from.present != nil && isTraced(pod) && slices.Contains(controllers(), request.UserInfo.Username)
	spec := fields.Object(pod.Object, "spec")
	if !ofCopy || !scheduledAlike(spec, from.present) {
		if pod, err = w.transform(ctx, request, mapped, pod, from.maker); err != nil || pod == nil {
			return nil, err
		}
		return pod, from.checkSelected(pod)
	}
	if len(from.outdated()) == 0 {
		return nil, nil
	}
	// The plugins may refuse what a patch has added to the template. The present one meets the policy too.
	allowed := from.present
	if transformed, err := w.transform(ctx, request, mapped, pod.DeepCopy(), from.maker); err == nil && transformed != nil {
		allowed = fields.Object(transformed.Object, "spec")
	}
	from.reschedule(spec, allowed)
	return pod, nil
}

// transform runs the binding's plugins on a Pod, which it uses up.
func (w *Webhook) transform(ctx context.Context, request *admissionv1.AdmissionRequest, mapped, pod *unstructured.Unstructured, maker transformations.Maker) (*unstructured.Unstructured, error) {
	binding := marks.Label(mapped, marks.Binding)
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
