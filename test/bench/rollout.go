package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file times many Deployments from their first apply until all are available.

const (
	rolloutSize     = 150
	rolloutReplicas = 2
)

// rollout is how one went. The rates are in Deployments a second.
type rollout struct {
	// available counts until the server shows all as available, and podsReady until it shows each pod as ready too.
	available, podsReady float64
	// The CPU until each of those.
	untilAvailable, untilPodsReady cpuUse
}

// rollOut applies count Deployments to a new namespace. The agent is nil on the cluster.
func (s *stage) rollOut(ctx context.Context, server *testbed.Endpoint, count int, a *agent) (r rollout, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	namespace := s.newName("rollout")
	if err := cmp.Or(server.CreateNamespace(ctx, namespace), awaitQuiet(ctx), s.evenStart(ctx)); err != nil {
		return r, err
	}
	workloads := deployments(rolloutReplicas).in(server, namespace)
	awaitAvailable, workloadsErr := workloads.watchFor(ctx, count, allAvailable)
	awaitPods, podsErr := kind{resource: kube.Pods}.in(server, namespace).watchFor(ctx, count*rolloutReplicas, podReady)
	if err := cmp.Or(workloadsErr, podsErr); err != nil {
		return r, err
	}
	used := countCPU(a)
	begun := time.Now()
	rate := func() float64 { return float64(count) / time.Since(begun).Seconds() }
	var steps errgroup.Group
	run := func(step func() error) {
		steps.Go(func() (err error) {
			if err = step(); err != nil {
				cancel()
			}
			return err
		})
	}
	run(func() error {
		_, err := workloads.fill(ctx, count)
		return err
	})
	run(func() (err error) {
		waitErr := awaitAvailable()
		r.available = rate()
		r.untilAvailable, err = used()
		return cmp.Or(waitErr, err)
	})
	run(func() (err error) {
		waitErr := awaitPods()
		r.podsReady = rate()
		r.untilPodsReady, err = used()
		return cmp.Or(waitErr, err)
	})
	err = steps.Wait()
	r.podsReady = min(r.podsReady, r.available)
	return r, err
}

func allAvailable(deployment *unstructured.Unstructured) bool {
	return fields.Int(deployment.Object, "status", "availableReplicas") == rolloutReplicas
}

func podReady(pod *unstructured.Unstructured) bool {
	return fields.String(fields.Find(pod.Object, "type", "Ready", "status", "conditions"), "status") == "True"
}

// watchFor opens a watch. wait returns once that has shown count objects as wanted.
func (c collection) watchFor(ctx context.Context, count int, wanted func(*unstructured.Unstructured) bool) (wait func() error, err error) {
	client, err := kube.New(c.server.Config)
	if err != nil {
		return nil, err
	}
	stream, err := client.Watch(ctx, kube.Ref{Resource: c.resource, Namespace: c.namespace}, metav1.ListOptions{ResourceVersion: "0"})
	return func() error {
		defer stream.Close()
		for done := sets.New[string](); done.Len() < count; {
			_, obj, err := stream.Next()
			if err != nil {
				return fmt.Errorf("the watch on %s ended with %d of %d: %w", c.path(), done.Len(), count, err)
			}
			if wanted(obj) {
				done.Insert(obj.GetName())
			}
		}
		return nil
	}, err
}

// awaitLastWrite waits until the agent has written nothing for an object for a while. It relays Events
// at a limited rate, so they go on after all else has become quiet.
func (l *writeLog) awaitLastWrite(ctx context.Context) error {
	last := -1
	return poll(ctx, 1500*time.Millisecond, func() (bool, error) {
		_, err := l.read()
		count := len(l.inWorkspace.Where(forObject))
		same := count == last
		last = count
		return same, err
	})
}

// rollOutWhole is rollOut on the workspace, and waits for all that the agent does for it.
func (s *stage) rollOutWhole(ctx context.Context, count int, a *agent) (rollout, *writeLog, error) {
	log, err := s.startWriteLog()
	if err != nil {
		return rollout{}, nil, err
	}
	r, err := s.rollOut(ctx, s.workspace, count, a)
	if err != nil {
		return r, nil, err
	}
	return r, log, log.awaitLastWrite(ctx)
}

