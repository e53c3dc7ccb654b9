package confine

import (
	"maps"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/transformations"
)

// dropAssigned takes from claim templates the annotations that a claim loses too, such as the
// node for which to provision it. Those that the copy has already stay: a StatefulSet's claim
// templates are immutable, and a change to a pod's would roll it.
func dropAssigned(obj *transformations.Object) {
	var applied []fields.Map
	if obj.Applied != nil {
		applied = claimTemplates(&transformations.Object{Unstructured: obj.Applied, Resource: obj.Resource, PodTemplatePaths: obj.PodTemplatePaths})
	}
	for _, claim := range claimTemplates(obj) {
		annotations := fields.Object(claim, "metadata", "annotations")
		before := len(annotations)
		maps.DeleteFunc(annotations, func(key string, value any) bool {
			return kinds.AssignedToClaim(key) && !slices.ContainsFunc(applied, func(kept fields.Map) bool {
				text, has := fields.Get(kept, "metadata", "annotations", key).(string)
				return has && value == text
			})
		})
		if before > 0 && len(annotations) == 0 {
			fields.Remove(claim, "metadata", "annotations")
		}
	}
}

// claimTemplates returns an object's own, and those of its pods' ephemeral volumes.
func claimTemplates(obj *transformations.Object) []fields.Map {
	found := ownClaimTemplates(obj)
	for _, pod := range obj.Pods() {
		found = append(found, fields.All(pod, "spec", "volumes", "ephemeral", "volumeClaimTemplate")...)
	}
	return found
}

func ownClaimTemplates(obj *transformations.Object) (found []fields.Map) {
	kind := kinds.For(obj.Resource)
	for _, path := range [][]string{kind.ClaimTemplates, kind.RunClaims} {
		if path != nil {
			found = append(found, fields.All(obj.Object, path...)...)
		}
	}
	return found
}
