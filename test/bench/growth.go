package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// This file has the rows that show how the agent's cost grows with one kind of input.

// growthGoal is for ten times the size.
var growthGoal = atMost(15)

// load is some work, of any size.
type load struct {
	// unit says what size counts, and objects how many synced objects each of them is.
	unit    string
	size    int
	objects int
	make    func(ctx context.Context, count int) error
	remove  func(ctx context.Context, count int) error
	// made are the resources of which the agent makes something in the cluster for it.
	made []schema.GroupVersionResource
}

// cost is what agents took for one load.
type cost struct {
	start, restart, deletion time.Duration
	peak                     float64
}

func measureAccounts(ctx context.Context, s *stage) error {
	accounts, schedules := serviceAccounts.in(s.workspace, metav1.NamespaceDefault), cronJobs.in(s.workspace, metav1.NamespaceDefault)
	return s.measureGrowth(ctx, load{
		unit: "CronJobs and accounts", size: 30, objects: 2, made: []schema.GroupVersionResource{cronJobs.resource, kube.ServiceAccounts, kube.Secrets},
		make: func(ctx context.Context, count int) error {
			_, accountsErr := accounts.fill(ctx, count)
			_, err := schedules.fill(ctx, count)
			return cmp.Or(accountsErr, err)
		},
		remove: func(ctx context.Context, count int) error {
			return cmp.Or(schedules.remove(ctx, count), accounts.remove(ctx, count))
		},
	})
}

func measureNamespaces(ctx context.Context, s *stage) error {
	each := func(ctx context.Context, count int, do func(ctx context.Context, name string) error) error {
		return inParallel(ctx, count, floorWidth, func(ctx context.Context, index int) error { return do(ctx, fmt.Sprint(objectPrefix, index)) })
	}
	return s.measureGrowth(ctx, load{
		unit: "namespaces", size: 10, objects: 1, made: []schema.GroupVersionResource{kube.Namespaces},
		make: func(ctx context.Context, count int) error {
			return each(ctx, count, func(ctx context.Context, name string) error {
				return cmp.Or(s.workspace.CreateNamespace(ctx, name), configMaps.in(s.workspace, name).create(ctx, name))
			})
		},
		remove: func(ctx context.Context, count int) error {
			return each(ctx, count, func(ctx context.Context, name string) error {
				return s.workspace.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{})
			})
		},
	})
}

func measureLargeObjects(ctx context.Context, s *stage) error {
	large := configMapsOf(900<<10).in(s.workspace, metav1.NamespaceDefault)
	return s.measureGrowth(ctx, load{
		unit: "ConfigMaps of 900 KiB", size: 10, objects: 1, made: []schema.GroupVersionResource{kube.ConfigMaps}, remove: large.remove,
		make: func(ctx context.Context, count int) error {
			_, err := large.fill(ctx, count)
			return err
		},
	})
}

func (s *stage) measureGrowth(ctx context.Context, l load) error {
	binding, err := s.bind(ctx, s.workspace)
	if err != nil {
		return err
	}
	// The first agent has work that no later one has.
	if _, err := s.carry(ctx, binding, l, 0); err != nil {
		return err
	}
	size := s.scaled(l.size)
	for range s.runs {
		var costs [3]cost
		for i, count := range []int{0, size, 10 * size} {
			if costs[i], err = s.carry(ctx, binding, l, count); err != nil {
				return err
			}
		}
		idle, small, large := costs[0], costs[1], costs[2]
		total := func(c cost) float64 { return (c.start + c.restart + c.deletion - idle.start - idle.restart).Seconds() }
		s.figures.compare(fmt.Sprintf("agent's CPU for %d %s against %d, less idle starts, s", 10*size, l.unit, size), growthGoal, total(large), total(small))
		s.figures.compare("of that, to copy them", goal{}, (large.start - idle.start).Seconds(), (small.start - idle.start).Seconds())
		s.figures.compare("to delete them", goal{}, large.deletion.Seconds(), small.deletion.Seconds())
		s.figures.compare("a restart's CPU, with its idle start, s", goal{}, large.restart.Seconds(), small.restart.Seconds())
		s.figures.note("an idle start's CPU, s", goal{}, idle.restart.Seconds())
		s.figures.compare("peak memory, MiB", growthGoal, large.peak, small.peak)
	}
	return nil
}

// carry has one agent copy a load, and a second restart on it and see it deleted.
func (s *stage) carry(ctx context.Context, binding string, l load, count int) (c cost, err error) {
	before, err := s.countMade(ctx, binding, l)
	if err := cmp.Or(err, l.make(ctx, count), awaitQuiet(ctx)); err != nil {
		return c, err
	}
	first, atFirst, err := s.runUntilQuiet(ctx, count*l.objects)
	if err != nil {
		return c, err
	}
	if err := first.stop(ctx); err != nil {
		return c, err
	}
	second, atSecond, err := s.runUntilQuiet(ctx, count*l.objects)
	if err != nil {
		return c, err
	}
	if count > 0 {
		if err := cmp.Or(l.remove(ctx, count), poll(ctx, time.Second, func() (bool, error) {
			left, err := s.countMade(ctx, binding, l)
			return left <= before, cmp.Or(err, second.Alive())
		}), awaitQuiet(ctx)); err != nil {
			return c, err
		}
	}
	atEnd, err := second.usage()
	return cost{atFirst.cpu, atSecond.cpu, atEnd.cpu - atSecond.cpu, max(atFirst.peak, atEnd.peak)}, cmp.Or(err, second.stop(ctx))
}

// runUntilQuiet starts an agent, and returns what that has used once it has nothing left to do.
func (s *stage) runUntilQuiet(ctx context.Context, synced int) (*agent, usage, error) {
	a, err := s.startAgent(ctx)
	if err != nil {
		return nil, usage{}, err
	}
	if err := cmp.Or(a.awaitReport(ctx), s.awaitReady(ctx, synced), awaitQuiet(ctx)); err != nil {
		return nil, usage{}, err
	}
	used, err := a.usage()
	return a, used, err
}

func (s *stage) countMade(ctx context.Context, binding string, l load) (count int, err error) {
	client, err := kube.New(s.cluster.Config)
	if err != nil {
		return 0, err
	}
	for _, resource := range l.made {
		list, err := client.Metadata.List(ctx, kube.Ref{Resource: resource}, metav1.ListOptions{LabelSelector: marks.Selector(binding)})
		if err != nil {
			return 0, err
		}
		count += len(list.Items)
	}
	return count, nil
}
