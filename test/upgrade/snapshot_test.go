package upgrade

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	// logged is how many events the audit log had.
	logged int
}

func takeSnapshot(s side.Side) snapshot {
	s.T.Helper()
	objects := map[resource.Resource][]unstructured.Unstructured{}
	for _, r := range compared {
		objects[r] = s.List(r, "")
	}
	events, err := s.Audit.All()
	side.Check(s.T, err)
	return snapshot{s, objects, len(events)}
}

// expectSameSpecs checks that every object is still there, and that no spec has changed.
func (s snapshot) expectSameSpecs() {
	s.side.T.Helper()
	for r, objects := range s.objects {
		for _, obj := range objects {
			now := s.side.Get(r, obj.GetName(), expect.Untouched(&obj))
			if r == resource.Jobs && expect.Field(&obj, ".spec.selector") == "" {
				// On kcp the old release left a Job without the selector that Kubernetes gives it.
				unstructured.RemoveNestedField(now.Object, "spec", "selector")
			}
			if before, after := expect.Field(&obj, ".spec"), expect.Field(now, ".spec"); before != after {
				s.side.T.Fatalf("the spec of %s/%s in %s was\n%s\nand is now\n%s", r.Resource, obj.GetName(), s.side.Namespace, before, after)
			}
		}
	}
}

// expectSameObjects checks that every object but those deleted has its UID and its pod template.
func (s snapshot) expectSameObjects(deleted ...string) {
	s.side.T.Helper()
	for r, objects := range s.objects {
		for _, obj := range objects {
			if !slices.Contains(deleted, r.Resource+"/"+obj.GetName()) {
				s.side.Get(r, obj.GetName(), expect.Untouched(&obj), expect.Is(".spec.template", expect.Field(&obj, ".spec.template")))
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
