package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/export"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/internal/workspaces/target"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// check finds what would make publishing fail, before anything is written, and completes the plan.
func (p *publication) check(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.checkProvider, p.checkRelease, p.checkCluster, p.checkOurs, p.checkTarget, p.chooseUser} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *publication) checkProvider(ctx context.Context) error {
	for _, resource := range []schema.GroupVersionResource{kcp.APIExports, kcp.WorkspaceTypes, kube.Policies} {
		served, err := p.providerServes(ctx, resource)
		if err != nil {
			return p.provider.Explain(p.provider.Name, err)
		}
		if !served {
			return fmt.Errorf("the workspace at %s does not serve %s: it must be of the type universal, on kcp 0.26 or newer", p.provider.Host, resource.GroupResource())
		}
	}
	account := p.plan.AccountRef()
	if err := p.provider.CheckRights(ctx, p.plan.ProviderHalf(),
		authorizationv1.ResourceAttributes{Verb: "create", Group: kcp.APIs.Group, Resource: kcp.APIResourceSchemas.Resource},
		authorizationv1.ResourceAttributes{Verb: "bind", Group: kcp.APIs.Group, Resource: kcp.APIExports.Resource, Name: p.options.Name},
		authorizationv1.ResourceAttributes{Verb: "create", Resource: account.Resource.Resource, Subresource: "token", Namespace: account.Namespace, Name: account.Name},
	); err != nil {
		return err
	}
	// The URL may have the logical cluster's name, where tenants need the path.
	logicalCluster, err := get(ctx, p.provider, kube.Ref{Resource: kube.LogicalClusters, Name: "cluster"})
	_, inURL := connect.SplitURL(p.config.Host)
	p.plan.Path = cmp.Or(marks.Annotation(logicalCluster, kcp.PathAnnotation), inURL.String())
	return err
}

// providerServes gives WorkspaceTypes time. They come from an APIBinding, which the discovery of a new workspace lags behind.
func (p *publication) providerServes(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	for pauses := catchUp; ; {
		versions, err := p.provider.Survey.Versions(ctx, resource.GroupResource())
		if err != nil || len(versions) > 0 || resource != kcp.WorkspaceTypes || pauses.Steps <= 1 {
			return len(versions) > 0, err
		}
		if !schedule.Sleep(ctx, "discovery", pauses.Step()) {
			return false, ctx.Err()
		}
		if p.provider.Survey, err = apis.Look(ctx, p.provider.Client); err != nil {
			return false, err
		}
	}
}

func (p *publication) checkCluster(ctx context.Context) error {
	if p.cluster == nil {
		return nil
	}
	name := p.options.Name
	if p.stored != nil && p.stored.Host != p.config.Host && !p.options.Repoint {
		return fmt.Errorf("the export %q is published in the workspace at %s; choose another name, or pass --repoint if that workspace is now at %s", name, p.stored.Host, p.config.Host)
	}
	if err := p.cluster.CheckRights(ctx, append(p.plan.Prerequisites([]byte{}), p.plan.BindingManifest()), authorizationv1.ResourceAttributes{
		Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.ExportBindings.Resource, Name: name,
	}); err != nil {
		return err
	}
	served, err := p.cluster.Survey.Versions(ctx, v1alpha1.ExportBindings.GroupResource())
	if err != nil {
		return p.cluster.Explain(p.cluster.Name, err)
	}
	if len(served) == 0 && p.plan.Installed {
		return errors.New("the wsync in the cluster is too old to serve an APIExport; upgrade it first")
	}
	secret, err := p.cluster.Metadata.Find(ctx, p.plan.SecretRef())
	if err != nil {
		return p.cluster.Explain(p.cluster.Name, err)
	}
	if secret != nil && p.existing == nil && marks.Label(secret, marks.Export) != name {
		return fmt.Errorf("the cluster already has %s, which publish did not make; choose another name for the export", p.plan.SecretRef())
	}
	for _, resource := range export.Resources(p.plan.Binding) {
		if _, err := p.cluster.Syncable(ctx, schema.ParseGroupResource(resource)); err != nil {
			return err
		}
	}
	return nil
}

// checkOurs refuses to take over what wsync did not make.
func (p *publication) checkOurs(ctx context.Context) error {
	name := p.options.Name
	for _, resource := range []schema.GroupVersionResource{kcp.APIExports, kcp.WorkspaceTypes} {
		obj, err := get(ctx, p.provider, kube.Ref{Resource: resource, Name: name})
		switch {
		case err != nil:
			return err
		case obj != nil && marks.Label(obj, marks.Export) != name:
			return fmt.Errorf("the workspace already has the %s %q, which wsync did not make; choose another name", obj.GetKind(), name)
		case kube.Terminating(obj):
			return fmt.Errorf("the %s %q is being deleted; publish again once it is gone", obj.GetKind(), name)
		}
	}
	return nil
}

// checkTarget refuses a target that another cluster serves. The account tells of one whose agent has never run.
func (p *publication) checkTarget(ctx context.Context) error {
	spec := p.plan.Binding.Spec
	account, err := get(ctx, p.provider, p.plan.AccountRef())
	if err != nil {
		return err
	}
	p.settleGatewayForPods(account == nil && p.existing == nil)
	lease := naming.ExportHeartbeat(p.options.Name, spec.SyncTarget)
	holder, err := target.Holder(ctx, p.provider.Client, lease)
	if err != nil {
		return err
	}
	p.plan.Holder = marks.Annotation(account, marks.Holder)
	holder = cmp.Or(holder, p.plan.Holder)
	if p.cluster == nil {
		if holder != "" {
			p.warn("a cluster serves the target %q already (%s); for any other cluster, choose another --sync-target-name", spec.SyncTarget, holder)
		}
		return nil
	}
	clusterID, err := p.cluster.ClusterID(ctx)
	if err != nil {
		return err
	}
	if p.plan.Holder = naming.Holder(clusterID, p.options.Name); holder != "" && holder != p.plan.Holder {
		return fmt.Errorf("another cluster serves the export %q as the target %q (%s); choose another --sync-target-name, or, if that cluster is gone for good, delete the Lease %s and the ServiceAccount %s in the workspace's namespace %s",
			p.options.Name, spec.SyncTarget, holder, lease, p.plan.AccountRef().Name, naming.SystemNamespace)
	}
	return nil
}

// settleGatewayForPods sends pods through the gateway, if nobody has decided and none would roll.
func (p *publication) settleGatewayForPods(firstTime bool) {
	gateway := p.plan.Binding.Spec.Template.Gateway
	switch {
	case p.options.GatewayURL == "":
	case gateway.ForPods == nil && firstTime:
		gateway.ForPods = new(true)
		p.options.GatewayForPods = gateway.ForPods
	case gateway.ForPods == nil:
		p.warn("pods reach their workspaces directly, where a strategic merge patch may lose list items; " +
			"to send them through the gateway, which rolls the workloads, publish again with --gateway-for-pods")
	case p.plan.DropsGatewayCA():
		p.warn("pods that have not rolled may no longer be able to verify the earlier gateway; " +
			"until they have ended, publish again with both gateways' CAs in --gateway-ca-file")
	}
}
