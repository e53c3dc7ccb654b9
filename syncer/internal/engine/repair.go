package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// This file deals with copies that were edited beyond what an apply can mend.

// errRepaired means that the copy was changed, and its event brings the next try.
var errRepaired = &problem{Problem: report.Problem{Reason: events.Waiting, Message: "waiting for the copy to be repaired", Passing: true}}

func (o *object) copyRef() kube.Ref {
	return kube.Ref{Resource: o.cluster.Resource, Namespace: o.key.ClusterNamespace, Name: o.key.Name}
}

// reclaim answers a refused update. It returns the refusal, unless others' edits
// may be its cause.
func (o *object) reclaim(ctx context.Context, refusal error) error {
	var status apierrors.APIStatus
	if !errors.As(refusal, &status) || status.Status().Details == nil {
		return o.inCluster(refusal)
	}
	var paths []string
	for _, cause := range status.Status().Details.Causes {
		if strings.HasSuffix(cause.Message, `must be of type object: "null"`) {
			return o.emptyMap(ctx, cause.Field, refusal)
		}
		paths = append(paths, cause.Field)
	}
	if o.traits.Run != nil {
		return o.inCluster(refusal)
	}
	whole, err := o.Cluster.Client.Get(ctx, o.copyRef())
	if err != nil || versionOf(whole) != versionOf(o.copy) {
		return o.inCluster(refusal)
	}
	managed := update.Reclaim(whole, paths)
	if managed == nil {
		return o.inCluster(refusal)
	}
	if _, err := o.Cluster.Client.PatchMetadata(ctx, o.cluster.Resource, whole, fields.Map{"managedFields": managed}); err != nil {
		return o.inCluster(err)
	}
	o.wroteCopy("repair")
	return errRepaired
}

// emptyMap removes the last keys of a map in a custom kind. An apply that does so
// leaves null, which the schema refuses.
func (o *object) emptyMap(ctx context.Context, field string, refusal error) error {
	pointer := "/" + strings.NewReplacer(".", "/", "[", "/", "]", "").Replace(field)
	if strings.HasSuffix(field, "]") {
		return o.inCluster(refusal) // at a list's index, that would insert
	}
	stored, err := o.Cluster.Client.Replace(ctx, o.cluster.Resource, o.copy, pointer, fields.Map{})
	if err != nil || versionOf(stored) == versionOf(o.copy) {
		return o.inCluster(refusal)
	}
	o.wroteCopy("repair")
	return errRepaired
}

// meetOccupant answers an object that has the copy's name and is not marked as it.
// If it still names this very original, it is the copy, and gets its marks back.
func (o *object) meetOccupant(ctx context.Context, occupant *unstructured.Unstructured) error {
	if marks.Annotation(occupant, marks.OriginalUID) != string(o.original.GetUID()) || !slices.Contains([]string{"", o.binding.Name}, marks.Label(occupant, marks.Binding)) {
		return nameTaken(o.copyRef())
	}
	if err := o.awaitNamespace(); err != nil {
		return err
	}
	if _, err := o.Cluster.Client.PatchMetadata(ctx, o.cluster.Resource, occupant, fields.Map{
		"labels":      fields.Map{marks.Binding: o.binding.Name},
		"annotations": fields.Map{marks.Original: marks.OriginalRef(o.resource, o.key.Name)},
	}); err != nil {
		return o.inCluster(err)
	}
	o.wroteCopy("repair")
	return errRepaired
}

func nameTaken(ref kube.Ref) error {
	return &problem{Problem: report.Problem{Reason: events.NameTaken, Message: fmt.Sprintf(
		"the cluster already has %s, which this binding did not make or which has lost its wsync.dev marks; the cluster's admin can delete it", ref)}}
}
