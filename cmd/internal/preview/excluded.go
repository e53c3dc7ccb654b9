package preview

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Excluded says why a binding passes over an object whatever is in it, or returns "".
func Excluded(binding *v1alpha1.WorkspaceBinding, resource schema.GroupResource, namespace, name string) string {
	switch local := kinds.For(resource).Local; {
	case !slices.Contains(render.ResourceNames(binding), resource.String()):
		return fmt.Sprintf("%s is not among the binding's resources", resource)
	case naming.IsSystem(namespace):
		return fmt.Sprintf("%s is a system namespace", namespace)
	case local != nil && local(namespace, name):
		return "each side makes this object for itself"
	}
	return ""
}

// Unselected says why a target does not pick a namespace. It returns "" if it
// does, or if either is nil.
func Unselected(target, namespace *unstructured.Unstructured) string {
	if target == nil || namespace == nil {
		return ""
	}
	typed, err := kube.As[v1alpha1.SyncTarget](target)
	if err != nil {
		return err.Error()
	}
	if typed.Spec.NamespaceSelector == nil {
		return ""
	}
	selector, err := metav1.LabelSelectorAsSelector(typed.Spec.NamespaceSelector)
	if err != nil {
		return fmt.Sprintf("the namespaceSelector of target %q is not valid: %v", target.GetName(), err)
	}
	set := labels.Set{corev1.LabelMetadataName: namespace.GetName()}
	if maps.Copy(set, namespace.GetLabels()); selector.Matches(set) {
		return ""
	}
	return fmt.Sprintf("namespace %s does not match the namespaceSelector of target %q (%s)", namespace.GetName(), target.GetName(), selector)
}
