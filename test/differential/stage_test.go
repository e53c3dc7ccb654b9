package differential

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/cloud"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
)

// binding begins the name of each binding.
const binding = "tenant"

// server is a cluster or a workspace, as its user reaches it.
type server struct {
	kind string // as the table names it
	*testbed.Endpoint
	// merging takes strategic merge patches as Kubernetes does.
	merging *testbed.Endpoint
}

// stage is a cluster, and the workspaces that are bound to it with the default settings.
type stage struct {
	cluster    server
	workspaces []server
	resources  []schema.GroupVersionResource // of a state

	mu    sync.Mutex
	stops []func()
}

func (s *stage) onStop(stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops = append(s.stops, stop)
}

func (s *stage) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *stage) start(ctx context.Context, names []string) (err error) {
	var cluster *testbed.Cluster
	var group errgroup.Group
	group.Go(func() (err error) {
		cluster, err = s.startCluster(ctx, "cluster")
		return err
	})
	s.workspaces = make([]server, len(names))
	for i, name := range names {
		group.Go(func() (err error) {
			s.workspaces[i], err = s.startWorkspace(ctx, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.cluster = server{"cluster", cluster.Endpoint, cluster.Endpoint}
	if s.resources, err = stateResources(cluster.Endpoint); err != nil {
		return err
	}
	agent, err := testbed.StartAgent(ctx, runDir, cluster.AgentKubeconfig, "--log-level=debug")
	if err != nil {
		return err
	}
	s.onStop(agent.Kill)
	for i, name := range names {
		if name != "cluster" {
			if err := s.bind(ctx, binding+"-"+name, s.workspaces[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stage) startCluster(ctx context.Context, name string) (*testbed.Cluster, error) {
	dir := filepath.Join(runDir, name)
	cluster, err := testbed.StartCluster(ctx, dir, testbed.Options{
		// Each is 15 seconds by default.
		ManagerArgs: []string{"--horizontal-pod-autoscaler-sync-period=1s", "--pvclaimbinder-sync-period=2s"},
	})
	if err != nil {
		return nil, err
	}
	s.onStop(cluster.Stop)
	stop, err := cloud.Start(cluster.Client, filepath.Join(dir, "cloud.log"))
	if err != nil {
		return nil, err
	}
	s.onStop(stop)
	return cluster, cluster.Apply(ctx, cloud.Classes)
}

func (s *stage) startWorkspace(ctx context.Context, name string) (server, error) {
	switch name {
	case "cluster":
		twin, err := s.startCluster(ctx, "second-cluster")
		if err != nil {
			return server{}, err
		}
		return server{"second cluster", twin.Endpoint, twin.Endpoint}, nil
	case "plain":
		workspace, err := testbed.StartWorkspace(ctx, filepath.Join(runDir, name), testbed.Options{})
		if err != nil {
			return server{}, err
		}
		s.onStop(workspace.Stop)
		return server{plain, workspace.Endpoint, workspace.Endpoint}, nil
	case "kcp":
		return s.startKCP(ctx)
	}
	return server{}, fmt.Errorf("WSYNC_WORKSPACES has %q: use plain, kcp or cluster", name)
}

func (s *stage) startKCP(ctx context.Context) (server, error) {
	kcp, err := testbed.StartKCP(ctx, filepath.Join(runDir, "kcp"))
	if err != nil {
		return server{}, err
	}
	s.onStop(kcp.Stop)
	workspace, err := kcp.NewWorkspace(ctx, "team")
	if err != nil {
		return server{}, err
	}
	version, err := workspace.Client.Discovery().ServerVersion()
	if err != nil {
		return server{}, err
	}
	if version.Minor == "31" { // the Kubernetes release in kcp 0.26
		return server{oldKCP, workspace, workspace}, nil
	}
	gateway, err := workspace.StartGateway(ctx, runDir)
	if err != nil {
		return server{}, err
	}
	s.onStop(func() { _ = gateway.Close() })
	through, err := workspace.Through(ctx, gateway.Address, workspace.Config.BearerToken)
	return server{newKCP, workspace, through}, err
}

func (s *stage) bind(ctx context.Context, name string, workspace server) error {
	result, err := testbed.Wsync(ctx, "", "bind", name, "--from-kubeconfig", workspace.Kubeconfig, "--to-kubeconfig", s.cluster.Kubeconfig, "--wait", "--timeout=3m")
	if err != nil {
		return err
	}
	if err := result.Err(); err != nil {
		return err
	}
	// Until the guards are proved, a workspace may take a write that it later refuses.
	return testbed.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		bound, err := s.cluster.Dynamic.Resource(resource.Bindings).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return expect.Condition("Guards", "True")(bound)
	})
}
