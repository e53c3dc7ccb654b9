package podaccess

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
)

// maxOwners bounds the walk up from a pod.
const maxOwners = 8

// refusal is the agent's own answer to a call.
type refusal struct {
	code    int
	message string
}

func (r refusal) Error() string { return r.message }

// admit returns nil if the call may go to the pod. It goes by live reads of the cluster alone.
func (h *handler) admit(ctx context.Context, call tunnel.Call, namespace string) error {
	// One answer for a pod that is missing and one that is another's, so that names cannot be probed.
	notHere := refusal{tunnel.NotHere, fmt.Sprintf("the cluster runs no pod %s/%s that is this workspace's copy, or is controlled by one", call.Namespace, call.Pod)}
	binding := h.Renderer.Binding
	mapped, err := h.Cluster.Client.Metadata.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: namespace})
	if err != nil {
		return err
	}
	if marks.Label(mapped, marks.Binding) != binding.Name || marks.Annotation(mapped, marks.Namespace) != call.Namespace ||
		marks.Annotation(mapped, marks.LogicalCluster) != h.mapper.LogicalCluster {
		return notHere
	}
	pod, err := h.Cluster.Client.Find(ctx, kube.Ref{Resource: kube.Pods, Namespace: namespace, Name: call.Pod})
	if err != nil {
		return err
	}
	if pod == nil {
		return notHere
	}
	own := marks.IsCopy(pod, kinds.Pods, binding.Name) && marks.Annotation(pod, marks.OriginalUID) == string(call.UID)
	if !own && pod.GetUID() == call.UID {
		if own, err = h.madeForCopy(ctx, pod); err != nil {
			return err
		}
	}
	if !own {
		return notHere
	}
	if call.Subresource == tunnel.Log || binding.Spec.Gateway.AllowClusterIdentity {
		return nil
	}
	if volume := clusterCredentials(pod, h.Renderer.Identity.ClusterAudiences); volume != "" {
		return refusal{http.StatusForbidden, fmt.Sprintf(
			"pod %s/%s has the cluster's credentials in its volume %q, so the binding does not allow %s (gateway.allowClusterIdentity)",
			call.Namespace, call.Pod, volume, call.Subresource)}
	}
	return nil
}

// madeForCopy reports whether a pod's controllers lead up to one of the binding's copies.
func (h *handler) madeForCopy(ctx context.Context, pod *unstructured.Unstructured) (bool, error) {
	binding, child := h.Renderer.Binding.Name, pod
	for range maxOwners {
		ref := metav1.GetControllerOf(child)
		if ref == nil {
			break
		}
		api, served, err := h.Cluster.Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		if err != nil || !served {
			return false, err
		}
		at := kube.Ref{Resource: api.Resource, Name: ref.Name}
		if api.Namespaced {
			at.Namespace = pod.GetNamespace()
		}
		owner, err := h.Cluster.Client.Metadata.Find(ctx, at)
		if err != nil || owner == nil || owner.GetUID() != ref.UID {
			return false, err
		}
		if resource := api.Resource.GroupResource(); marks.IsCopy(owner, resource, binding) {
			// Kubernetes' controllers adopt any pod that a tenant's selector matches. Only
			// one from the copy's template has the labels that trace it to such a kind.
			return !kinds.BuiltIn(resource) || marks.Label(pod, marks.Workspace) == binding && marks.Label(pod, marks.OwnerKind) == ref.Kind, nil
		}
		child = owner
	}
	return false, nil
}

// clusterCredentials names a volume with credentials that the cluster issues, if a pod
// has one. Tokens for the given audiences are the tenant's to have.
func clusterCredentials(pod *unstructured.Unstructured, audiences []string) string {
	for _, volume := range fields.Objects(pod.Object, "spec", "volumes") {
		for _, source := range fields.All(volume, "projected", "sources") {
			token := fields.Object(source, "serviceAccountToken")
			if token != nil && !slices.Contains(audiences, fields.String(token, "audience")) || source["podCertificate"] != nil {
				return fields.String(volume, "name")
			}
		}
	}
	return ""
}