// rollOutAndDropEvents is rollOut on the workspace. It then deletes the cluster's Events, or the agent would still be relaying them during the next.
func (s *stage) rollOutAndDropEvents(ctx context.Context, count int, a *agent) (rollout, error) {
	r, err := s.rollOut(ctx, s.workspace, count, a)
	if err != nil {
		return r, err
	}
	core := s.cluster.Client.CoreV1()
	mapped, err := core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: marks.Binding})
	for i := 0; err == nil && i < len(mapped.Items); i++ {
		err = core.Events(mapped.Items[i].Name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	}
	return r, cmp.Or(err, awaitQuiet(ctx))
}

// warmUp takes the first requests of each kind, which are slow, off the first run.
func (s *stage) warmUp(ctx context.Context, a *agent) error {
	count := s.scaled(rolloutSize / 10)
	if _, err := s.rollOut(ctx, s.cluster.Endpoint, count, nil); err != nil {
		return err
	}
	_, _, err := s.rollOutWhole(ctx, count, a)
	return err
}

func measureRollout(ctx context.Context, s *stage) error {
	s.keepsCopies = true
	return s.serve(ctx, func(a *agent, _ string) error {
		err := s.warmUp(ctx, a)
		for run := 0; run < s.runs && err == nil; run++ {
			err = s.compareRollouts(ctx, a, s.scaled(rolloutSize))
		}
		return err
	})
}

func (s *stage) compareRollouts(ctx context.Context, a *agent, count int) error {
	floor, err := s.rollOut(ctx, s.cluster.Endpoint, count, nil)
	before, usageErr := a.usage()
	if err := cmp.Or(err, usageErr); err != nil {
		return err
	}
	synced, log, err := s.rollOutWhole(ctx, count, a)
	after, usageErr := a.usage()
	if err := cmp.Or(err, usageErr); err != nil {
		return err
	}
	each := func(total float64) float64 { return total / float64(count) }
	s.figures.compare(fmt.Sprintf("%d Deployments a second, until all show as available", count), atLeast(0.6), synced.available, floor.available)
	s.figures.compare("the same, until all pods show as ready too", atLeast(0.4), synced.podsReady, floor.podsReady)
	s.figures.compare("until all are available: the servers' CPU for each, ms", goal{}, each(milliseconds(synced.untilAvailable.servers)), each(milliseconds(floor.untilAvailable.servers)))
	s.figures.note("until then: the agent's CPU for each, ms", goal{}, each(milliseconds(synced.untilAvailable.agent)))
	s.figures.noteShares("until all are available", synced.untilAvailable)
	s.figures.noteShares("until all pods are ready", synced.untilPodsReady)
	s.figures.note("the agent's CPU for each, mirrors and Events included, ms", atMost(10), each(milliseconds(after.cpu-before.cpu)))
	s.figures.note("writes for each in the cluster", goal{}, each(float64(len(log.inCluster.Where(forObject)))))
	s.figures.note("writes for each in the workspace", goal{}, each(float64(len(log.inWorkspace.Where(forObject)))))
	for _, resource := range []string{"deployments", "replicasets", "pods", "events"} {
		writes := log.inWorkspace.Where(forObject, func(e audit.Event) bool { return e.Resource == resource })
		s.figures.note("of those, to "+resource, goal{}, each(float64(len(writes))))
	}
	return nil
}

// measureLargeRollout gives each run servers of its own: what one leaves would slow the next, and take as long to remove.
func measureLargeRollout(ctx context.Context, s *stage) error {
	s.keepsCopies = true
	for run := range s.runs {
		if run > 0 {
			if err := s.startAnew(ctx, leanKCP); err != nil {
				return err
			}
		}
		if err := s.serve(ctx, func(a *agent, _ string) error { return s.compareSizes(ctx, a, s.scaled(rolloutSize)) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) compareSizes(ctx context.Context, a *agent, count int) error {
	if err := s.warmUp(ctx, a); err != nil {
		return err
	}
	small, err := s.rollOutAndDropEvents(ctx, count, a)
	if err != nil {
		return err
	}
	large, err := s.rollOut(ctx, s.workspace, 10*count, a)
	used, usageErr := a.usage()
	if err := cmp.Or(err, usageErr); err != nil {
		return err
	}
	s.figures.compare(fmt.Sprintf("%d Deployments a second, against a tenth of them", 10*count), atLeast(0.8), large.available, small.available)
	s.figures.compare("the same, until all pods show as ready too", goal{}, large.podsReady, small.podsReady)
	s.figures.noteShares("until all are available", large.untilAvailable)
	s.figures.note("peak memory, MiB", goal{}, used.peak)
	return nil
}
