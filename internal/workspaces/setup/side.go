// Package setup has the steps that `wsync bind` and `wsync publish` share: reaching a
// server, checking the user's rights there, applying manifests, and issuing the agent's kubeconfig.
package setup

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/clusters/chart"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
)

// FieldManager is the same for both commands, as they share some objects.
const FieldManager = "wsync-bind"

// Side is one of the two servers.
type Side struct {
	*kube.Client
	// Name is "workspace" or "cluster".
	Name   string
	Survey *apis.Survey
}

// Reach fails unless the server answers, and lets the user in.
func Reach(ctx context.Context, config *rest.Config, name string) (*Side, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, fmt.Errorf("the %s's kubeconfig cannot be used: %w", name, err)
	}
	survey, err := apis.Look(ctx, client)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		if _, path := connect.SplitURL(client.Host); path.Empty() && name == "workspace" {
			err = fmt.Errorf("%w; if this is kcp, name a workspace with --from-cluster", err)
		}
		return nil, fmt.Errorf("the %s at %s does not exist, or is closed to this user: %w", name, client.Host, err)
	}
	return &Side{client, name, survey}, client.Explain(name, err)
}

// ApplyAll makes the manifests in order.
func (s *Side) ApplyAll(ctx context.Context, manifests []bindplan.Manifest) error {
	for _, m := range manifests {
		if err := s.Write(ctx, m, func() error {
			_, err := s.Apply(ctx, m.Resource, m.Unstructured, FieldManager)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// Write sends one manifest, waiting for a new CRD to be served.
func (s *Side) Write(ctx context.Context, m bindplan.Manifest, send func() error) error {
	err := Retry(ctx, apierrors.IsNotFound, send)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "not currently held") {
		_, rights, _ := strings.Cut(err.Error(), "\n")
		first, _, _ := strings.Cut(rights, "\n")
		return fmt.Errorf("your user in the %s cannot give the agent rights that it lacks itself, such as %s", s.Name, first)
	}
	if err != nil {
		return fmt.Errorf("applying %s in the %s: %w", m.Ref(), s.Name, s.Explain(s.Name, err))
	}
	return nil
}

// HasChart reports whether the chart's agent is in the cluster. A user who may not look is
// taken to have a cluster without it.
func (s *Side) HasChart(ctx context.Context) bool {
	agent, _ := s.Metadata.Find(ctx, kube.Ref{Resource: chart.Deployments, Namespace: naming.SystemNamespace, Name: chart.Agent})
	return marks.Label(agent, chart.InstalledBy) != ""
}
