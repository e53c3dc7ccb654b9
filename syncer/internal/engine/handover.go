package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file finds the runs that keep a namespace from moving to another target.

func (e *Engine) waitingForRuns(names []string) error {
	return waiting(fmt.Sprintf("runs to end before target %q hands the namespace over: %s", e.me(), strings.Join(names, ", ")))
}

// runsUnderWay names the copies in a namespace that must end before it can move:
// runs whose originals do not show their end, and schedules that may start one.
func (e *Engine) runsUnderWay(key report.Key, copies func(*kind) ([]*unstructured.Unstructured, error)) (names []string, err error) {
	for _, resource := range e.Renderer.Resources {
		k, traits := e.kind(resource), e.Renderer.Kind(resource)
		switch {
		case !traits.Single(), k != nil && !k.undiscovered && (k.unusable != nil || !k.cluster.Namespaced):
			continue
		case k == nil || !k.listed():
			names = append(names, resource.String())
			continue
		}
		found, err := copies(k)
		if err != nil {
			return nil, err
		}
		for _, obj := range found {
			o := k.cached(e.key(resource, key.Namespace, obj.GetName()))
			if o.setCopy(obj); !o.paired() {
				continue
			}
			if traits.Run != nil && !o.finished(o.original) ||
				traits.Schedule && (!fields.Bool(obj.Object, "spec", "suspend") || !fields.Empty(statusOf(obj)["active"])) {
				names = append(names, marks.OriginalRef(resource, obj.GetName()))
			}
		}
	}
	slices.Sort(names)
	return names, nil
}

// unwatchedRuns is runsUnderWay for resources that only the cluster can tell of for now.
// The workspace may yet serve them again, with originals that another target would run.
func (e *Engine) unwatchedRuns(ctx context.Context, key report.Key) (names []string, err error) {
	for _, k := range e.kinds() {
		if !k.traits.Single() || !k.unwatched.Namespaced {
			continue
		}
		at := kube.Ref{Resource: k.unwatched.Resource, Namespace: key.ClusterNamespace}
		found, err := listAll(ctx, e.Cluster.Client.Metadata, at)
		if err != nil {
			return nil, err
		}
		for _, obj := range found {
			// Finished ones too, as their originals may not show it. Deleting one is the way out.
			if !going(obj) && marks.IsCopy(obj, k.resource, e.binding.Name) {
				names = append(names, marks.OriginalRef(k.resource, obj.GetName()))
			}
		}
	}
	slices.Sort(names)
	return names, nil
}
