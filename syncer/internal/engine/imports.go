package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/workspaces/apiimport"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// importAPIs gives the workspace the bound resources that it lacks, and guards them. It
// returns a look at the workspace that includes them, and the failures by resource.
func (e *Engine) importAPIs(ctx context.Context) (*apis.Survey, map[schema.GroupResource]error, error) {
	workspace, err := apis.Look(ctx, e.Workspace)
	if err != nil {
		return nil, nil, err
	}
	importer := apiimport.Importer{Catalog: e.Cluster.Catalog, Workspace: e.Workspace, Target: e.binding.Spec.SyncTarget, MayWrite: e.mayImport}
	failures := map[schema.GroupResource]error{}
	var builtIns []builtInCRD
	var written []schema.GroupResource
	imported := map[schema.GroupResource]bool{}
	unsure := false // whether builtIns may lack one
	for _, resource := range e.Renderer.Resources {
		inCluster, inWorkspace, err := e.versions(ctx, workspace, resource)
		if err != nil {
			unsure = unsure || kinds.BuiltIn(resource)
			continue // pairing meets the same error
		}
		outcome, err := importer.Ensure(ctx, inCluster, inWorkspace)
		if err != nil {
			failures[resource] = fmt.Errorf("cannot import its API into the workspace: %w", e.Workspace.Explain("workspace", err))
		}
		unsure = unsure || err != nil && outcome.Definition == nil && kinds.BuiltIn(resource) && len(inWorkspace) > 0
		if outcome.Wrote {
			written = append(written, resource)
			e.wrote(report.Key{Resource: resource}, "import")
			e.Log.Info("imported an API", "resource", resource.String(), "version", outcome.Definition.Version)
		}
		imported[resource] = outcome.Definition != nil
		switch {
		case imported[resource] && kinds.BuiltIn(resource) && (outcome.Wrote || len(inWorkspace) > 0):
			builtIns = append(builtIns, builtInCRD{inCluster: inCluster, imported: outcome.Definition})
		case e.onKCP() && kinds.ImportedByKCP(resource) && len(inCluster) > 0 && len(inWorkspace) > 0:
			builtIns = append(builtIns, builtInCRD{inCluster: inCluster, inWorkspace: inWorkspace[0]})
		}
	}
	if len(written) > 0 {
		workspace = e.awaitServed(ctx, workspace, written)
	}
	if unsure {
		return workspace, failures, nil // the policy stays as it is, rather than lose a kind
	}
	e.guard(ctx, workspace, builtIns, imported, failures)
	return workspace, failures, nil
}

func (e *Engine) onKCP() bool {
	_, path := connect.SplitURL(e.Workspace.Host)
	return !path.Empty()
}

// mayImport keeps the agent from putting back what kcp removes from a workspace
// that it is deleting, and from writing to one that is not the one on record.
func (e *Engine) mayImport(ctx context.Context) error {
	if going, err := e.workspaceGoing(ctx); err != nil || going {
		return cmp.Or(err, errors.New("the workspace is being deleted"))
	}
	return e.Monitor.Check(ctx)
}

// awaitServed gives new CRDs a moment, so that they are not reported as missing.
func (e *Engine) awaitServed(ctx context.Context, workspace *apis.Survey, resources []schema.GroupResource) *apis.Survey {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 8*time.Second, true, func(ctx context.Context) (bool, error) {
		next, err := apis.Look(ctx, e.Workspace)
		if err != nil {
			return false, err
		}
		missing := slices.ContainsFunc(resources, func(resource schema.GroupResource) bool {
			served, _ := next.Versions(ctx, resource)
			return len(served) == 0
		})
		if ctx.Err() == nil {
			workspace = next
		}
		return !missing, nil
	})
	return workspace
}
