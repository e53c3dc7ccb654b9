package mirrors

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
)

// errBound ends a pass whose mirror has changed: a Binding is answered without the Pod.
var errBound = errors.New("the mirror has been given its node")

// bind gives the mirror of a pod that has been scheduled its node, which in a plain workspace
// nothing but a Binding can. Without the right, it takes the node out of desired.
func (m *object) bind(ctx context.Context, desired *unstructured.Unstructured) error {
	p, node := m.pass, fields.String(desired.Object, "spec", "nodeName")
	byBinding := slices.ContainsFunc(m.resource.Kind.Filled, func(filled kinds.Filled) bool { return filled.Binding })
	if !byBinding || m.resource.Imported || node == "" || fields.String(m.mirror.Object, "spec", "nodeName") != "" {
		return nil
	}
	err := reconcile.ErrNoRight
	if !kube.Terminating(m.mirror) {
		right := reconcile.Right{Purpose: "show pods' nodes", Server: p.Workspace, Verb: "create", Ref: kube.RefTo(kube.Pods, m.mirror), Subresource: "binding"}
		err = p.WithRight(ctx, right, func() error { return p.Workspace.Bind(ctx, m.mirror, node) })
	}
	switch {
	case errors.Is(err, reconcile.ErrNoRight):
		fields.Remove(desired.Object, "spec", "nodeName")
		return nil
	case err != nil:
		return p.WorkspaceErr(err)
	}
	p.WroteInWorkspace(reconcile.Bind, m.mirror)
	return errBound
}
