package explain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/cmd/internal/preview"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// servers is the [health.Source] for one object, by live reads. Its answers count only if err stays nil.
type servers struct {
	inquiry *orderInquiry
	ctx     context.Context
	err     error
	// namespace is the object's, once it has been read.
	namespace *unstructured.Unstructured
}

func (s *servers) find(side string, client *kube.Client, ref kube.Ref) *unstructured.Unstructured {
	if s.err != nil {
		return nil
	}
	obj, err := client.Find(s.ctx, ref)
	s.err = client.Explain(side, err)
	return obj
}

// readNamespace returns the namespace's name in the cluster.
func (s *servers) readNamespace(name string) (mapped string) {
	o := s.inquiry
	if name != "" {
		s.namespace = s.find("workspace", o.Workspace, kube.Ref{Resource: kube.Namespaces, Name: name})
	}
	return o.terms.Mapper(cmp.Or(o.record.LogicalCluster, o.binding.Status.LogicalCluster)).Namespace(name)
}

func (s *servers) Resource(kind schema.GroupKind) health.Resource {
	o := s.inquiry
	served, found := o.served[kind]
	name := served.workspace.Resource.GroupResource()
	switch unserved := slices.IndexFunc(o.unserved, func(r schema.GroupResource) bool { return r.Group == kind.Group }); {
	case !found && unserved >= 0:
		return health.Resource{Name: o.unserved[unserved], Unavailable: errors.New("the workspace does not serve this resource")}
	case !found:
		return health.Resource{}
	case !served.common:
		return health.Resource{Name: name, Unavailable: errors.New("the cluster does not serve this resource")}
	}
	return health.Resource{Name: name, Kind: o.terms.Kind(name), Namespaced: served.workspace.Namespaced, HasStatus: served.cluster.HasStatus}
}

func (s *servers) Namespace(name string) health.Objects {
	mapped := s.find("cluster", s.inquiry.Cluster, kube.Ref{Resource: kube.Namespaces, Name: s.readNamespace(name)})
	return health.Objects{InWorkspace: s.namespace, Copy: mapped, InStep: func() bool { return s.inStep(kinds.Namespaces, s.namespace, mapped) }}
}

func (s *servers) Objects(id order.ID) health.Objects {
	o, served, mapped := s.inquiry, s.inquiry.served[id.Kind], s.readNamespace(id.Namespace)
	name, assignment := served.workspace.Resource.GroupResource(), placement.ReadAssignment(s.namespace)
	found := health.Objects{
		InWorkspace: s.find("workspace", o.Workspace, kube.Ref{Resource: served.workspace.Resource, Namespace: id.Namespace, Name: id.Name}),
		AtHome:      len(assignment) > 1 && assignment.Home() != o.binding.Spec.SyncTarget && o.terms.Kind(name).Single(),
	}
	if obj := s.find("cluster", o.Cluster, kube.Ref{Resource: served.cluster.Resource, Namespace: mapped, Name: id.Name}); marks.IsCopy(obj, name, o.binding.Name) {
		found.Copy = obj
	}
	found.InStep = func() bool { return s.inStep(name, found.InWorkspace, found.Copy) }
	return found
}

func (s *servers) Elsewhere(namespace string) bool {
	o := s.inquiry
	return naming.IsSystem(namespace) || preview.Unselected(o.target, s.namespace) != "" || placement.ReadAssignment(s.namespace).Excludes(o.binding.Spec.SyncTarget)
}

func (s *servers) Completed(id order.ID) bool {
	var namespace types.UID
	if s.namespace != nil {
		namespace = s.namespace.GetUID()
	}
	return slices.Contains(s.inquiry.record.CompletedRuns, id.Digest(namespace))
}

// inStep goes by what the agent has reported, since only the agent can tell whether a copy needs a write.
func (s *servers) inStep(resource schema.GroupResource, original, copied *unstructured.Unstructured) bool {
	observed, told := fields.Generation(fields.Get(original.Object, "status", "observedGeneration"))
	return marks.Annotation(copied, marks.OriginalUID) == string(original.GetUID()) && (!told || observed >= original.GetGeneration()) &&
		!slices.ContainsFunc(s.inquiry.binding.Status.Failing, func(p v1alpha1.ObjectProblem) bool {
			return p.Resource == resource.String() && p.Namespace == original.GetNamespace() && p.Name == original.GetName() && p.Reason != events.StatusRejected
		})
}
