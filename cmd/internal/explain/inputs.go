package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/render"
)

// addLookups lets plugins read namespaces and addresses from the servers. It keeps the first failure in readErr.
func (q *inquiry) addLookups(ctx context.Context, in *render.Input, readErr *error) {
	note := func(ref kube.Ref, err error) {
		if err != nil && !apierrors.IsNotFound(err) {
			*readErr = cmp.Or(*readErr, fmt.Errorf("reading %s: %w", ref, err))
		}
	}
	list := func(client *kube.Client, ref kube.Ref) (all []*unstructured.Unstructured) {
		found, err := client.List(ctx, ref, metav1.ListOptions{})
		if note(ref, err); err == nil {
			for i := range found.Items {
				all = append(all, &found.Items[i])
			}
		}
		return all
	}
	if q.copy != nil {
		var err error
		in.Applied, err = q.Cluster.Find(ctx, q.report.Copy)
		note(q.report.Copy, err)
	}
	in.Namespaces.LogicalCluster = cmp.Or(q.record.LogicalCluster, q.binding.Status.LogicalCluster)
	names := sync.OnceValue(func() (names []string) {
		for _, namespace := range list(q.Workspace.Metadata, kube.Ref{Resource: kube.Namespaces}) {
			names = append(names, namespace.GetName())
		}
		return names
	})
	in.Namespaces.List = func() []string { return slices.Clone(names()) }
	in.Namespaces.Exists = func(name string) bool { return slices.Contains(names(), name) }
	in.Network.Holders = func() (holders []*unstructured.Unstructured, _ error) {
		for _, resource := range kube.AddressHolders {
			holders = append(holders, list(q.Cluster, kube.Ref{Resource: resource})...)
		}
		return holders, nil
	}
	in.Network.Pods = func() ([]*unstructured.Unstructured, error) {
		return list(q.Cluster, kube.Ref{Resource: kube.Pods, Namespace: in.ClusterNamespace}), nil
	}
}
