package bind

import (
	"context"
	"fmt"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
)

// repairPatches installs listguard's mutating policy on a kcp that serves such. Syncing
// does not depend on it, so a failure is only a warning.
func repairPatches(ctx context.Context, plan *bindplan.Plan, workspace *side) (warnings []string) {
	if plan.Plain || !slices.ContainsFunc(plan.Resources, func(r bindplan.Resource) bool { return r.MayLoseLists }) {
		return nil
	}
	served, err := workspace.survey.Versions(ctx, listguard.MutatingPolicies.GroupResource())
	if slices.ContainsFunc(served, func(api apis.API) bool { return api.Resource == listguard.MutatingPolicies }) {
		err = listguard.Repair(ctx, workspace.Client, fieldManager)
	}
	if err == nil {
		return nil
	}
	return []string{fmt.Sprintf("without the mutating admission policy %s, `kubectl delete --cascade=orphan` waits for the agent, and `helm upgrade --force` may be refused: %v",
		listguard.RepairName, workspace.Explain(workspace.name, err))}
}
