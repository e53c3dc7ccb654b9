package bind

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
)

const fieldManager = "wsync-bind"

// side is one of the two servers.
type side struct {
	*kube.Client
	name   string
	survey *apis.Survey
}

func reach(ctx context.Context, client *kube.Client, name string) (*side, error) {
	survey, err := apis.Look(ctx, client)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		if _, path := connect.SplitURL(client.Host); path.Empty() && name == "workspace" {
			err = fmt.Errorf("%w; if this is kcp, name a workspace with --from-cluster", err)
		}
		return nil, fmt.Errorf("the %s at %s does not exist, or is closed to this user: %w", name, client.Host, err)
	}
	return &side{client, name, survey}, client.Explain(name, err)
}

// apply makes the manifests in order.
func (s *side) apply(ctx context.Context, manifests []bindplan.Manifest) error {
	for _, m := range manifests {
		if err := s.write(ctx, m, func() error {
			_, err := s.Apply(ctx, m.Resource, m.Unstructured, fieldManager)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// write sends one manifest, waiting for a new CRD to be served.
func (s *side) write(ctx context.Context, m bindplan.Manifest, send func() error) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		err = send()
		return !apierrors.IsNotFound(err), nil
	})
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "not currently held") {
		_, rights, _ := strings.Cut(err.Error(), "\n")
		first, _, _ := strings.Cut(rights, "\n")
		return fmt.Errorf("your user in the %s cannot give the agent rights that it lacks itself, such as %s", s.name, first)
	}
	if err != nil {
		return fmt.Errorf("applying %s in the %s: %w", m.Ref(), s.name, s.Explain(s.name, err))
	}
	return nil
}
