package confine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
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
		c.confinePodClaims(obj, fields.All(spec, "volumes", "ephemeral", "volumeClaimTemplate")),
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

// confinePodClaims leaves alone what the binding allows, as a change would roll the pods.
func (c *confine) confinePodClaims(obj *transformations.Object, claims []fields.Map) error {
	if c.AllowNamedVolumes {
		return nil
	}
	return c.confineClaims(obj, claims)
}
