package explain

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/apis"
)

// resolve finds the API that the agent would use for a kind, and reports whether
// the cluster serves it. workspace may be nil.
func resolve(ctx context.Context, kind string, listed []string, workspace, cluster *apis.Survey) (api apis.API, served bool, err error) {
	var matches []apis.API
	for _, side := range []*apis.Survey{workspace, cluster} {
		if side != nil && len(matches) == 0 {
			all, lookErr := side.All(ctx)
			matches, err = slices.DeleteFunc(all, func(api apis.API) bool { return !names(kind, api) }), errors.Join(err, lookErr)
		}
	}
	switch {
	case len(matches) == 0 && err != nil:
		return api, false, fmt.Errorf("no kind %q was found: %w", kind, err)
	case len(matches) == 0:
		return api, false, fmt.Errorf("neither side has a kind %q", kind)
	}
	// Of kinds with one name, the user means the one that syncs.
	api = matches[max(0, slices.IndexFunc(matches, func(api apis.API) bool { return slices.Contains(listed, api.Resource.GroupResource().String()) }))]
	inCluster, err := cluster.Versions(ctx, api.Resource.GroupResource())
	if err != nil {
		return api, false, err
	}
	inWorkspace := inCluster
	if workspace != nil {
		if inWorkspace, err = workspace.Versions(ctx, api.Resource.GroupResource()); err != nil {
			return api, false, err
		}
	}
	if len(inWorkspace) == 0 {
		return api, false, fmt.Errorf("the workspace does not serve %s", api.Resource.GroupResource())
	}
	if common, _, ok := apis.Common(inCluster, inWorkspace); ok {
		return common, true, nil
	}
	return api, false, nil
}

var versionPrefix = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// names reports whether kind, as NAME[.VERSION][.GROUP], stands for api.
func names(kind string, api apis.API) bool {
	word, group, _ := strings.Cut(strings.ToLower(kind), ".")
	if group = versionPrefix.ReplaceAllString(group, ""); group != "" && !strings.HasPrefix(api.Resource.Group+".", group+".") {
		return false
	}
	return word != "" && (word == api.Name || word == api.SingularName || word == strings.ToLower(api.Kind) || slices.Contains(api.ShortNames, word))
}
