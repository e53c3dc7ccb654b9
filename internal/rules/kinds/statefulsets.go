package kinds

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// ReplicaClaims describes a kind that makes a PVC for each replica from each of its
// templates, and that can be told to delete those.
type ReplicaClaims struct {
	Templates               []string
	WhenDeleted, WhenScaled RetentionPolicy
}

var statefulSetClaims = ReplicaClaims{
	Templates:   []string{"spec", "volumeClaimTemplates"},
	WhenDeleted: RetentionPolicy{"spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"},
	WhenScaled:  RetentionPolicy{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"},
}

// RetentionPolicy is the path of a field that says Delete or Retain.
type RetentionPolicy []string

// Deletes reports whether obj says Delete.
func (p RetentionPolicy) Deletes(obj fields.Map) bool {
	return fields.String(obj, p...) == p.Value(true)
}

// Value returns how the field spells a choice.
func (RetentionPolicy) Value(deletes bool) string {
	if deletes {
		return string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
	}
	return string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
}

// MadeBy reports whether obj makes PVCs at all. c may be nil.
func (c *ReplicaClaims) MadeBy(obj fields.Map) bool {
	return c != nil && len(fields.List(obj, c.Templates...)) > 0
}

// SamePolicy reports whether two objects do the same with their PVCs.
func (c *ReplicaClaims) SamePolicy(a, b fields.Map) bool {
	return c.WhenDeleted.Deletes(a) == c.WhenDeleted.Deletes(b) && c.WhenScaled.Deletes(a) == c.WhenScaled.Deletes(b)
}

// Ordinal returns the replica of obj that would take a PVC for its own, by its name.
func (c *ReplicaClaims) Ordinal(obj fields.Map, pvc string) (ordinal int64, ok bool) {
	for _, template := range fields.Objects(obj, c.Templates...) {
		number, found := strings.CutPrefix(pvc, fields.String(template, "metadata", "name")+"-"+fields.String(obj, "metadata", "name")+"-")
		if ordinal, err := strconv.ParseInt(number, 10, 64); found && err == nil && ordinal >= 0 && strconv.FormatInt(ordinal, 10) == number {
			return ordinal, true
		}
	}
	return 0, false
}

// Takes reports whether one of obj's present replicas would. c may be nil.
func (c *ReplicaClaims) Takes(obj fields.Map, pvc string) bool {
	if c == nil {
		return false
	}
	ordinal, ok := c.Ordinal(obj, pvc)
	return ok && OrdinalsOf(obj).Has(ordinal)
}

// Ordinals are the numbers of a workload's replicas.
type Ordinals struct{ Start, Count int64 }

// OrdinalsOf returns those that obj asks for.
func OrdinalsOf(obj fields.Map) Ordinals {
	return Ordinals{Start: fields.Int(obj, "spec", "ordinals", "start"), Count: replicas(fields.Object(obj, "spec"))}
}

// Has reports whether there is a replica of that number.
func (o Ordinals) Has(ordinal int64) bool { return ordinal >= o.Start && ordinal < o.Start+o.Count }

// Covers reports whether o has all of other's replicas.
func (o Ordinals) Covers(other Ordinals) bool {
	return other.Count == 0 || o.Has(other.Start) && o.Has(other.Start+other.Count-1)
}
