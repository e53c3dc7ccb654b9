package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/stored/marks"
)

const (
	podSecurityPrefix = "pod-security.kubernetes.io/"
	enforceLabel      = podSecurityPrefix + "enforce"
	versionLabel      = podSecurityPrefix + "enforce-version"
	latestVersion     = "latest"
)

var (
	// levels go from the laxest to the strictest.
	levels        = []string{"privileged", "baseline", "restricted"}
	pinnedVersion = regexp.MustCompile(`^v1\.(0|[1-9][0-9]{0,8})$`)
)

// podSecurity returns the labels by which a mapped namespace enforces the stricter of the
// tenant's level and the binding's, and what of the tenant's it leaves out.
func (r *Renderer) podSecurity(original *unstructured.Unstructured) (labels map[string]string, warnings []string) {
	floor := cmp.Or(r.Binding.Spec.Namespaces.PodSecurity, "baseline")
	level, version := marks.Label(original, enforceLabel), marks.Label(original, versionLabel)
	labels = map[string]string{enforceLabel: floor}
	switch {
	case level == "":
		return labels, nil
	case !slices.Contains(levels, level):
		return labels, []string{fmt.Sprintf("its label %s must be privileged, baseline or restricted; the cluster enforces %s", enforceLabel, floor)}
	case slices.Index(levels, level) < slices.Index(levels, floor):
		return labels, []string{fmt.Sprintf("the cluster enforces the Pod Security level %s, and not %s; only the binding's podSecurity can allow more", floor, level)}
	}
	labels[enforceLabel] = level
	switch {
	case version == "":
	case version == latestVersion, pinnedVersion.MatchString(version) && floor == levels[0]:
		labels[versionLabel] = version
	case pinnedVersion.MatchString(version):
		// Even restricted, at v1.0, allows what baseline has since come to forbid.
		warnings = []string{fmt.Sprintf("the cluster enforces the Pod Security level %s at its own version, as %s may lack checks of the binding's level, %s", level, version, floor)}
	default:
		warnings = []string{fmt.Sprintf("its label %s must be latest or a version such as v1.34; the cluster enforces %s at its own version", versionLabel, level)}
	}
	return labels, warnings
}

// EnforcesPodSecurity reports whether a mapped namespace has the level and version that its original calls for.
func (r *Renderer) EnforcesPodSecurity(original, mapped *unstructured.Unstructured) bool {
	labels, _ := r.podSecurity(original)
	for key, value := range labels {
		if marks.Label(mapped, key) != value {
			return false
		}
	}
	return true
}
