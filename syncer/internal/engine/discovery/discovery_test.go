package discovery

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/apis"
)

func TestMatch(t *testing.T) {
	served := func(versions ...string) (all []apis.API) {
		for _, version := range versions {
			all = append(all, apis.API{
				Resource: schema.GroupVersionResource{Version: version, Resource: "widgets"}, APIResource: metav1.APIResource{Verbs: []string{"list", "watch"}},
			})
		}
		return all
	}
	for name, c := range map[string]struct {
		inCluster, inWorkspace []apis.API
		// want has the versions of Cluster, Workspace and Unwatched.
		want     [3]string
		unusable string
	}{
		"the cluster's preference": {served("v2", "v1"), served("v1", "v2"), [3]string{"v2", "v2", ""}, ""},
		"only in the workspace":    {nil, served("v1"), [3]string{"", "v1", ""}, "the cluster does not"},
		"only in the cluster":      {served("v1"), nil, [3]string{"", "", "v1"}, "the workspace does not"},
		"no common version":        {served("v2"), served("v1"), [3]string{"", "v1", "v2"}, "no common version"},
	} {
		found := match(c.inCluster, c.inWorkspace)
		got := [3]string{found.Cluster.Resource.Version, found.Workspace.Resource.Version, found.Unwatched.Resource.Version}
		if got != c.want || (found.Unusable == nil) != (c.unusable == "") || !strings.Contains(fmt.Sprint(found.Unusable), c.unusable) {
			t.Errorf("%s: versions %q, unusable: %v", name, got, found.Unusable)
		}
	}
}
