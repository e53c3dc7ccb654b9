package copies

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/fill"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/owners"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file carries the few owner references that have a meaning on the other side.

// addOwner gives a copy its original's controller, if that is of the kind that the row names. So a
// Job that was made from a CronJob by hand counts against that one's history limit.
func addOwner(in planInput, desired *unstructured.Unstructured) error {
	if in.Resource.Kind.Owner.Empty() {
		return nil
	}
	ref := metav1.GetControllerOfNoCopy(in.Original)
	if ref == nil {
		return nil
	}
	res, err := in.reader.Resource(in.Resource.Kind.Owner)
	if res == nil || res.GroupKind() != owners.GroupKind(*ref) || res.Err() != nil {
		return err
	}
	owner, err := in.reader.Pair(res, in.reader.KeyOf(res.Name, in.Key.Namespace, ref.Name))
	if err == nil && owner.Paired() && owner.Original.GetUID() == ref.UID && !kube.Terminating(owner.Copy) && !kube.Terminating(owner.Original) {
		desired.SetOwnerReferences([]metav1.OwnerReference{controlledBy(owner.Copy)})
	}
	return err
}

// controlledBy never blocks the owner's deletion.
func controlledBy(owner *unstructured.Unstructured) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}
}

// adoptedBy is the entry of fill.Record that has the UID of the owner that the agent has added.
const adoptedBy = "metadata.ownerReferences"

// showAdoption gives an original the workload that has adopted its copy, and takes away one that has released it.
// Only an original counts: a mirror can go while its source stays, and would take the adopted one along.
func (o *object) showAdoption(ctx context.Context) error {
	if !o.Resource.Kind.Adoptable || kube.GoneOrTerminating(o.Original) {
		return nil
	}
	p, record := o.pass, fill.Read(o.Original)
	added, _ := record[adoptedBy].Value.(string)
	owner, err := o.adopter()
	// An owner is added once. If it is missing again, it has orphaned its dependents, and the cluster's has yet to.
	if err != nil || owner.Original == nil && added == "" || owner.Original != nil && added == string(owner.Original.GetUID()) {
		return nil // an unknown owner wakes the key
	}
	if held, shown := metav1.GetControllerOfNoCopy(o.Copy), metav1.GetControllerOfNoCopy(o.Original); owner.Original == nil &&
		held != nil && shown != nil && held.Kind == shown.Kind && held.Name == shown.Name {
		return nil // its owner is going, and the workspace's garbage collector knows how
	}
	refs := slices.DeleteFunc(o.Original.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return string(ref.UID) == added })
	record = record.With(adoptedBy, nil)
	if owner.Original != nil {
		if slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }) {
			return nil
		}
		live, err := p.Workspace.Metadata.Find(ctx, owner.Resource.WorkspaceRef(owner.Key))
		if kube.GoneOrTerminating(live) || live.GetUID() != owner.Original.GetUID() {
			return p.WorkspaceErr(err)
		}
		refs, record = append(refs, controlledBy(owner.Original)), record.With(adoptedBy, &fill.Entry{Value: string(live.GetUID())})
	}
	return o.writeOwners(ctx, refs, record)
}

func (o *object) writeOwners(ctx context.Context, refs []metav1.OwnerReference, record fill.Record) error {
	p, ref := o.pass, o.Resource.WorkspaceRef(o.Key)
	right := reconcile.Right{Purpose: "show who has adopted " + o.Resource.Name.String(), Server: p.Workspace, Verb: "patch", Ref: ref}
	err := p.WithRight(ctx, right, func() error {
		stored, err := p.Workspace.PatchMetadata(ctx, ref.Resource, o.Original, fields.Map{
			"ownerReferences": refs, "annotations": reconcile.MergePatch(map[string]string{marks.Filled: record.String()}),
		})
		if err == nil {
			o.replaceOriginal(reconcile.FillIn, stored)
		}
		return err
	})
	return o.unlessNoRight(err)
}

// adopter returns the pair whose copy controls this one's, or the zero value.
func (o *object) adopter() (view.Pair, error) {
	ref := metav1.GetControllerOfNoCopy(o.Copy)
	if ref == nil {
		return view.Pair{}, nil
	}
	res, err := o.pass.ResourceOf(owners.GroupKind(*ref))
	if res == nil {
		return view.Pair{}, err
	}
	owner, err := o.pass.Pair(res, o.pass.KeyOf(res.Name, o.Key.Namespace, ref.Name))
	if !owner.Paired() || owner.Copy.GetUID() != ref.UID || kube.Terminating(owner.Original) {
		return view.Pair{}, err
	}
	return owner, nil
}
