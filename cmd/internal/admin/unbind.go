package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/clusters/inventory"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Unbinding is the removal of one binding. Of an original, it changes only the status.
type Unbinding struct {
	Binding *v1alpha1.WorkspaceBinding
	Made    Made
	cluster *kube.Client
	// keepsWorkloads is set once Detach has been chosen, and detached if that has left any running.
	keepsWorkloads, detached bool
	nothingInCluster         bool
	// asAgent and asUser are from FindWorkspace.
	asAgent, asUser sight
}

// PlanUnbind finds what a binding made. The binding itself may be gone already.
func PlanUnbind(ctx context.Context, cluster *kube.Client, name string) (*Unbinding, error) {
	binding, err := loadBinding(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	u := &Unbinding{Binding: binding, cluster: cluster}
	if u.Made, err = findMade(ctx, cluster, binding); err != nil {
		return nil, err
	}
	own, err := u.ownObjects(ctx)
	u.nothingInCluster = binding.UID == "" && len(own)+len(u.Made.Namespaces)+len(u.Made.Copies)+len(u.Made.Nameservers) == 0
	return u, err
}

// ownObjects finds the binding's record, credentials and grant. What bind did
// not make is not among them.
func (u *Unbinding) ownObjects(ctx context.Context) ([]Object, error) {
	secret := u.Binding.Spec.KubeconfigSecretRef
	var own []Object
	for _, ref := range []kube.Ref{
		record.Ref(u.Binding),
		{Resource: kube.Secrets, Namespace: secret.Namespace, Name: naming.RenewedToken(u.Binding.Name)},
		{Resource: kube.Secrets, Namespace: secret.Namespace, Name: secret.Name},
		{Resource: chart.ClusterRoleBindings, Name: bindplan.GrantName(u.Binding.Name)},
		{Resource: chart.ClusterRoles, Name: bindplan.GrantName(u.Binding.Name)},
	} {
		obj, err := u.cluster.Metadata.Find(ctx, ref)
		if ref.Namespace == "" && u.cluster.LacksRight(ctx, err, "list", ref) {
			continue // as for bind, rights to roles are optional
		}
		if err != nil {
			return nil, u.cluster.Explain("cluster", err)
		}
		if marks.Label(obj, marks.Binding) == u.Binding.Name {
			own = append(own, Object{ref.Resource, obj})
		}
	}
	return own, nil
}

// Remove deletes what the binding made. It returns a line for each namespace that
// stays because it has somebody else's objects.
func (u *Unbinding) Remove(ctx context.Context) (kept []string, err error) {
	if err := u.sweep(ctx, func(obj Object) bool {
		return marks.HasFinalizer(obj.Unstructured) || obj.GetDeletionTimestamp() == nil
	}, u.delete); err != nil {
		return nil, err
	}
	if err := each(ctx, u.Made.Credentials, u.delete); err != nil {
		return nil, err
	}
	settling := crdSettling
	for _, namespace := range u.Made.Namespaces {
		if namespace.GetDeletionTimestamp() != nil {
			continue
		}
		var contents inventory.Contents
		err := retry.OnError(settling, apierrors.IsNotFound, func() (err error) {
			contents, err = inventory.Take(ctx, u.cluster, u.Binding.Name, namespace.GetName())
			return err
		})
		if apierrors.IsNotFound(err) {
			settling.Steps = 1 // it lasts, so the other namespaces do not wait for it again
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			kept = append(kept, fmt.Sprintf("namespace %s stays, as not all of it can be read: %v", namespace.GetName(), err))
		case len(contents.Foreign) > 0:
			kept = append(kept, fmt.Sprintf("namespace %s stays, as it has objects of others: %s", namespace.GetName(), strings.Join(contents.Foreign, ", ")))
		default:
			if err := each(ctx, []Object{namespace}, u.delete); err != nil {
				return nil, err
			}
		}
	}
	if len(kept) > 0 {
		return kept, nil // pods there may still ask the name server
	}
	return nil, each(ctx, u.Made.Nameservers, u.delete)
}

// Detach leaves the workloads running, with their name server and without our
// finalizers. The record stays with them, so that binding again lifts no hold.
func (u *Unbinding) Detach(ctx context.Context) error {
	u.keepsWorkloads, u.detached = true, len(u.Made.Namespaces)+len(u.Made.Copies) > 0
	return u.sweep(ctx, func(obj Object) bool { return marks.HasFinalizer(obj.Unstructured) }, u.removeFinalizer)
}

// sweep takes the binding out of service, and treats its pending copies.
func (u *Unbinding) sweep(ctx context.Context, pending func(Object) bool, treat func(context.Context, Object) error) error {
	if u.Binding.UID != "" {
		if err := u.cluster.Annotate(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings, Name: u.Binding.Name}, marks.Unbinding, "true"); err != nil {
			return u.cluster.Explain("cluster", err)
		}
	}
	return settle(ctx, func() (_ []Object, err error) {
		u.Made, err = findMade(ctx, u.cluster, u.Binding)
		return slices.DeleteFunc(slices.Clone(u.Made.Copies), func(obj Object) bool { return !pending(obj) }), err
	}, treat)
}

func (u *Unbinding) removeFinalizer(ctx context.Context, obj Object) error {
	return removeFinalizer(ctx, u.cluster, obj)
}

// delete removes the finalizer first, so that no agent takes this for a deletion
// that should go up to the workspace.
func (u *Unbinding) delete(ctx context.Context, obj Object) error {
	if err := u.removeFinalizer(ctx, obj); err != nil {
		return err
	}
	return patiently(ctx, u.cluster, obj, func(current *unstructured.Unstructured) error {
		return u.cluster.Delete(ctx, obj.Resource, current, metav1.DeleteOptions{})
	})
}

// Finish deletes the binding, last of all, so that a second try finds its way. It
// fails while the binding's status is the only record of copies that may be left.
func (u *Unbinding) Finish(ctx context.Context) error {
	if err := errors.Join(u.Made.Unread...); err != nil {
		return fmt.Errorf("copies with finalizers may be left, so the binding stays, out of service; run the same command again once this is over: %w", err)
	}
	own, err := u.ownObjects(ctx)
	if u.detached {
		own = slices.DeleteFunc(own, func(obj Object) bool { return obj.Resource == kube.Leases })
	}
	if err == nil {
		err = each(ctx, own, u.delete)
	}
	if err != nil || u.Binding.UID == "" {
		return err
	}
	if err := u.cluster.Delete(ctx, v1alpha1.WorkspaceBindings, u.Binding, metav1.DeleteOptions{}); !kube.IsGone(err, u.Binding.Name) {
		return err
	}
	return nil
}
