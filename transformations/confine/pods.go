package confine

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// Lists of what is known to stay within a namespace, so that a type that is newer
// than this build is refused. Pod Security rules on hostPath.
var (
	ownVolumes = []string{"name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "persistentVolumeClaim", "ephemeral", "image", "hostPath"}
	ownSources = []string{"configMap", "secret", "downwardAPI", "serviceAccountToken", "clusterTrustBundle"}
)

func (c *confine) confinePod(obj *transformations.Object, pod fields.Map) error {
	spec := fields.Object(pod, "spec")
	if class := fields.String(spec, "priorityClassName"); strings.HasPrefix(class, "system-") && !c.AllowSystemPriority {
		return refuse(fmt.Sprintf("the priority class %q would let it evict others' pods", class), "allowSystemPriority")
	}
	return cmp.Or(
		c.checkCloudRoles(pod),
		c.checkVolumes(spec),
		c.checkClaims(fields.All(spec, "volumes", "ephemeral", "volumeClaimTemplate")),
		c.confineAffinity(obj, spec),
	)
}

func (c *confine) checkVolumes(spec fields.Map) error {
	for _, volume := range fields.Objects(spec, "volumes") {
		name, known := fields.String(volume, "name"), ownVolumes
		if csi := fields.Object(volume, "csi"); csi != nil && !slices.Contains(c.AllowVolumeTypes, "csi") {
			if driver := fields.String(csi, "driver"); !slices.Contains(c.AllowCSIDrivers, driver) {
				return refuse(fmt.Sprintf("volume %q uses the CSI driver %q inline", name, driver), "allowCSIDrivers")
			}
			known = append(slices.Clone(known), "csi")
		}
		if err := c.checkTypes(name, volume, known); err != nil {
			return err
		}
		for _, source := range fields.All(volume, "projected", "sources") {
			if err := c.checkTypes(name, source, ownSources); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *confine) checkTypes(name string, volume fields.Map, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(volume)) {
		if volume[key] != nil && !slices.Contains(known, key) && !slices.Contains(c.AllowVolumeTypes, key) {
			return refuse(fmt.Sprintf("volume %q has the type %s", name, key), "allowVolumeTypes")
		}
	}
	return nil
}

// confineAffinity keeps a pod from following or repelling others' pods. Its own
// namespace is translated, and "all namespaces" comes to mean the binding's.
func (c *confine) confineAffinity(obj *transformations.Object, spec fields.Map) error {
	var terms []fields.Map
	for _, rule := range []string{"podAffinity", "podAntiAffinity"} {
		terms = append(terms, fields.All(spec, "affinity", rule, "requiredDuringSchedulingIgnoredDuringExecution")...)
		terms = append(terms, fields.All(spec, "affinity", rule, "preferredDuringSchedulingIgnoredDuringExecution", "podAffinityTerm")...)
	}
	for _, term := range terms {
		names := fields.List(term, "namespaces")
		for i, name := range names {
			if name == obj.WorkspaceNamespace || name == obj.GetNamespace() {
				names[i] = obj.GetNamespace()
			} else if !c.AllowCrossNamespaceAffinity {
				return refuse(fmt.Sprintf("its pod affinity names the namespace %q", name), "allowCrossNamespaceAffinity")
			}
		}
		selector := fields.Object(term, "namespaceSelector")
		if selector == nil || c.AllowCrossNamespaceAffinity {
			continue
		}
		own := fields.Map{"matchLabels": fields.Map{marks.Binding: c.binding}}
		if len(fields.Object(selector, "matchLabels"))+len(fields.List(selector, "matchExpressions")) > 0 && !reflect.DeepEqual(selector, own) {
			return refuse("its pod affinity has a namespaceSelector", "allowCrossNamespaceAffinity")
		}
		term["namespaceSelector"] = own
	}
	return nil
}
