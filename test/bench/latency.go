package main

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed"
)

// samples is how many single objects are timed in one run.
const samples = 15

// serve calls measure with a ready agent, and the mapped namespace of a new binding
// of the workspace. It then ends both, and removes the copies.
func (s *stage) serve(ctx context.Context, measure func(a *agent, mapped string) error) error {
	return s.serveFrom(ctx, s.workspace, measure)
}

// serveFrom is serve for an agent that takes another way to the workspace.
func (s *stage) serveFrom(ctx context.Context, way *testbed.Endpoint, measure func(a *agent, mapped string) error) error {
	binding, err := s.bind(ctx, way)
	if err != nil {
		return err
	}
	a, err := s.startAgent(ctx)
	if err != nil {
		return err
	}
	mapped, err := s.mapped(ctx, binding)
	if err := cmp.Or(err, s.awaitReady(ctx, 0), awaitQuiet(ctx)); err != nil {
		return err
	}
	if err := measure(a, mapped); err != nil {
		return err
	}
	if err := a.stop(ctx); err != nil || s.keepsCopies {
		return err
	}
	result, err := testbed.Wsync(ctx, "", "unbind", binding, "--yes", "--kubeconfig", s.cluster.Kubeconfig, "--from-kubeconfig", s.workspace.Kubeconfig)
	return cmp.Or(err, result.Err())
}

func measureLatency(ctx context.Context, s *stage) error { return s.timeDeployments(ctx, atMost(2.5)) }

func available(deployment *unstructured.Unstructured) bool {
	return fields.Int(deployment.Object, "status", "availableReplicas") == 1
}

func (s *stage) timeDeployments(ctx context.Context, g goal) error {
	floorNamespace, err := s.floorNamespace(ctx)
	if err != nil {
		return err
	}
	return s.serve(ctx, func(a *agent, mapped string) error {
		for range s.runs {
			took, err := s.sampleLatencies(ctx, a, floorNamespace, mapped)
			if err != nil {
				return err
			}
			s.figures.compare("from sending a create to seeing the copy, ms", g, took.down, took.floor)
			s.figures.compare("from sending a status to seeing it in the workspace, ms", g, took.up, took.floor)
			s.figures.noteShares("for the synced Deployments", took.used)
		}
		return nil
	})
}

// latencies are one run's medians, in ms: of a direct create, of a create's way down, and of a status's way up.
type latencies struct {
	floor, down, up float64
	// used is for the synced Deployments, with their rollouts.
	used cpuUse
}

// sampleLatencies lets each rollout end before it times the next thing.
func (s *stage) sampleLatencies(ctx context.Context, a *agent, floorNamespace, mapped string) (latencies, error) {
	k := deployments(1)
	direct, originals, copies := k.in(s.cluster.Endpoint, floorNamespace), k.in(s.workspace, metav1.NamespaceDefault), k.in(s.cluster.Endpoint, mapped)
	var floors, downs, ups []float64
	var total cpuUse
	for range samples {
		name := s.newName("web")
		floor, err := direct.timeCreate(ctx, name)
		if err == nil {
			err = direct.awaitAvailable(ctx, name)
		}
		if err != nil {
			return latencies{}, err
		}
		cpu := countCPU(a)
		down, up, err := timeSynced(ctx, name, originals, copies)
		used, cpuErr := cpu()
		if err := cmp.Or(err, cpuErr); err != nil {
			return latencies{}, err
		}
		floors, downs, ups = append(floors, milliseconds(floor)), append(downs, milliseconds(down)), append(ups, milliseconds(up))
		total = total.plus(used)
	}
	return latencies{median(floors), median(downs), median(ups), total}, nil
}

func (c collection) awaitAvailable(ctx context.Context, name string) error {
	_, err := c.timeUntil(ctx, name, available, func() error { return nil })
	return err
}

func timeSynced(ctx context.Context, name string, originals, copies collection) (down, up time.Duration, err error) {
	if down, err = copies.timeUntil(ctx, name, exists, func() error { return originals.create(ctx, name) }); err == nil {
		err = originals.awaitAvailable(ctx, name)
	}
	if err != nil {
		return 0, 0, err
	}
	status, err := withTimedCondition(ctx, copies, name)
	if err != nil {
		return 0, 0, err
	}
	up, err = originals.timeUntil(ctx, name, func(original *unstructured.Unstructured) bool {
		return fields.Find(original.Object, "type", "Timed", "status", "conditions") != nil
	}, func() error { return copies.updateStatus(ctx, name, status) })
	return down, up, err
}

// withTimedCondition returns a Deployment with one more condition, which is the part
// of a status that the controller leaves alone.
func withTimedCondition(ctx context.Context, c collection, name string) ([]byte, error) {
	deployment, err := c.server.Client.AppsV1().Deployments(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	deployment.ResourceVersion, deployment.ManagedFields = "", nil
	deployment.Status.Conditions = append(deployment.Status.Conditions, appsv1.DeploymentCondition{Type: "Timed", Status: "True"})
	return json.Marshal(deployment)
}
