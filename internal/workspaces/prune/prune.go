// Package prune deletes old finished runs. It is an ordinary client of one API
// server: in a pod with the workspace's identity it deletes originals, and their
// copies follow.
package prune

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// pageSize is small since a PipelineRun's status can take a hundred kilobytes.
const pageSize = 100

// Request says what to prune.
type Request struct {
	Client *kube.Client
	// Namespace is where to look; empty for everywhere.
	Namespace string
	// Resources are runs, from ParseResources. One that is not served is skipped.
	Resources []schema.GroupResource
	// Limits has an entry for each namespace that may be pruned.
	Limits map[string]Limits
	// DryRun has the server check each deletion without carrying it out.
	DryRun bool
	// Deleted is told of each deletion.
	Deleted func(kind, namespace, name string)
}

// ParseResources reads names of the form plural.group, and refuses a resource
// of which the pruner cannot tell when it has finished.
func ParseResources(names []string) ([]schema.GroupResource, error) {
	var resources []schema.GroupResource
	for _, name := range names {
		resource := schema.ParseGroupResource(name)
		if kinds.For(resource).Run == nil {
			return nil, fmt.Errorf("%q is not a kind of run that wsync knows, such as jobs.batch or pipelineruns.tekton.dev", name)
		}
		if !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

// Prune deletes the runs beyond the limits. It does all that it can, and returns
// what went wrong.
func Prune(ctx context.Context, request Request) (problems []error) {
	survey, err := apis.Look(ctx, request.Client)
	if err != nil {
		return []error{request.Client.Explain("workspace", err)}
	}
	for _, resource := range request.Resources {
		served, err := survey.Versions(ctx, resource)
		if err != nil {
			problems = append(problems, err)
		}
		if len(served) > 0 {
			problems = append(problems, request.prune(ctx, served[0])...)
		}
		if ctx.Err() != nil {
			return append(problems, context.Cause(ctx))
		}
	}
	return problems
}

func (r Request) prune(ctx context.Context, api apis.API) (problems []error) {
	found, err := r.candidates(ctx, api.Resource)
	if err != nil {
		return []error{fmt.Errorf("listing %s: %w", api.Resource.GroupResource(), err)}
	}
	var options metav1.DeleteOptions
	if r.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	for _, namespace := range slices.Sorted(maps.Keys(r.Limits)) {
		for _, run := range surplus(found[namespace], r.Limits[namespace], time.Now()) {
			switch err := r.Client.Delete(ctx, api.Resource, &run.ObjectMeta, options); {
			case err == nil:
				r.Deleted(api.Kind, run.Namespace, run.Name)
			case ctx.Err() != nil:
				return problems
			case kube.IsGone(err, run.Name), apierrors.IsConflict(err): // or the name is now another run's
			default:
				problems = append(problems, fmt.Errorf("deleting %s %s/%s: %w", api.Kind, run.Namespace, run.Name, err))
			}
		}
	}
	return problems
}

// candidates returns, by namespace, the runs that may be pruned.
func (r Request) candidates(ctx context.Context, resource schema.GroupVersionResource) (map[string][]candidate, error) {
	run, found := kinds.For(resource.GroupResource()).Run, map[string][]candidate{}
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := r.Client.List(ctx, kube.Ref{Resource: resource, Namespace: r.Namespace}, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if c, ok := consider(run, &page.Items[i]); ok {
				found[c.Namespace] = append(found[c.Namespace], c)
			}
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return found, nil
		}
	}
}
