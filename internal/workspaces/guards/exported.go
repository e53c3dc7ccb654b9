package guards

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// An export has many workspaces, which all fail or are due together.
const (
	exportedRecheck   = 6 * time.Hour
	exportedLastRetry = time.Hour
)

// Exported is the Subject of an enrolled workspace. All kinds of its APIExport are one
// source of APIs, so one of them proves a policy for all. Nothing is read in between.
type Exported struct {
	// Build changes with the server's version.
	Build string
	// Fenced are the namespaced kinds of the APIExport, in the order in which to try them.
	// LoseLists are those that need the list guard. All of an export's workspaces point to the same ones.
	Fenced, LoseLists []*apis.API
}

// Add fences a namespaced kind. The easiest proofs come first: the agent can create only what it
// mirrors, and any pod spec must be valid before admission sees it.
func (s *Exported) Add(binding *v1alpha1.WorkspaceBinding, api *apis.API) {
	resource := api.Resource.GroupResource()
	if render.Mirrors(binding, resource) && kinds.For(resource, binding.Spec.Runs...).Pod == nil {
		s.Fenced = slices.Insert(s.Fenced, 0, api)
	} else {
		s.Fenced = append(s.Fenced, api)
	}
}

// GuardLists requires the list guard for the built-in kinds that have been added.
func (s *Exported) GuardLists() {
	s.LoseLists = slices.DeleteFunc(slices.Clone(s.Fenced), func(api *apis.API) bool { return !kinds.ImportedByKCP(api.Resource.GroupResource()) })
}

func (s Exported) needs(_ context.Context, p *Prover) ([]need, error) {
	const source, remedy = "the APIExport's kinds", "the provider must run `wsync publish` again"
	needs := []need{{
		policy: WriteFence, own: true, resources: []string{kube.Namespaces.Resource}, try: p.tryFenceOnNamespace,
		remedy: "the agent installs it again if it is missing, and a busy kcp may take minutes to enforce it",
	}}
	if len(s.Fenced) > 0 {
		needs = append(needs, need{policy: WriteFence, resources: []string{source}, remedy: remedy, try: firstAnswer(s.Fenced, p.tryFence)})
	}
	if len(s.LoseLists) > 0 {
		needs = append(needs, need{policy: listguard.PolicyName(p.Target), resources: []string{source}, remedy: remedy, try: firstAnswer(s.LoseLists, p.tryListGuard)})
	}
	for i, n := range needs {
		needs[i].digest = render.Digest([]any{p.WorkspaceID, s.Build, n.policy, n.resources})
	}
	return needs, nil
}

// nextRecheck gives each workspace its own times of the day, which no restart moves.
func (Exported) nextRecheck(p *Prover, now time.Time) time.Time {
	offset := naming.Spread(exportedRecheck, p.WorkspaceID)
	return now.Add(-offset).Truncate(exportedRecheck).Add(exportedRecheck + offset)
}

func (Exported) lastRetry() time.Duration { return exportedLastRetry }

// firstAnswer tries a guard on the kinds of one source, until one shows whether it is in force.
func firstAnswer(candidates []*apis.API, try func(context.Context, apis.API) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for _, api := range candidates {
			if err = try(ctx, *api); err == nil || errors.Is(err, errAccepted) {
				break
			}
		}
		return err
	}
}
