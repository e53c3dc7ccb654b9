package update

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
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
	// present retention policy.
	PolicySince int64
}

// Scaling is how a copy's replicas are to be written.
type Scaling struct {
	// Autoscaled is set if the copy keeps the number of replicas that it has.
	Autoscaled bool
	// KeptCount is set if the write notes that this number now outlasts its autoscaler.
	KeptCount bool
	// KeptClaims is set if the write removes replicas and, against the original's policy, keeps their PVCs.
	KeptClaims bool
}

// Scale decides whose number of replicas counts, and sees that no PVC goes with a
// replica unless the tenant asked for both.
func Scale(in ScaleInput) Scaling {
	claims := in.Kind.ReplicaClaims
	if in.Kind.Pod != nil && !claims.MadeBy(in.Desired.Object) {
		return Scaling{Autoscaled: in.Autoscaler} // its replicas hold no data
	}
	scaling := noteAutoscaler(in)
	if in.Current == nil || !claims.MadeBy(in.Desired.Object) {
		return scaling
	}
	before, after := kinds.OrdinalsOf(in.Current.Object), kinds.OrdinalsOf(in.Desired.Object)
	if scaling.Autoscaled && after.Count > 0 {
		after.Count = before.Count
	}
	unasked := !after.Covers(before) && !askedToScale(in)
	scaling.KeptClaims = unasked && claims.WhenScaled.Deletes(in.Desired.Object)
	for _, policy := range []kinds.RetentionPolicy{claims.WhenScaled, claims.WhenDeleted} {
		// A change to Delete would also reach the PVCs of replicas that are still on their way out.
		tooEarly := !policy.Deletes(in.Current.Object) && (!observed(in.Current) || hasSurplusPods(in.Current))
		if policy.Deletes(in.Desired.Object) && (unasked || tooEarly) {
			fields.Set(in.Desired.Object, policy.Value(false), policy...)
		}
	}
	return scaling
}

// noteAutoscaler leaves the count to an autoscaler, and a higher one that it has left
// behind until the tenant changes the original's.
func noteAutoscaler(in ScaleInput) Scaling {
	count, noted := Count(in.Original), marks.Annotation(in.Current, marks.AutoscaledFrom)
	note := func(key, value string) { fields.Set(in.Desired.Object, value, "metadata", "annotations", key) }
	switch wanted := kinds.OrdinalsOf(in.Desired.Object).Count; {
	case in.Autoscaler && noted != "" && !in.Overruled:
		// A new count is not noted at once: Helm sets it first, and then deletes the autoscaler.
		note(marks.AutoscaledFrom, noted)
	case in.Autoscaler:
		note(marks.AutoscaledFrom, count)
	case noted == count && wanted > 0 && kinds.OrdinalsOf(in.Current.Object).Count > wanted:
		note(marks.AutoscaledFrom, count)
		note(marks.AutoscalerGone, "true")
		return Scaling{Autoscaled: true, KeptCount: marks.Annotation(in.Current, marks.AutoscalerGone) == ""}
	}
	return Scaling{Autoscaled: in.Autoscaler}
}

// Count returns an original's number of replicas, as marks.AutoscaledFrom has it.
func Count(original *unstructured.Unstructured) string {
	return strconv.FormatInt(kinds.OrdinalsOf(original.Object).Count, 10)
}

// askedToScale reports whether a change of the replicas is the tenant's edit, and was
// made under the present policy. Edits that reach the agent together may have been
// made in any order, and an autoscaler may have scaled up after any of them.
func askedToScale(in ScaleInput) bool {
	synced := fields.Int(in.Original.Object, "status", "observedGeneration")
	countIsOurs := fields.Object(ownedFields(in.Current), "f:spec", "f:replicas") != nil
	if marks.Annotation(in.Current, marks.AutoscaledFrom) != "" {
		countIsOurs = marks.Annotation(in.Current, marks.AutoscalerGone) != ""
	}
	return countIsOurs && in.Original.GetGeneration() > synced && in.PolicySince <= synced+1
}

// DeletesClaims reports whether the PVCs are to go with Current, given the last state
// of its original. Those of replicas that the original had shed by then may have been
// meant to stay, and the policy cannot be given to some replicas alone.
func DeletesClaims(in ScaleInput) bool {
	policy := in.Kind.ReplicaClaims.WhenDeleted
	sameReplicas := kinds.OrdinalsOf(in.Desired.Object).Covers(kinds.OrdinalsOf(in.Current.Object)) ||
		marks.Annotation(in.Current, marks.AutoscaledFrom) == Count(in.Original)
	switch {
	case !policy.Deletes(in.Desired.Object):
		return false
	case policy.Deletes(in.Current.Object):
		return sameReplicas || in.PolicySince <= fields.Int(in.Original.Object, "status", "observedGeneration")+1
	}
	return sameReplicas && !hasSurplusPods(in.Current)
}

// observed reports whether a workload's controller has seen its present spec.
func observed(current *unstructured.Unstructured) bool {
	return fields.Int(current.Object, "status", "observedGeneration") >= current.GetGeneration()
}

func hasSurplusPods(current *unstructured.Unstructured) bool {
	return fields.Int(current.Object, "status", "replicas") > kinds.OrdinalsOf(current.Object).Count
}
