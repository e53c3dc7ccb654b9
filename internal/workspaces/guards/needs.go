package guards

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
)

// Subject is what the guards must cover: [ByHand] or [Exported].
type Subject interface {
	needs(context.Context, *Prover) ([]need, error)
	// nextRecheck returns when to repeat the proofs that hold.
	nextRecheck(p *Prover, now time.Time) time.Time
	// lastRetry is the longest pause after a proof has failed.
	lastRetry() time.Duration
}

// ByHand is the Subject of a workspace that `wsync bind` has bound.
type ByHand struct {
	APIs []API
	// MayNotInstall is set if the workspace forbids the agent to install the list guard.
	MayNotInstall bool
}

// API is a bound resource as the workspace serves it.
type API struct {
	apis.API
	// Own is set if the workspace itself defines the resource. Any other is proved by
	// itself, as the agent may not read which APIBinding it comes from.
	Own bool
	// LosesLists is set if the resource needs the list guard.
	LosesLists bool
}

// need is one guard for one source of APIs.
type need struct {
	policy    string
	own       bool
	resources []string
	try       func(context.Context) error
	// remedy replaces the advice for a workspace that was bound by hand.
	remedy string
	// digest changes with all that the outcome depends on and that the agent can see.
	digest string
}

func (ByHand) nextRecheck(_ *Prover, now time.Time) time.Time { return now.Add(recheckAfter) }

func (ByHand) lastRetry() time.Duration { return lastRetry }

func (s ByHand) needs(ctx context.Context, p *Prover) ([]need, error) {
	var build version.Info
	if err := p.Workspace.GetPath(ctx, "/version", &build); err != nil {
		return nil, err
	}
	needs := append(p.fenceNeeds(s), p.listNeeds(s)...)
	policies := map[string]string{}
	for i := range needs {
		n := &needs[i]
		if policies[n.policy] == "" {
			digest, err := p.policyDigest(ctx, n.policy)
			if err != nil {
				return nil, err
			}
			policies[n.policy] = digest
		}
		source := ""
		if !n.own {
			source = n.resources[0]
		}
		n.digest = render.Digest([]any{p.WorkspaceID, render.Digest(build), n.policy, policies[n.policy], source})
	}
	return needs, nil
}

func (p *Prover) fenceNeeds(subject ByHand) []need {
	needs := []need{{policy: WriteFence, own: true, resources: []string{kube.Namespaces.Resource}, try: p.tryFenceOnNamespace}}
	for _, api := range subject.APIs {
		switch name := api.Resource.GroupResource().String(); {
		case !api.Namespaced: // outside the fence
		case api.Own:
			needs[0].resources = append(needs[0].resources, name)
		default:
			needs = append(needs, need{policy: WriteFence, resources: []string{name}, try: func(ctx context.Context) error { return p.tryFence(ctx, api.API) }})
		}
	}
	return needs
}

func (p *Prover) listNeeds(subject ByHand) []need {
	try := func(candidates ...*apis.API) func(context.Context) error {
		return func(ctx context.Context) error {
			err := firstAnswer(candidates, p.tryListGuard)(ctx)
			if errors.Is(err, errAccepted) && subject.MayNotInstall {
				return errNoRight
			}
			return err
		}
	}
	var needs []need
	var candidates []*apis.API
	own := need{policy: listguard.PolicyName(p.Target), own: true}
	for _, api := range subject.APIs {
		switch name := api.Resource.GroupResource().String(); {
		case !api.LosesLists, !api.Namespaced: // the agent may make a probe only in its namespace
		case api.Own:
			own.resources, candidates = append(own.resources, name), append(candidates, &api.API)
		default:
			needs = append(needs, need{policy: own.policy, resources: []string{name}, try: try(&api.API)})
		}
	}
	if len(candidates) == 0 {
		return needs
	}
	own.try = try(candidates...)
	return append([]need{own}, needs...)
}

// policyDigest covers a policy and its binding, as far as the agent may read them.
func (p *Prover) policyDigest(ctx context.Context, name string) (string, error) {
	var specs []any
	for _, resource := range []schema.GroupVersionResource{kube.Policies, kube.PolicyBindings} {
		obj, err := p.Workspace.Find(ctx, kube.Ref{Resource: resource, Name: name})
		if err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		if obj != nil {
			specs = append(specs, obj.Object["spec"])
		}
	}
	return render.Digest(specs), nil
}
