package kinds

import (
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Stems returns what the names of obj's PVCs have before their ordinals.
func (c *ReplicaClaims) Stems(obj fields.Map) (stems []string) {
	for _, template := range fields.Objects(obj, c.Templates...) {
		stems = append(stems, fields.String(template, "metadata", "name")+"-"+fields.String(obj, "metadata", "name")+"-")
	}
	return stems
}

// StemOf returns the only stem that a PVC's name can fit.
func StemOf(pvc string) string { return pvc[:strings.LastIndex(pvc, "-")+1] }
