// Package target reads what a workspace knows of one of its targets, and tells its workloads when it is lost.
package target

import (
	"context"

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
