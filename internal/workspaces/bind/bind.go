// Package bind connects a workspace to a cluster: it makes the objects that each
// side needs, or prints them.
package bind

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

const fieldManager = "wsync-bind"

// Result is what Bind did.
type Result struct {
	Binding *v1alpha1.WorkspaceBinding
	// ClusterHalf is left for the caller to deliver if there was no cluster.
	ClusterHalf []Manifest
	Warnings    []string
}

// Bind makes both halves, or with a nil cluster only the workspace's. It checks
// all that it can before the first write, and a second call finishes whatever
// the first left undone.
func Bind(ctx context.Context, request Request, workspaceConfig *rest.Config, clusterClient *kube.Client) (*Result, error) {
	plan, err := NewPlan(request, nil)
	if err != nil {
		return nil, err
	}
	workspaceConfig = rest.CopyConfig(workspaceConfig)
	if err := cmp.Or(rest.LoadTLSFiles(workspaceConfig), connect.CheckSecure(workspaceConfig)); err != nil {
		return nil, fmt.Errorf("the workspace's kubeconfig cannot be used: %w", err)
	}
	workspaceClient, err := kube.New(workspaceConfig)
	if err != nil {
		return nil, fmt.Errorf("the workspace's kubeconfig cannot be used: %w", err)
	}
	workspace, err := reach(ctx, workspaceClient, "workspace")
	if err != nil {
		return nil, err
	}
	var cluster *side
	if clusterClient != nil {
		if cluster, err = reach(ctx, clusterClient, "cluster"); err != nil {
			return nil, err
		}
		if plan, err = planFor(ctx, request, cluster); err != nil {
			return nil, err
		}
		// A user who may not look is taken to have a cluster without it.
		agent, _ := cluster.Metadata.Find(ctx, kube.Ref{Resource: chart.Deployments, Namespace: naming.SystemNamespace, Name: chart.Agent})
		plan.installed = marks.Label(agent, chart.InstalledBy) != ""
	}
	if _, stored := plan.storedKubeconfig(ctx, cluster); stored != nil && stored.Host != workspaceConfig.Host && !request.Repoint {
		return nil, fmt.Errorf("binding %q is for the workspace at %s; choose another name, or pass --repoint if that workspace is now at %s", request.Name, stored.Host, workspaceConfig.Host)
	}
	if err := plan.check(ctx, workspace, cluster); err != nil {
		return nil, err
	}
	return plan.carryOut(ctx, workspaceConfig, workspace, cluster)
}

// planFor builds on the binding that the cluster has, if any.
func planFor(ctx context.Context, request Request, cluster *side) (*Plan, error) {
	obj, err := cluster.Get(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings, Name: request.Name})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return NewPlan(request, nil) // a missing right is named by the check that follows
	}
	if err != nil {
		return nil, cluster.Explain(cluster.name, err)
	}
	existing, err := kube.As[v1alpha1.WorkspaceBinding](obj)
	if err != nil {
		return nil, err
	}
	return NewPlan(request, existing)
}

func (p *Plan) check(ctx context.Context, workspace, cluster *side) error {
	policies, err := workspace.survey.Versions(ctx, kube.Policies.GroupResource())
	if err == nil && !slices.ContainsFunc(policies, func(api apis.API) bool { return api.Resource == kube.Policies }) {
		err = fmt.Errorf("the workspace at %s does not serve admission policies: it must be Kubernetes 1.30 or kcp 0.26, or newer; on kcp, name a workspace with --from-cluster", workspace.Host)
	}
	if err != nil {
		return workspace.Explain(workspace.name, err)
	}
	if err := workspace.checkRights(ctx, p.WorkspaceHalf(), authorizationv1.ResourceAttributes{
		Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: naming.SystemNamespace, Name: naming.Agent(p.Binding.Spec.SyncTarget),
	}); err != nil {
		return err
	}
	if cluster != nil {
		if err := cluster.checkRights(ctx, append(p.groundwork([]byte{}), p.bindingManifest(false)), authorizationv1.ResourceAttributes{
			Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.WorkspaceBindings.Resource, Name: p.Binding.Name,
		}); err != nil {
			return err
		}
		if err := p.checkFree(ctx, workspace, cluster); err != nil {
			return err
		}
	}
	return p.checkResources(ctx, workspace, cluster)
}

func (p *Plan) carryOut(ctx context.Context, config *rest.Config, workspace, cluster *side) (*Result, error) {
	half := p.WorkspaceHalf()
	if target := half[len(half)-1]; p.selector == nil {
		// Applying it again without a selector would remove the one that it has.
		if existing, err := workspace.Get(ctx, target.Ref()); err == nil && existing.GetDeletionTimestamp() == nil {
			half = half[:len(half)-1]
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, workspace.Explain(workspace.name, err)
		}
	}
	if err := workspace.apply(ctx, half); err != nil {
		return nil, err
	}
	result := &Result{Binding: p.Binding, Warnings: p.podWarnings(ctx, config)}
	kubeconfig := p.usableKubeconfig(ctx, config, cluster)
	if kubeconfig == nil {
		token, expires, err := workspace.RequestToken(ctx, naming.SystemNamespace, naming.Agent(p.Binding.Spec.SyncTarget), "", connect.AgentTokenLifetime)
		if err != nil {
			return nil, fmt.Errorf("requesting the agent's token: %w", workspace.Explain(workspace.name, err))
		}
		if life := time.Until(expires); life < connect.AgentTokenLifetime/3 {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"the workspace limits tokens to %s; if the agent is cut off for half of that, it may need `wsync bind` again", life.Round(time.Minute)))
		}
		if kubeconfig, err = connect.Kubeconfig(
			&clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName},
			&clientcmdapi.AuthInfo{Token: token}, ""); err != nil {
			return nil, err
		}
	}
	if result.ClusterHalf = p.ClusterHalf(kubeconfig); cluster == nil {
		return result, nil
	}
	if err := cluster.apply(ctx, p.groundwork(kubeconfig)); err != nil {
		return nil, err
	}
	// The agent may well have these rights from elsewhere.
	if err := cluster.apply(ctx, p.grant()); err != nil {
		result.Warnings = append(result.Warnings, "the agent may lack rights in the cluster for what the binding adds to the defaults: "+err.Error())
	}
	return result, p.applyBinding(ctx, cluster)
}

func (p *Plan) applyBinding(ctx context.Context, cluster *side) error {
	if fromChart(p.Binding) {
		return p.resume(ctx, cluster)
	}
	if len(p.presets) > 0 {
		if err := p.storePresets(ctx, cluster); err != nil {
			return err
		}
	}
	if err := cluster.apply(ctx, []Manifest{p.bindingManifest(false)}); err != nil {
		return err
	}
	return p.resume(ctx, cluster)
}

// resume puts a binding back in service whose unbind was cut short.
func (p *Plan) resume(ctx context.Context, cluster *side) error {
	if p.Binding.Annotations[marks.Unbinding] == "" {
		return nil
	}
	return cluster.Annotate(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings, Name: p.Binding.Name}, marks.Unbinding, "")
}

func (p *Plan) podWarnings(ctx context.Context, config *rest.Config) []string {
	renderer, err := render.New(p.Binding, config.Host)
	if err != nil {
		return nil // the binding may use plugins that only its agent has
	}
	access, err := connect.ForPods(ctx, config, "", renderer.Identity.Address, renderer.Identity.CABundle)
	if err == nil {
		err = access.Check(ctx, config)
	}
	if err != nil {
		return []string{err.Error()}
	}
	return nil
}
