package bind

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
)

// checkResources refuses a resource that the cluster does not serve, and narrows
// the agent's rights to what the two sides call for. cluster may be nil.
func (p *Plan) checkResources(ctx context.Context, workspace, cluster *side) error {
	for i := range p.resources {
		r := &p.resources[i]
		served, err := workspace.survey.Versions(ctx, r.GroupResource)
		if err != nil {
			return workspace.Explain(workspace.name, err)
		}
		if len(served) > 0 {
			crd, err := workspace.Metadata.Find(ctx, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(r.GroupResource)})
			if err != nil {
				return workspace.Explain(workspace.name, err)
			}
			r.importable = marks.Label(crd, marks.Imported) != ""
			_, path := connect.SplitURL(workspace.Host)
			r.mayLoseLists = r.mayLoseLists && (r.importable || !path.Empty() && kinds.ImportedByKCP(r.GroupResource))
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
			r.statusInline = r.statusInline && slices.ContainsFunc(served, func(api apis.API) bool { return !api.HasStatus })
		}
	}
	return nil
}

func (s *side) versions(ctx context.Context, r *resource) ([]apis.API, error) {
	served, err := s.survey.Versions(ctx, r.GroupResource)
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

// checkRights asks beforehand whether the user may make the manifests, so that a
// missing right is found before anything is made.
func (s *side) checkRights(ctx context.Context, manifests []Manifest, more ...authorizationv1.ResourceAttributes) error {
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

// TargetHolder returns the cluster and binding that serve a target, or "".
func TargetHolder(ctx context.Context, workspace *kube.Client, target string) (string, error) {
	lease, err := workspace.Find(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace, Name: target})
	if err != nil || lease == nil {
		return "", workspace.Explain("workspace", err)
	}
	return fields.String(lease.Object, "spec", "holderIdentity"), nil
}

// checkFree refuses to take over another binding's target, or a stranger's Secret.
func (p *Plan) checkFree(ctx context.Context, workspace, cluster *side) error {
	clusterID, err := cluster.ClusterID(ctx)
	if err != nil {
		return err
	}
	target := p.Binding.Spec.SyncTarget
	holder, err := TargetHolder(ctx, workspace.Client, target)
	if err != nil {
		return err
	}
	if holder != "" && holder != naming.Holder(clusterID, p.Binding.Name) {
		return fmt.Errorf("the target %q is served by another cluster or binding (%s); choose another --sync-target-name, or, if that one is gone for good, delete the Lease %s/%s in the workspace",
			target, holder, naming.SystemNamespace, target)
	}
	secret, err := cluster.Metadata.Find(ctx, p.secretRef())
	if err == nil && secret != nil && p.Binding.UID == "" && marks.Label(secret, marks.Binding) != p.Binding.Name {
		return fmt.Errorf("the cluster already has %s, which bind did not make; choose another name for the binding", p.secretRef())
	}
	return cluster.Explain(cluster.name, err)
}

func (p *Plan) secretRef() kube.Ref {
	ref := p.Binding.Spec.KubeconfigSecretRef
	return kube.Ref{Resource: kube.Secrets, Namespace: ref.Namespace, Name: ref.Name}
}
