package render

import (
	"slices"

	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/classes"
	"github.com/wsync-dev/wsync/transformations/confine"
	"github.com/wsync-dev/wsync/transformations/dns"
	"github.com/wsync-dev/wsync/transformations/endpoints"
	"github.com/wsync-dev/wsync/transformations/identity"
	"github.com/wsync-dev/wsync/transformations/images"
	"github.com/wsync-dev/wsync/transformations/metadata"
	"github.com/wsync-dev/wsync/transformations/namespaces"
	"github.com/wsync-dev/wsync/transformations/networkpolicies"
	"github.com/wsync-dev/wsync/transformations/patch"
	"github.com/wsync-dev/wsync/transformations/quotas"
	"github.com/wsync-dev/wsync/transformations/scheduling"
	"github.com/wsync-dev/wsync/transformations/variables"
)

// plugins is the one place that gives the order of the pipeline: all that a
// tenant can influence comes first, and the admin's rules have the last word.
func plugins(extra []transformations.Plugin) []transformations.Plugin {
	return slices.Concat(
		[]transformations.Plugin{
			variables.Plugin(), confine.Plugin(), namespaces.Plugin(), networkpolicies.Plugin(), endpoints.Plugin(), quotas.Plugin(),
			identity.Plugin(), dns.Plugin(), images.Plugin(), classes.Plugin(),
		},
		extra,
		[]transformations.Plugin{metadata.Plugin(), scheduling.Plugin(), patch.Plugin()},
	)
}
