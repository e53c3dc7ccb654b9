package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/cmd/internal/admin"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// pickBinding returns the named binding, or the only one that fits.
func pickBinding(ctx context.Context, r Request) (*v1alpha1.WorkspaceBinding, error) {
	var options metav1.ListOptions
	if r.Binding != "" {
		options.FieldSelector = kube.NameSelector(r.Binding)
	}
	list, err := r.Cluster.List(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings}, options)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return nil, r.Cluster.Explain("cluster", err)
	case err == nil && len(list.Items) == 0 && r.Binding != "":
		return nil, fmt.Errorf("there is no binding named %q at %s", r.Binding, r.Cluster.Host)
	case err != nil || len(list.Items) == 0:
		return nil, fmt.Errorf("the server at %s has no bindings; --kubeconfig must name the cluster", r.Cluster.Host)
	}
	candidates := list.Items
	narrow := func(fits func(unstructured.Unstructured) bool) {
		if left := slices.DeleteFunc(slices.Clone(candidates), func(b unstructured.Unstructured) bool { return !fits(b) }); len(left) > 0 {
			candidates = left
		}
	}
	if r.Workspace != nil {
		narrow(func(b unstructured.Unstructured) bool {
			return fields.String(b.Object, "status", "workspace") == r.Workspace.Host
		})
	}
	if len(candidates) > 1 {
		mapped, err := admin.MappedNamespaces(ctx, r.Cluster, "")
		if err != nil {
			return nil, err
		}
		narrow(func(b unstructured.Unstructured) bool {
			return slices.Contains(slices.Collect(maps.Values(mapped[b.GetName()])), r.Namespace)
		})
	}
	if len(candidates) == 1 {
		return kube.As[v1alpha1.WorkspaceBinding](&candidates[0])
	}
	var names []string
	for _, b := range candidates {
		names = append(names, b.GetName())
	}
	return nil, fmt.Errorf("namespace %q is not mapped by exactly one binding; pick one with --binding: %s", r.Namespace, strings.Join(names, ", "))
}

// connect reaches the workspace, with the agent's credentials unless it was given.
func (q *inquiry) connect(ctx context.Context) (_ *apis.Survey, err error) {
	if q.Workspace == nil {
		if q.Workspace, err = admin.AgentClient(ctx, q.Cluster, q.binding); err != nil {
			return nil, fmt.Errorf("%w (--from-kubeconfig gives other credentials)", err)
		}
	}
	survey, err := apis.Look(ctx, q.Workspace)
	return survey, q.Workspace.Explain("workspace", err)
}
