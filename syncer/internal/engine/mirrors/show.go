package mirrors

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/edits"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// show carries the tenant's edits to the source, and makes or updates the mirror, or else its status.
func (m *object) show(ctx context.Context) error {
	deleted := m.deletedMirror()
	m.resource.Deletions.Forget(m.source.GetUID())
	if m.mirror != nil {
		m.noteMirror(m.mirror)
	}
	// Before the annotation that says so, from which on a grace period of zero is taken for the tenant's.
	if changed, err := m.showTerminating(ctx); err != nil || changed {
		return err
	}
	if m.mirror == nil && deleted == nil && m.defers() {
		return nil
	}
	name, err := m.name()
	if name == "" {
		return err
	}
	in := render.MirrorInput{
		Resource: m.resource.Name, Source: m.source, Current: m.mirror, Namespace: m.key.Namespace, Name: name, Imported: m.resource.Imported,
		OriginalUIDs: map[types.UID]types.UID{},
		HasAccount:   func(name string) bool { return m.pass.AccountFor(m.resource, m.key.Namespace, name) != nil },
	}
	settled, err := m.translateOwners(ctx, &in)
	switch revision := m.resource.Kind.Revision; {
	case err != nil:
		return err
	case m.mirror == nil && revision != nil && revision.Annotation == "" && in.Template == nil:
		return nil // it would show wsync's settings, for `kubectl rollout undo` to write into the original
	case !settled && m.mirror == nil && !kube.Terminating(m.source):
		return nil
	case settled && m.mirror == nil && m.resource.Imported && marks.Annotation(deleted, marks.Terminating) != "":
		m.pass.Warn(ctx, deleted, events.NotCarried, "it is terminating already, and is shown until it is gone; only a deletion through the gateway can shorten its grace period")
	case !settled && m.mirror != nil:
		// While an owner comes or goes, the garbage collector may be editing the mirror's references.
		in.Owners = m.mirror.GetOwnerReferences()
	}
	if settled || m.mirror == nil || m.resource.Kind.Revision == nil && (kube.Terminating(m.source) || m.hasEdits(in)) {
		switch outdated, err := m.write(ctx, in); {
		case errors.Is(err, errBound):
			return nil
		case err != nil || outdated:
			return err
		}
	}
	if changed, err := m.pass.CarryGates(ctx, m.resource, m.mirror, m.source); err != nil || changed {
		return err
	}
	return m.showStatus(ctx)
}

func (m *object) defers() bool {
	return m.pass.Rollouts.UnderWay() && health.MirrorCanWait(m.resource.Kind, m.mirror, m.source) && m.pass.Defer(m.pass.Rollouts)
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

// write makes or updates the mirror, and reports whether m.mirror is outdated by that. A new mirror
// takes its place instead, so that its status need not wait for the watch.
func (m *object) write(ctx context.Context, in render.MirrorInput) (outdated bool, err error) {
	desired, err := m.desired(ctx, in)
	if err == nil {
		err = m.translateTargets(desired)
	}
	if err != nil {
		return false, err
	}
	fields.Set(desired.Object, edits.Shown(m.resource.Kind, desired.Object), "metadata", "annotations", marks.Shown)
	stale := update.Mirror(desired, m.mirror) || m.memo.shown != ""
	if part := m.undoneEdit(desired); part != "" {
		stale = true
		if err := m.tellNotCarried(ctx, m.mirror, "an edit of its "+part+" does not reach the cluster, and is undone; edit what it was made from"); err != nil {
			return false, err
		}
	}
	if !stale {
		m.memo.generation = m.mirror.GetGeneration()
		return false, nil
	}
	m.memo.generation = 0 // the write may land without a reply
	var stored *unstructured.Unstructured
	if m.mirror == nil {
		stored, err = m.create(ctx, desired)
	} else {
		stored, err = m.rewrite(ctx, desired)
	}
	if err != nil {
		return false, m.pass.WorkspaceErr(err)
	}
	m.memo.shown, m.memo.generation = "", stored.GetGeneration()
	if kube.VersionOf(stored) == kube.VersionOf(m.mirror) {
		return false, nil
	}
	m.pass.WroteInWorkspace(reconcile.WriteMirror, m.mirror)
	m.noteMirror(stored)
	if m.mirror != nil || kube.Terminating(m.source) { // a deletion is shown before a status
		return true, nil
	}
	m.mirror = stored
	return false, nil
}

// desired returns the mirror as it should be, once the source has the tenant's edits and the mirror its node.
func (m *object) desired(ctx context.Context, in render.MirrorInput) (*unstructured.Unstructured, error) {
	desired, err := m.pass.Renderer.Mirror(in)
	if err != nil || m.mirror == nil {
		return desired, err
	}
	if changed, err := m.carryEdits(ctx, desired); err != nil {
		return nil, err
	} else if in.Source = m.source; changed {
		if desired, err = m.pass.Renderer.Mirror(in); err != nil {
			return nil, err
		}
	}
	return desired, m.bind(ctx, desired)
}

// create is no apply, which would refuse the fields that an older workspace does not know.
func (m *object) create(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := m.pass.Workspace.WithoutManagedFields().Create(ctx, kube.Ref{Resource: m.resource.Workspace.Resource, Namespace: m.key.Namespace}, desired)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w (if the agent lacks the right, `wsync bind` grants it)", err)
	}
	return stored, err
}

// rewrite updates the mirror, or only its metadata if the workspace refuses the rest.
func (m *object) rewrite(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	changes := update.BodyChanges(desired, m.mirror)
	stored, err := m.replace(ctx, desired, changes)
	if apierrors.IsForbidden(err) {
		stored, err = m.replace(ctx, desired, changes) // admission will say so again
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		update.MarkRefused(desired)
		// The body stays as it is, and must not pass for an edit.
		kept := fields.Map{"metadata": desired.Object["metadata"], "spec": m.mirror.Object["spec"]}
		fields.Set(desired.Object, edits.Shown(m.resource.Kind, kept), "metadata", "annotations", marks.Shown)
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
	return m.pass.Workspace.WithoutManagedFields().ReplaceEach(ctx, m.resource.Workspace.Resource, m.mirror, values)
}

func (m *object) showStatus(ctx context.Context) error {
	res := m.resource
	status := upstatus.Next(upstatus.Input{
		Kind: res.Kind, Original: m.mirror, Copy: m.source, SpecCurrent: true,
		ClusterHasStatus: res.Cluster.HasStatus, WorkspaceHasStatus: res.Workspace.HasStatus,
	})
	if status == nil || m.memo.futileStatus == reconcile.StatusDigest(status, m.mirror) || m.defers() {
		return nil
	}
	if !res.Workspace.HasStatus {
		m.memo.generation = 0 // this write raises it
	}
	stored, err := m.pass.ReplaceStatus(ctx, res, m.mirror, status)
	if err != nil {
		return m.pass.WorkspaceErr(err)
	}
	if kube.VersionOf(stored) == kube.VersionOf(m.mirror) {
		m.memo.futileStatus = reconcile.StatusDigest(status, m.mirror)
		return nil
	}
	m.memo.futileStatus = ""
	m.pass.WroteInWorkspace(reconcile.MirrorStatus, m.mirror)
	return nil
}
