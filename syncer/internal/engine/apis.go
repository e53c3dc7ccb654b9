package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// How soon the APIs of both sides are looked at again.
const (
	surveyAfterChange = time.Second // discovery lags behind a CRD
	surveyWhenBroken  = 15 * time.Second
	surveyAtRest      = 5 * time.Minute
)

// pairing is how the two sides serve one resource. A side that does not is zero.
type pairing struct {
	cluster, workspace apis.API
	// workspaceCRD is the UID of the CRD behind a precious resource, if any.
	workspaceCRD types.UID
	// schemaPaths are the pod templates that a custom kind's CRD shows.
	schemaPaths []string
	// unusable is why the resource cannot be synced.
	unusable error
	// undiscovered is set if that is only because a side has yet to say what it serves.
	undiscovered bool
	// unwatched is where the cluster may have copies of an unusable resource.
	unwatched apis.API
}

func (p pairing) same(other pairing) bool {
	type identity struct {
		resource      schema.GroupVersionResource
		status, scale bool
	}
	of := func(api apis.API) identity { return identity{api.Resource, api.HasStatus, api.HasScale} }
	return of(p.cluster) == of(other.cluster) && of(p.workspace) == of(other.workspace) && of(p.unwatched) == of(other.unwatched) &&
		p.workspaceCRD == other.workspaceCRD && slices.Equal(p.schemaPaths, other.schemaPaths) && fmt.Sprint(p.unusable) == fmt.Sprint(other.unusable)
}

// followAPIs keeps one kind running for each resource, in a version that both
// sides serve, until ctx ends.
func (e *Engine) followAPIs(ctx context.Context) {
	defer func() {
		for _, k := range e.kinds() {
			k.stop()
		}
	}()
	delay := 100 * time.Millisecond
	for {
		wait := delay
		switch well := e.survey(ctx); {
		case well && delay > surveyAfterChange:
			wait = surveyAtRest
			e.dropEndedRuns(ctx)
		case well:
			wait, delay = surveyAfterChange, surveyAfterChange // one more look will do
		}
		delay = min(2*delay, surveyWhenBroken)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		case <-e.resurvey:
			delay = surveyAfterChange
		}
		if !schedule.Woke(ctx, "discovery") {
			return
		}
	}
}

// survey pairs the APIs anew, and reports whether all resources are well.
func (e *Engine) survey(ctx context.Context) (well bool) {
	well = e.resolveTemplates(ctx)
	earlier := e.proofs.subject.Load()
	workspace, importFailures, lookErr := e.importAPIs(ctx)
	// A failed request may have cut the guards short, and yet not recur in the pairing.
	well = well && e.proofs.subject.Load() != earlier
	for _, resource := range e.Renderer.Resources {
		next, err := pairing{}, e.Workspace.Explain("workspace", lookErr)
		if err == nil {
			next, err = e.pair(ctx, workspace, resource)
		}
		if ctx.Err() != nil {
			return false
		}
		running := e.kind(resource)
		switch {
		case err != nil && running == nil:
			e.replaceKind(ctx, resource, pairing{unusable: err, undiscovered: true})
		case err != nil:
			// Not knowing is no reason to stop what runs.
		case running == nil || !running.same(next):
			e.replaceKind(ctx, resource, next)
		}
		if err == nil {
			e.kind(resource).setImportFailure(importFailures[resource])
		} else {
			e.kind(resource).discoveryFailedAt.Store(time.Now().UnixNano())
		}
		well = well && err == nil && e.kind(resource).trouble() == nil
	}
	return well
}

func (e *Engine) versions(ctx context.Context, workspace *apis.Survey, resource schema.GroupResource) (inCluster, inWorkspace []apis.API, err error) {
	if inCluster, err = e.Cluster.Versions(ctx, resource); err != nil {
		return nil, nil, err
	}
	inWorkspace, err = workspace.Versions(ctx, resource)
	return inCluster, inWorkspace, e.Workspace.Explain("workspace", err)
}

func (e *Engine) pair(ctx context.Context, workspace *apis.Survey, resource schema.GroupResource) (pairing, error) {
	inCluster, inWorkspace, err := e.versions(ctx, workspace, resource)
	if err != nil {
		return pairing{}, err
	}
	p := match(inCluster, inWorkspace)
	if p.unusable == nil && e.Renderer.Kind(resource).Precious {
		p.workspaceCRD, _, err = findCRD(ctx, e.Workspace, resource)
	}
	if p.unusable == nil && !kinds.BuiltIn(resource) {
		p.schemaPaths, err = e.Cluster.SchemaPaths(ctx, p.cluster.Resource)
	}
	return p, err
}

func match(inCluster, inWorkspace []apis.API) pairing {
	cluster, workspace, common := apis.Common(inCluster, inWorkspace)
	var unusable error
	switch {
	case len(inCluster) == 0:
		unusable = errors.New("the cluster does not serve this resource")
	case len(inWorkspace) == 0:
		unusable = errors.New("the workspace does not serve this resource")
	case !common:
		unusable = fmt.Errorf("no common version: the cluster serves %s, and the workspace %s", apis.VersionNames(inCluster), apis.VersionNames(inWorkspace))
	case cluster.Namespaced != workspace.Namespaced:
		unusable = errors.New("it is namespaced on one side and cluster-scoped on the other")
	case !cluster.Watchable() || !workspace.Watchable():
		return pairing{unusable: errors.New("it cannot be listed and watched")}
	default:
		return pairing{cluster: cluster, workspace: workspace}
	}
	p := pairing{unusable: unusable}
	if len(inWorkspace) > 0 && inWorkspace[0].Watchable() {
		// Its originals are still watched, so that each can be told why it waits.
		p.workspace = inWorkspace[0]
	}
	if len(inCluster) > 0 && inCluster[0].Watchable() {
		p.unwatched = inCluster[0]
	}
	return p
}

// findCRD reads the CRD behind a resource. A built-in one has no UID.
func findCRD(ctx context.Context, client *kube.Client, resource schema.GroupResource) (uid types.UID, going bool, err error) {
	crd, err := client.Metadata.Find(ctx, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(resource)})
	if err != nil || crd == nil {
		return "", false, err
	}
	return crd.GetUID(), crd.GetDeletionTimestamp() != nil, nil
}

func (e *Engine) replaceKind(ctx context.Context, resource schema.GroupResource, p pairing) {
	if old := e.kind(resource); old != nil {
		old.stop()
		e.ledger.ForgetResource(resource)
	}
	k := e.newKind(resource, p)
	e.kindsMu.Lock()
	e.kindByKey[resource] = k
	e.kindsMu.Unlock()
	k.start(ctx)
	if p.unusable != nil {
		e.Log.Warn("cannot sync a resource", "resource", resource.String(), "cause", p.unusable)
	}
	e.Changed()
}
