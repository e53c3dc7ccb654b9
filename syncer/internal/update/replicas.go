package update

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/marks"
)

// ScaleInput is a copy that has replicas, and what is known of who has changed their number.
type ScaleInput struct {
	Kind kinds.Kind
	// Desired is edited by Scale. Current is nil if there is no copy.
	Original, Desired, Current *unstructured.Unstructured
	// Autoscaler is set if an autoscaler in the cluster targets the copy.
	Autoscaler bool
	// Overruled is set if the autoscaler has had the time to overrule the original's count.
	Overruled bool
	// PolicySince is the original's generation since which it is known to have had its
	// present policy for the PVCs of replicas that go.
	PolicySince int64
}

// Scaling is how a copy's replicas are to be written.
type Scaling struct {
	// Autoscaled is the field of Input.
	Autoscaled bool
	// KeptClaims is set if the write removes replicas and, against the original's policy, keeps their PVCs.
	KeptClaims bool
}

// Scale decides whose number of replicas counts, and sees that no PVC goes with a
// replica unless the tenant asked for both.
func Scale(in ScaleInput) Scaling {
	count, noted := Count(in.Original), marks.Annotation(in.Current, marks.AutoscaledFrom)
	recounted := noted != "" && noted != count
	scaling := Scaling{Autoscaled: in.Autoscaler || noted == count && keepsHigherCount(in)}
	if scaling.Autoscaled {
		// A new count is not noted at once: Helm sets it first, and then deletes the autoscaler.
		if recounted && !in.Overruled {
			count = noted
		}
		fields.Set(in.Desired.Object, count, "metadata", "annotations", marks.AutoscaledFrom)
	}
	claims := in.Kind.ReplicaClaims
	if in.Current == nil || !claims.MadeBy(in.Desired.Object) || !claims.WhenScaled.Deletes(in.Desired.Object) {
		return scaling
	}
	before, after := kinds.OrdinalsOf(in.Current.Object), kinds.OrdinalsOf(in.Desired.Object)
	if scaling.Autoscaled && after.Count > 0 {
		after.Count = before.Count
	}
	scaling.KeptClaims = !after.Covers(before) && !askedToScale(in, recounted)
	// The policy would also take the PVCs of replicas that are still on their way out.
	if scaling.KeptClaims || !claims.WhenScaled.Deletes(in.Current.Object) && mayBeScalingDown(in.Current) {
		fields.Set(in.Desired.Object, claims.WhenScaled.Value(false), claims.WhenScaled...)
	}
	return scaling
}

// Count returns an original's number of replicas, as marks.AutoscaledFrom has it.
func Count(original *unstructured.Unstructured) string {
	return strconv.FormatInt(kinds.OrdinalsOf(original.Object).Count, 10)
}

// keepsHigherCount reports whether the count that an autoscaler has left stays. Only a
// workload without data goes back, and only to a count that is not a server's default.
func keepsHigherCount(in ScaleInput) bool {
	wanted := kinds.OrdinalsOf(in.Desired.Object).Count
	stateless := in.Kind.Pod != nil && in.Kind.ReplicaClaims == nil
	return wanted > 0 && kinds.OrdinalsOf(in.Current.Object).Count > wanted && (!stateless || wanted == 1)
}

// askedToScale reports whether a change of the replicas is the tenant's edit, and was
// made under the present policy. Edits that reach the agent together may have been
// made in any order.
func askedToScale(in ScaleInput, recounted bool) bool {
	observed := fields.Int(in.Original.Object, "status", "observedGeneration")
	edited := in.Original.GetGeneration() > observed && fields.Object(ownedFields(in.Current), "f:spec", "f:replicas") != nil
	return (edited || recounted) && in.PolicySince <= observed+1
}

func mayBeScalingDown(current *unstructured.Unstructured) bool {
	status := fields.Object(current.Object, "status")
	return fields.Int(status, "observedGeneration") < current.GetGeneration() || fields.Int(status, "replicas") > kinds.OrdinalsOf(current.Object).Count
}
