package guards

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
)

// The functions in this file send a write that a guard must refuse, as a dry run. They
// return nil if the guard did. A guard is known by its message, as a provider's copy may
// have another name.

var (
	errAccepted = errors.New("the workspace accepts the write")
	errNoRight  = errors.New("the agent lacks a right")
	// errNotNeeded is no failure, and no proof either: `wsync bind` may grant more.
	errNotNeeded = errors.New("the agent can write only the status")
	errNoObject  = errors.New("the workspace has no object of the kind yet")
)

func (p *Prover) dryRun(ctx context.Context, ref kube.Ref, kind types.PatchType, patch fields.Map, refusal string) error {
	_, err := p.Workspace.Patch(ctx, ref, kind, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: marks.FieldManager})
	switch {
	case err == nil:
		return errAccepted
	case strings.Contains(err.Error(), refusal):
		return nil
	case p.Workspace.LacksRight(ctx, err, "patch", ref):
		return errNoRight
	}
	return err
}

// tryCreate uses server-side apply, since the right to that can be limited to a name.
func (p *Prover) tryCreate(ctx context.Context, api apis.API, namespace, refusal string) (kube.Ref, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(api.Resource.GroupVersion().WithKind(api.Kind))
	obj.SetNamespace(namespace)
	obj.SetName(listguard.ProbeName(p.Target))
	ref := kube.RefTo(api.Resource, obj)
	return ref, p.dryRun(ctx, ref, types.ApplyPatchType, obj.Object, refusal)
}

// tryListGuard needs no stored object: the policy refuses the probe's creation in a dry run.
func (p *Prover) tryListGuard(ctx context.Context, api apis.API) error {
	ref, err := p.tryCreate(ctx, api, naming.SystemNamespace, listguard.InForce)
	if p.Workspace.LacksRight(ctx, err, "create", ref) {
		return errNoRight
	}
	return err
}

// tryFenceOnNamespace labels the one namespace that every workspace has.
func (p *Prover) tryFenceOnNamespace(ctx context.Context) error {
	patch := fields.Map{"metadata": fields.Map{"labels": fields.Map{marks.Prefix + "probe": "true"}}}
	return p.dryRun(ctx, kube.Ref{Resource: kube.Namespaces, Name: metav1.NamespaceDefault}, types.MergePatchType, patch, fenceRefusal)
}

// tryFence makes an original. Where the agent's rights or the schema do not get that as
// far as admission, it marks an existing object as a mirror instead.
func (p *Prover) tryFence(ctx context.Context, api apis.API) error {
	_, err := p.tryCreate(ctx, api, metav1.NamespaceDefault, fenceRefusal)
	if errors.Is(err, errNoRight) {
		return errNotNeeded
	}
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
		return err
	}
	list, err := p.Workspace.Metadata.List(ctx, kube.Ref{Resource: api.Resource}, metav1.ListOptions{
		Limit: 1, FieldSelector: "metadata.namespace!=" + naming.SystemNamespace,
	})
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		return errNoObject
	}
	patch := fields.Map{"metadata": fields.Map{"annotations": fields.Map{marks.Mirror: listguard.ProbeName(p.Target)}}}
	return p.dryRun(ctx, kube.RefTo(api.Resource, &list.Items[0]), types.MergePatchType, patch, fenceRefusal)
}
