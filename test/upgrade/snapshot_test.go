package upgrade

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

var compared = []resource.Resource{
	resource.ServiceAccounts, resource.ConfigMaps, resource.Secrets, resource.Services, resource.Claims, resource.Pods,
	resource.Deployments, resource.ReplicaSets, resource.StatefulSets, resource.Jobs, resource.CronJobs,
}

// snapshot is one side's namespace before the upgrade. Its methods name objects as RESOURCE/NAME.
type snapshot struct {
	side    side.Side
	objects map[resource.Resource][]unstructured.Unstructured
	// mayGain is set where Kubernetes' defaults and allocations may be added, as in a workspace on kcp.
	mayGain bool
	// logged is how many events the audit log had.
	logged int
}

func takeSnapshot(s side.Side, mayGain bool) snapshot {
	s.T.Helper()
	objects := map[resource.Resource][]unstructured.Unstructured{}
	for _, r := range compared {
		objects[r] = s.List(r, "")
	}
	events, err := s.Audit.All()
	side.Check(s.T, err)
	return snapshot{s, objects, mayGain, len(events)}
}

// expectSame checks that every object but those deleted has its UID, and what it had at a path.
func (s snapshot) expectSame(path string, deleted ...string) {
	s.side.T.Helper()
	for r, objects := range s.objects {
		for _, obj := range objects {
			if slices.Contains(deleted, r.Resource+"/"+obj.GetName()) {
				continue
			}
			now, at := s.side.Get(r, obj.GetName(), expect.Untouched(&obj)), strings.Split(path, ".")
			before, after := fields.Get(obj.Object, at...), fields.Get(now.Object, at...)
			if !reflect.DeepEqual(before, after) && (!s.mayGain || !equality.Semantic.DeepDerivative(before, after)) {
				s.side.T.Fatalf("the %s of %s/%s in %s was\n%v\nand is now\n%v", path, r.Resource, obj.GetName(), s.side.Namespace, before, after)
			}
		}
	}
}

// expectWrites checks the writes of one sort since the snapshot, whoever sent them: there
// is one for each of the patterns, which are sorted, and no other.
func (s snapshot) expectWrites(sort string, isOfSort func(audit.Event) bool, patterns ...string) {
	s.side.T.Helper()
	events, err := s.side.Audit.All()
	side.Check(s.side.T, err)
	writes := events[s.logged:].Where(isOfSort, s.covers)
	var names []string
	for _, write := range writes {
		names = append(names, write.Resource+"/"+write.Name)
	}
	slices.Sort(names)
	if !slices.EqualFunc(names, patterns, func(name, pattern string) bool {
		matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
		return matched
	}) {
		s.side.T.Errorf("the %s in %s should be %q, but are:\n%s", sort, s.side.Namespace, patterns, writes)
	}
}

// covers leaves out what Kubernetes keeps for itself, such as Events and EndpointSlices.
func (s snapshot) covers(e audit.Event) bool {
	isCompared := slices.ContainsFunc(compared, func(r resource.Resource) bool { return r.Resource == e.Resource })
	return isCompared && e.Namespace == s.side.Namespace || e.Resource == "namespaces" || e.Resource == "customresourcedefinitions"
}

func isDeletion(e audit.Event) bool {
	return e.Deleted() || e.Succeeded() && e.Verb == "deletecollection"
}
