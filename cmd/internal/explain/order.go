package explain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/cmd/internal/preview"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// orderInquiry applies the agent's rules of order to what both servers have now.
type orderInquiry struct {
	*inquiry
	// terms has all of the binding but its plugins, which this build may lack.
	terms *render.Renderer
	graph order.Graph
	// served has the kinds that the workspace serves, and unserved the binding's other resources.
	served   map[schema.GroupKind]servedKind
	unserved []schema.GroupResource
}

type servedKind struct {
	workspace, cluster apis.API
	common             bool
}

// checkOrder works out what the original waits for, if it has a place in an order.
func (q *inquiry) checkOrder(ctx context.Context, workspace *apis.Survey) error {
	place := order.Read(q.original, q.Namespace, q.binding.Spec.Order)
	if place.Empty() || marks.IsMirror(q.original) {
		return nil
	}
	binding := q.binding.DeepCopy()
	binding.Spec.Transformations = nil
	terms, err := render.New(binding, q.Workspace.Host)
	if err != nil {
		return err
	}
	o := &orderInquiry{inquiry: q, terms: terms, served: map[schema.GroupKind]servedKind{}}
	if err := o.survey(ctx, workspace); err != nil {
		return err
	}
	states := map[order.ID]order.State{}
	id := order.ID{Kind: q.original.GroupVersionKind().GroupKind(), Namespace: q.Namespace, Name: q.Name}
	wait := o.graph.Wait(id, place, func(id order.ID) order.State {
		if _, judged := states[id]; !judged && err == nil {
			var facts health.Facts
			if facts, err = o.facts(ctx, id); err == nil {
				states[id] = terms.Health.Judge(facts)
			}
		}
		return states[id]
	})
	if err != nil {
		return err
	}
	q.report.Order = &wait
	run := terms.Kind(q.report.Original.Resource.GroupResource()).Run
	if !wait.Over() && q.copy == nil && (run == nil || !run.Started(fields.Object(q.original.Object, "status"))) {
		// The words are the agent's, so that its own report is not shown a second time.
		q.obstacle("%s: %s", wait.Reason(), wait)
	}
	return nil
}

