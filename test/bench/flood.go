package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// measureFlood gives each tenant a server of its own. The flood lasts from its first
// original until its last copy.
func measureFlood(ctx context.Context, s *stage) error {
	flooder, err := s.newWorkspace(ctx)
	if err != nil {
		return err
	}
	flooding, err := s.bind(ctx, flooder)
	if err != nil {
		return err
	}
	return s.serve(ctx, func(_ *agent, mapped string) error {
		floodMapped, err := s.mapped(ctx, flooding)
		if err != nil {
			return err
		}
		originals, copies := configMaps.in(s.workspace, metav1.NamespaceDefault), configMaps.in(s.cluster.Endpoint, mapped)
		probe := func(ctx context.Context, more func(taken int) bool) (times []float64, err error) {
			for err == nil && more(len(times)) {
				name := s.newName("probe")
				var took time.Duration
				took, err = copies.timeUntil(ctx, name, exists, func() error { return originals.create(ctx, name) })
				times = append(times, milliseconds(took))
			}
			return times, err
		}
		for range s.runs {
			idle, err := probe(ctx, func(taken int) bool { return taken < samples })
			if err != nil {
				return err
			}
			var over atomic.Bool
			flood, floodCtx := errgroup.WithContext(ctx)
			flood.Go(func() error {
				defer over.Store(true)
				return s.flood(floodCtx, configMaps.in(flooder, metav1.NamespaceDefault), configMaps.in(s.cluster.Endpoint, floodMapped))
			})
			busy, err := probe(floodCtx, func(taken int) bool { return taken == 0 || !over.Load() })
			if err := cmp.Or(flood.Wait(), err, awaitQuiet(ctx)); err != nil {
				return err
			}
			s.figures.compare("the second tenant's median latency, against its idle one, ms", atMost(5), median(busy), median(idle))
			s.figures.compare("its 90th percentile, ms", goal{}, slices.Sorted(slices.Values(busy))[len(busy)*9/10], median(idle))
			s.figures.compare("its longest, ms", goal{}, slices.Max(busy), median(idle))
		}
		return nil
	})
}

func (s *stage) flood(ctx context.Context, originals, copies collection) error {
	count, prefix := s.scaled(5000), s.newName("flood")
	name := func(index int) string { return fmt.Sprint(prefix, "-", index) }
	begun := time.Now()
	// Copies are made in the order of their originals, give or take those in flight.
	_, err := copies.timeUntil(ctx, name(count-1), exists, func() error {
		return inParallel(ctx, count, floorWidth, func(ctx context.Context, index int) error { return originals.create(ctx, name(index)) })
	})
	s.figures.note(fmt.Sprintf("the flood of %d, made and copied a second", count), goal{}, float64(count)/time.Since(begun).Seconds())
	return err
}
