package explain

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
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
			source := &servers{inquiry: o, ctx: ctx}
			facts := health.Gather(id, source)
			if err = source.err; err == nil {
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
			if obj := o.terms.Kind(resource).AsOriginal(&list.Items[i]); obj != nil && obj.GetDeletionTimestamp() == nil {
				o.graph.Set(order.ID{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, order.Read(obj, obj.GetNamespace(), o.binding.Spec.Order))
			}
		}
	}
	return nil
}
