package bind

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/target"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// establishTime is twice what a server takes to establish a CRD.
const establishTime = 10 * time.Second

// check finds what would make the bind fail, before anything is written.
func check(ctx context.Context, plan *bindplan.Plan, workspace, cluster *side) error {
	policies, err := workspace.survey.Versions(ctx, kube.Policies.GroupResource())
	if err == nil && !slices.ContainsFunc(policies, func(api apis.API) bool { return api.Resource == kube.Policies }) {
		err = fmt.Errorf("the workspace at %s does not serve admission policies: it must be Kubernetes 1.30 or kcp 0.26, or newer; on kcp, name a workspace with --from-cluster", workspace.Host)
	}
	if err != nil {
		return workspace.Explain(workspace.name, err)
	}
	if err := workspace.checkRights(ctx, plan.WorkspaceHalf(), authorizationv1.ResourceAttributes{
		Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: naming.SystemNamespace, Name: naming.Agent(plan.Binding.Spec.SyncTarget),
	}); err != nil {
		return err
	}
	if cluster != nil {
		if err := cluster.checkRights(ctx, append(plan.Prerequisites([]byte{}), plan.BindingManifest(false)), authorizationv1.ResourceAttributes{
			Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.WorkspaceBindings.Resource, Name: plan.Binding.Name,
		}); err != nil {
			return err
		}
		if err := checkFree(ctx, plan, workspace, cluster); err != nil {
			return err
		}
	}
	return checkResources(ctx, plan, workspace, cluster)
}

// checkResources refuses a resource that the cluster does not serve, and narrows
// the agent's rights to what the two sides call for. cluster may be nil.
func checkResources(ctx context.Context, plan *bindplan.Plan, workspace, cluster *side) error {
	for i := range plan.Resources {
		r := &plan.Resources[i]
		served, err := workspace.survey.Versions(ctx, r.GroupResource)
		if err != nil {
			return workspace.Explain(workspace.name, err)
		}
		if len(served) > 0 {
			crd, err := workspace.Metadata.Find(ctx, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(r.GroupResource)})
			if err != nil {
				return workspace.Explain(workspace.name, err)
			}
			r.Importable = marks.Label(crd, marks.Imported) != ""
			_, path := connect.SplitURL(workspace.Host)
			r.MayLoseLists = r.MayLoseLists && (r.Importable || !path.Empty() && kinds.ImportedByKCP(r.GroupResource))
		}
		if cluster != nil {
			inCluster, err := cluster.versions(ctx, r)
			if err != nil {
				return err
			}
			if len(served) == 0 {
				served = inCluster
			}
		}
		if len(served) > 0 {
			r.StatusInline = r.StatusInline && slices.ContainsFunc(served, func(api apis.API) bool { return !api.HasStatus })
		}
	}
	return nil
}

func (s *side) versions(ctx context.Context, r *bindplan.Resource) ([]apis.API, error) {
	served, err := s.survey.Versions(ctx, r.GroupResource)
	if err == nil && len(served) == 0 {
		served, err = s.awaitCRD(ctx, r.GroupResource)
	}
	switch {
	case err != nil:
		return nil, s.Explain(s.name, err)
	case len(served) > 0 && !served[0].Watchable():
		return nil, fmt.Errorf("%s cannot be synced: it cannot be listed and watched", r.GroupResource)
	case len(served) > 0:
		return served, nil
	}
	if meant := s.survey.Suggest(ctx, r.String()); meant != "" {
		return nil, fmt.Errorf("the cluster does not serve the resource %q; did you mean %q?", r.String(), meant)
	}
	return nil, fmt.Errorf("the cluster does not serve the resource %q; name it as plural.group, and install its CRD there first", r.String())
}

// awaitCRD waits for a resource whose CRD exists: a server takes a moment to serve a new
// one. It returns no versions if there is no CRD, or if the user may not see it.
func (s *side) awaitCRD(ctx context.Context, resource schema.GroupResource) (served []apis.API, err error) {
	crd, err := s.Metadata.Find(ctx, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(resource)})
	if apierrors.IsForbidden(err) || err == nil && crd == nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	waited := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, establishTime, true, func(context.Context) (bool, error) {
		var survey *apis.Survey
		if survey, err = apis.Look(ctx, s.Client); err == nil {
			s.survey = survey
			served, err = survey.Versions(ctx, resource)
		}
		return len(served) > 0, nil
	})
	if waited != nil && err == nil {
		err = fmt.Errorf("it has the CRD %[1]s, but has not served it within %[2]s; see `kubectl describe crd %[1]s`", crd.GetName(), establishTime)
	}
	return served, err
}

// checkRights asks beforehand whether the user may make the manifests, so that a
// missing right is found before anything is made.
func (s *side) checkRights(ctx context.Context, manifests []bindplan.Manifest, more ...authorizationv1.ResourceAttributes) error {
	var needed []authorizationv1.ResourceAttributes
	for _, m := range manifests {
		for _, verb := range []string{"create", "patch"} {
			needed = append(needed, authorizationv1.ResourceAttributes{
				Verb: verb, Group: m.Resource.Group, Resource: m.Resource.Resource, Namespace: m.GetNamespace(), Name: m.GetName(),
			})
		}
	}
	for _, right := range append(needed, more...) {
		allowed, err := s.Allowed(ctx, right)
		if err != nil {
			return s.Explain(s.name, err)
		}
		if !allowed {
			what := strings.TrimSuffix(strings.TrimSuffix(right.Resource+"."+right.Group, ".")+"/"+right.Subresource, "/")
			if right.Namespace != "" {
				what += " in namespace " + right.Namespace
			}
			return fmt.Errorf("your user in the %s may not %s %s; nothing was changed", s.name, right.Verb, what)
		}
	}
	return nil
}

// checkFree refuses to take over another binding's target, or a stranger's Secret.
func checkFree(ctx context.Context, plan *bindplan.Plan, workspace, cluster *side) error {
	clusterID, err := cluster.ClusterID(ctx)
	if err != nil {
		return err
	}
	name := plan.Binding.Spec.SyncTarget
	holder, err := target.Holder(ctx, workspace.Client, name)
	if err != nil {
		return err
	}
	if holder != "" && holder != naming.Holder(clusterID, plan.Binding.Name) {
		return fmt.Errorf("the target %q is served by another cluster or binding (%s); choose another --sync-target-name, or, if that one is gone for good, delete the Lease %s/%s in the workspace",
			name, holder, naming.SystemNamespace, name)
	}
	secret, err := cluster.Metadata.Find(ctx, plan.SecretRef())
	if err == nil && secret != nil && plan.Binding.UID == "" && marks.Label(secret, marks.Binding) != plan.Binding.Name {
		return fmt.Errorf("the cluster already has %s, which bind did not make; choose another name for the binding", plan.SecretRef())
	}
	return cluster.Explain(cluster.name, err)
}
