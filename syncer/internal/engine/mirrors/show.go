package mirrors

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// show makes or updates the mirror, or else its status.
func (m *object) show(ctx context.Context) error {
	m.resource.Deletions.Forget(m.source.GetUID())
	if m.mirror != nil {
		m.noteMirror(m.mirror)
	}
	name, err := m.name()
	if name == "" {
		return err
	}
	in := render.MirrorInput{
		Resource: m.resource.Name, Source: m.source, Namespace: m.key.Namespace, Name: name, OriginalUIDs: map[types.UID]types.UID{},
		HasAccount: func(name string) bool { return m.pass.AccountFor(m.resource, m.key.Namespace, name) != nil },
	}
	settled, err := m.translateOwners(ctx, &in)
	if err != nil || !settled && m.mirror == nil {
		return err
	}
	// While an owner comes or goes, the garbage collector may be editing the mirror.
	if settled {
		if changed, err := m.write(ctx, in); err != nil || changed {
			return m.pass.WorkspaceErr(err)
		}
	}
	return m.showStatus(ctx)
}

// noteMirror has the source's Events repeated on a mirror that was made again.
func (m *object) noteMirror(mirror *unstructured.Unstructured) {
	if config := m.reconciler.config; config.Sources.noteMirror(m.source, mirror) {
		config.Events.queueAbout(m.pass.Fresh(), m.source)
	}
}

// name returns the mirror's name, or "" while an original has it.
func (m *object) name() (string, error) {
	if m.mirror != nil {
		return m.mirror.GetName(), nil
	}
	inWorkspace, err := m.pass.InWorkspace(m.resource)
	if err != nil {
		return "", err
	}
	for _, name := range m.pass.MirrorNames(m.key.Name) {
		switch taken := inWorkspace.Get(m.key.Namespace, name); {
		case taken == nil:
			return name, nil
		case !marks.IsMirror(taken):
			return "", nil
		}
	}
	return "", nil
}

// write makes or updates the mirror, and reports whether that changed anything.
func (m *object) write(ctx context.Context, in render.MirrorInput) (changed bool, err error) {
	desired, err := m.pass.Renderer.Mirror(in)
	if err != nil || !update.Mirror(desired, m.mirror) {
		return false, err
	}
	var stored *unstructured.Unstructured
	if m.mirror == nil {
		stored, err = m.create(ctx, desired)
	} else {
		stored, err = m.rewrite(ctx, desired)
	}
	if err != nil || kube.VersionOf(stored) == kube.VersionOf(m.mirror) {
		return false, err
	}
	m.pass.WroteInWorkspace(reconcile.WriteMirror, m.mirror)
	m.noteMirror(stored)
	return true, nil
}

// create is no apply, which would refuse the fields that an older workspace does not know.
func (m *object) create(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := m.pass.Workspace.Create(ctx, kube.Ref{Resource: m.resource.Workspace.Resource, Namespace: m.key.Namespace}, desired)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w (if the agent lacks the right, `wsync bind` grants it)", err)
	}
	return stored, err
}

// rewrite updates the mirror, or only its metadata if the workspace refuses the rest.
func (m *object) rewrite(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	changes := update.MirrorChanges(desired, m.mirror)
	stored, err := m.replace(ctx, desired, changes)
	if apierrors.IsForbidden(err) {
		stored, err = m.replace(ctx, desired, changes) // admission will say so again
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		update.MarkRefused(desired)
		return m.replace(ctx, desired, fields.Map{})
	}
	return stored, err
}

func (m *object) replace(ctx context.Context, desired *unstructured.Unstructured, body fields.Map) (*unstructured.Unstructured, error) {
	values := fields.Map{}
	for key, value := range body {
		values["/"+key] = value
	}
	for _, key := range []string{"labels", "annotations", "ownerReferences"} {
		values["/metadata/"+key] = fields.Get(desired.Object, "metadata", key)
	}
	return m.pass.Workspace.ReplaceEach(ctx, m.resource.Workspace.Resource, m.mirror, values)
}

func (m *object) showStatus(ctx context.Context) error {
	res, futile := m.resource, &m.reconciler.futileStatus
	status := upstatus.Next(upstatus.Input{
		Kind: res.Kind, Original: m.mirror, Copy: m.source, SpecCurrent: true,
		ClusterHasStatus: res.Cluster.HasStatus, WorkspaceHasStatus: res.Workspace.HasStatus,
	})
	if status == nil || futile.Get(m.key) == reconcile.StatusDigest(status, m.mirror) {
		return nil
	}
	stored, err := m.pass.ReplaceStatus(ctx, res, m.mirror, status)
	if err != nil {
		return m.pass.WorkspaceErr(err)
	}
	if kube.VersionOf(stored) == kube.VersionOf(m.mirror) {
		futile.Set(m.key, reconcile.StatusDigest(status, m.mirror))
		return nil
	}
	futile.Set(m.key, "")
	m.pass.WroteInWorkspace(reconcile.MirrorStatus, m.mirror)
	return nil
}
