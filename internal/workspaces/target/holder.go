// Package target reads what a workspace knows of one of its targets, and tells its workloads when it is lost.
package target

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Holder returns the cluster and binding that serve a target, as naming.Holder writes them, or "".
func Holder(ctx context.Context, workspace *kube.Client, name string) (string, error) {
	lease, err := workspace.Find(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace, Name: name})
	if err != nil || lease == nil {
		return "", workspace.Explain("workspace", err)
	}
	return fields.String(lease.Object, "spec", "holderIdentity"), nil
}

// HeldBy returns the target that a holder has last served, or "".
func HeldBy(ctx context.Context, workspace *kube.Client, holder string) (string, error) {
	held, err := workspace.Select(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace}, metav1.ListOptions{},
		func(lease *unstructured.Unstructured) bool {
			return fields.String(lease.Object, "spec", "holderIdentity") == holder
		})
	if len(held) != 1 {
		return "", workspace.Explain("workspace", err)
	}
	return held[0].GetName(), nil
}
