package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

// surveyMaxAge lets bindings that ask at the same time share an answer.
const surveyMaxAge = 500 * time.Millisecond

type discovery struct {
	surveyMu   sync.Mutex
	survey     *apis.Survey
	surveyedAt time.Time

	kinds sync.Map // schema.GroupVersionKind to apis.API
	paths sync.Map // schema.GroupVersionResource to Paths
}

// Paths are the fields that a custom kind's CRD gives a meaning.
type Paths struct {
	// PodTemplates has a dotted path for each, and Replicas is the one that the scale subresource names.
	PodTemplates, Replicas []string
	// of is the state of the CRD that they were found in.
	of string
}

func (c *Cluster) ask(ctx context.Context, question func(*apis.Survey) ([]apis.API, error)) ([]apis.API, error) {
	c.Client.Scheduler.Lock(&c.surveyMu)
	defer c.surveyMu.Unlock()
	if time.Since(c.surveyedAt) > surveyMaxAge {
		survey, err := apis.LookStrictly(ctx, c.Client)
		if err != nil {
			return nil, c.Client.Explain("cluster", err)
		}
		c.survey, c.surveyedAt = survey, time.Now()
	}
	answer, err := question(c.survey)
	if err != nil {
		c.surveyedAt = time.Time{}
	}
	return answer, c.Client.Explain("cluster", err)
}

// Versions returns the versions in which the cluster serves a resource.
func (c *Cluster) Versions(ctx context.Context, resource schema.GroupResource) ([]apis.API, error) {
	return c.ask(ctx, func(survey *apis.Survey) ([]apis.API, error) { return survey.Versions(ctx, resource) })
}

// Resolve returns the resource of a kind, which does not change once it is known.
func (c *Cluster) Resolve(ctx context.Context, kind schema.GroupVersionKind) (api apis.API, served bool, err error) {
	if known, ok := c.kinds.Load(kind); ok {
		return known.(apis.API), true, nil
	}
	found, err := c.ask(ctx, func(survey *apis.Survey) ([]apis.API, error) { return survey.OfKind(ctx, kind) })
	if len(found) == 0 {
		return api, false, err
	}
	c.kinds.Store(kind, found[0])
	return found[0], true, nil
}

// Paths reads those of a custom kind.
func (c *Cluster) Paths(ctx context.Context, resource schema.GroupVersionResource) (Paths, error) {
	ref := kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(resource.GroupResource())}
	crd, err := c.Client.Metadata.Find(ctx, ref)
	if err != nil || crd == nil {
		return Paths{}, c.Client.Explain("cluster", err)
	}
	state := fmt.Sprint(crd.GetUID(), crd.GetGeneration())
	if known, ok := c.paths.Load(resource); ok && known.(Paths).of == state {
		return known.(Paths), nil
	}
	if crd, err = c.Client.Get(ctx, ref); err != nil {
		return Paths{}, c.Client.Explain("cluster", err)
	}
	found := Paths{kinds.SchemaPaths(crd.Object, resource.Version), kinds.ScalePath(crd.Object, resource.Version), state}
	c.paths.Store(resource, found)
	return found, nil
}
