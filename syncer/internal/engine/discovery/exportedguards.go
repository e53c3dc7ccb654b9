package discovery

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/version"

	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/syncer/internal/answers"
)

// guard has an enrolled workspace's guards proved. It installs none: a kcp that loses list items
// applies only the provider's policies to bound kinds, and `wsync publish` installs those.
func (x exportedAPIs) guard(ctx context.Context, workspace *boundAPIs) (err error) {
	var subject guards.Exported
	var builtIns []apis.API
	for _, resource := range x.env.Renderer.Resources {
		if workspace.binding.SchemaOf(resource) == "" {
			continue
		}
		served, err := workspace.Versions(ctx, resource)
		if err != nil {
			return nil // the resource's Finding reports it
		}
		if !served[0].Namespaced {
			continue
		}
		subject.Add(x.env.Binding, &served[0])
		if kinds.ImportedByKCP(resource) {
			builtIns = append(builtIns, served[0])
		}
	}
	if subject.Build, err = x.build(ctx); err != nil {
		return err
	}
	lossy, err := x.losesLists(ctx, subject.Build, builtIns)
	if err != nil {
		return fmt.Errorf("trying how the workspace patches lists: %w", err)
	}
	if lossy {
		subject.GuardLists()
	}
	x.proofs.request(subject)
	x.guarded = true
	return nil
}

// build returns a digest of the version of the workspace's shard.
func (x exportedAPIs) build(ctx context.Context) (string, error) {
	return x.shared.builds.Get(ctx, x.env.Binding.Spec.Enrolment.Endpoint, func(bool) (answers.Answer[string], error) {
		var server version.Info
		err := x.env.Workspace.GetPath(ctx, "/version", &server)
		return answers.Answer[string]{Value: render.Digest(server), Lasts: serverFactsLast}, err
	})
}

// losesLists keeps the outcome in each binding's record, since a probe writes, and a restart must not.
func (x exportedAPIs) losesLists(ctx context.Context, build string, builtIns []apis.API) (bool, error) {
	keeper := x.env.Monitor.Keeper
	known := keeper.Record().ListProbe
	lossy, err := x.shared.lossy.Get(ctx, build, func(bool) (answer answers.Answer[bool], err error) {
		answer = answers.Answer[bool]{Value: known.Lossy, Lasts: discoveryLasts}
		if known.Build != build {
			answer.Value, err = x.probe(ctx, builtIns)
		}
		return answer, err
	})
	if errors.Is(err, listguard.ErrNothingToProbe) {
		return false, nil // no kind has containers to lose
	}
	if outcome := (record.ListProbe{Build: build, Lossy: lossy}); err == nil && outcome != known {
		err = keeper.Update(ctx, func(r *record.Record) { r.ListProbe = outcome })
	}
	return lossy, err
}

// probe takes no refusal for an outcome, as a tenant's own policy could be behind that.
func (x exportedAPIs) probe(ctx context.Context, builtIns []apis.API) (lossy bool, _ error) {
	for _, api := range builtIns {
		resource := api.Resource.GroupResource()
		if x.env.Renderer.Kind(resource).Pod == nil {
			continue
		}
		inCluster, err := x.cluster.Versions(ctx, resource)
		if err != nil {
			return false, err
		}
		if len(inCluster) == 0 {
			continue
		}
		_, candidates, err := x.listKinds(ctx, []builtInCRD{{inCluster: inCluster, inWorkspace: api}})
		if err != nil {
			return false, err
		}
		if lossy, err = listguard.Probe(ctx, x.env.Workspace, x.env.Target(), candidates); !errors.Is(err, listguard.ErrNothingToProbe) {
			return lossy, err
		}
	}
	return false, listguard.ErrNothingToProbe
}
