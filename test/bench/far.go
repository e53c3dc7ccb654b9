package main

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/wsync-dev/wsync/test/testbed"
)

// distance is the round trip between a far agent and its workspace.
const distance = 50 * time.Millisecond

// measureFar compares one agent with itself. Its link passes the same relay with and without the delay.
func measureFar(ctx context.Context, s *stage) error {
	s.keepsCopies = true
	link, way, err := s.linkToWorkspace()
	floorNamespace, namespaceErr := s.floorNamespace(ctx)
	if err := cmp.Or(err, namespaceErr); err != nil {
		return err
	}
	return s.serveFrom(ctx, way, func(a *agent, mapped string) error {
		measureAt := func(delay time.Duration) (latencies, rollout, error) {
			link.Delay(delay)
			took, err := s.sampleLatencies(ctx, a, floorNamespace, mapped)
			if err != nil {
				return took, rollout{}, err
			}
			rolled, err := s.rollOutAndDropEvents(ctx, s.scaled(rolloutSize), a)
			return took, rolled, err
		}
		if err := s.warmUp(ctx, a); err != nil {
			return err
		}
		for range s.runs {
			near, nearRollout, nearErr := measureAt(0)
			far, farRollout, farErr := measureAt(distance)
			if err := cmp.Or(nearErr, farErr); err != nil {
				return err
			}
			s.figures.compare("Deployments a second until all show as available, against loopback", atLeast(0.9), farRollout.available, nearRollout.available)
			s.figures.compare("the same, until all pods show as ready too", goal{}, farRollout.podsReady, nearRollout.podsReady)
			s.figures.compare("what the distance adds to a create's way down, against a round trip, ms", atMost(1), far.down-near.down, milliseconds(distance))
			s.figures.compare("what it adds to a status's way up, ms", atMost(1), far.up-near.up, milliseconds(distance))
			s.figures.noteShares("for those single Deployments", far.used)
		}
		return nil
	})
}

// linkToWorkspace returns a relay to the workspace's server, and an endpoint whose kubeconfig goes by way of that.
func (s *stage) linkToWorkspace() (*testbed.Balancer, *testbed.Endpoint, error) {
	server, urlErr := url.Parse(s.workspace.Config.Host)
	config, err := clientcmd.LoadFromFile(s.workspace.Kubeconfig)
	if err := cmp.Or(urlErr, err); err != nil {
		return nil, nil, err
	}
	link, err := testbed.StartBalancer(server.Host)
	if err != nil {
		return nil, nil, err
	}
	s.onStop(link.Stop)
	server.Host = link.Address
	for _, cluster := range config.Clusters {
		cluster.Server = server.String()
	}
	way := *s.workspace
	way.Kubeconfig = filepath.Join(s.dir, "far.kubeconfig")
	return link, &way, clientcmd.WriteToFile(*config, way.Kubeconfig)
}