// survey finds the binding's kinds, and the places of their originals.
func (o *orderInquiry) survey(ctx context.Context, workspace *apis.Survey) error {
	cluster, err := apis.Look(ctx, o.Cluster)
	if err != nil {
		return o.Cluster.Explain("cluster", err)
	}
	for _, resource := range o.terms.Resources {
		// As for the agent, a resource that is broken only holds what depends on it.
		inWorkspace, _ := workspace.Versions(ctx, resource)
		inCluster, _ := cluster.Versions(ctx, resource)
		if len(inWorkspace) == 0 {
			o.unserved = append(o.unserved, resource)
			continue
		}
		var k servedKind
		if k.cluster, k.workspace, k.common = apis.Common(inCluster, inWorkspace); !k.common {
			k.workspace = inWorkspace[0]
		}
		kind := schema.GroupKind{Group: resource.Group, Kind: k.workspace.Kind}
		o.served[kind] = k
		list, err := o.Workspace.Metadata.List(ctx, kube.Ref{Resource: k.workspace.Resource}, metav1.ListOptions{})
		if err != nil {
			o.report.Notes = append(o.report.Notes, "the order leaves out "+resource.String()+": "+o.Workspace.Explain("workspace", err).Error())
			continue
		}
		for i := range list.Items {
			if obj := o.asOriginal(resource, &list.Items[i]); obj != nil && obj.GetDeletionTimestamp() == nil {
				o.graph.Set(order.ID{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, order.Read(obj, obj.GetNamespace(), o.binding.Spec.Order))
			}
		}
	}
	return nil
}

// asOriginal returns obj, which is from the workspace, or nil if it is no original.
func (o *orderInquiry) asOriginal(resource schema.GroupResource, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if local := o.terms.Kind(resource).Local; obj == nil || marks.IsMirror(obj) || local != nil && local(obj.GetNamespace(), obj.GetName()) {
		return nil
	}
	return obj
}

func (o *orderInquiry) facts(ctx context.Context, id order.ID) (f health.Facts, err error) {
	f.ID = id
	k, found := o.served[id.Kind]
	isNamespace, home := id.Kind == health.NamespaceKind, id.Namespace
	switch {
	case isNamespace:
		home = id.Name
	case !found:
		if i := slices.IndexFunc(o.unserved, func(r schema.GroupResource) bool { return r.Group == id.Kind.Group }); i >= 0 {
			f.Resource, f.Unavailable = o.unserved[i], errors.New("the workspace does not serve this resource")
		}
		return f, nil
	case !k.common:
		f.Resource, f.Unavailable = k.workspace.Resource.GroupResource(), errors.New("the cluster does not serve this resource")
		return f, nil
	}
	var namespace *unstructured.Unstructured
	var namespaceUID types.UID
	var claim placement.Claim
	if home != "" {
		if namespace, err = o.Workspace.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: home}); err != nil {
			return f, o.Workspace.Explain("workspace", err)
		}
		claim = placement.ReadClaim(namespace)
		if f.Elsewhere = naming.IsSystem(home) || preview.Unselected(o.target, namespace) != "" || claim.Excludes(o.binding.Spec.SyncTarget); namespace != nil {
			namespaceUID = namespace.GetUID()
		}
	}
	mapped := o.terms.Mapper(cmp.Or(o.record.LogicalCluster, o.binding.Status.LogicalCluster)).Namespace(home)
	if isNamespace {
		f.Resource, f.Original = kinds.Namespaces, namespace
		f.InStep = func() bool { return o.inStep(f) }
		f.Copy, err = o.Cluster.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: mapped})
		return f, o.Cluster.Explain("cluster", err)
	}

	f.Resource, f.Namespaced, f.HasStatus = k.workspace.Resource.GroupResource(), k.workspace.Namespaced, k.cluster.HasStatus
	if f.Kind = o.terms.Kind(f.Resource); f.Namespaced != (home != "") {
		return f, nil
	}
	f.AtHome = len(claim) > 1 && claim.Home() != o.binding.Spec.SyncTarget && f.Kind.Single()
	f.Completed = slices.Contains(o.record.CompletedRuns, id.Digest(namespaceUID))
	f.InStep = func() bool { return o.inStep(f) }
	if f.Original, err = o.Workspace.Find(ctx, kube.Ref{Resource: k.workspace.Resource, Namespace: home, Name: id.Name}); err != nil {
		return f, o.Workspace.Explain("workspace", err)
	}
	f.Original, f.Mirror = o.asOriginal(f.Resource, f.Original), marks.IsMirror(f.Original)
	if f.Copy, err = o.Cluster.Find(ctx, kube.Ref{Resource: k.cluster.Resource, Namespace: mapped, Name: id.Name}); !marks.IsCopy(f.Copy, f.Resource, o.binding.Name) {
		f.Copy = nil
	}
	return f, o.Cluster.Explain("cluster", err)
}

// inStep goes by what the agent has reported, since only the agent can tell
// whether a copy needs a write.
func (o *orderInquiry) inStep(f health.Facts) bool {
	observed, told := fields.Generation(fields.Get(f.Original.Object, "status", "observedGeneration"))
	return marks.Annotation(f.Copy, marks.OriginalUID) == string(f.Original.GetUID()) && (!told || observed >= f.Original.GetGeneration()) &&
		!slices.ContainsFunc(o.binding.Status.Failing, func(p v1alpha1.ObjectProblem) bool {
			return p.Resource == f.Resource.String() && p.Namespace == f.ID.Namespace && p.Name == f.ID.Name && p.Reason != events.StatusRejected
		})
}
