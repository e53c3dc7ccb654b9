package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func measureJobs(ctx context.Context, s *stage) error {
	floorNamespace, err := s.floorNamespace(ctx)
	if err != nil {
		return err
	}
	count := s.scaled(48)
	return s.serve(ctx, func(a *agent, mapped string) error {
		for range s.runs {
			floor, err := s.churn(ctx, count, jobs.in(s.cluster.Endpoint, floorNamespace), floorNamespace)
			if err != nil {
				return err
			}
			log, err := s.startWriteLog()
			if err != nil {
				return err
			}
			cpu := countCPU(a)
			rate, err := s.churn(ctx, count, jobs.in(s.workspace, metav1.NamespaceDefault), mapped)
			if err != nil {
				return err
			}
			used, err := cpu()
			_, logErr := log.read()
			if err := cmp.Or(err, logErr); err != nil {
				return err
			}
			each := func(events audit.Events) float64 {
				return float64(len(events.Where(func(e audit.Event) bool { return e.Verb != "list" }))) / float64(count)
			}
			s.figures.compare(fmt.Sprintf("%d Jobs made, completed and deleted a second", count), atLeast(0.85), rate, floor)
			s.figures.note("agent's CPU for each, ms", goal{}, milliseconds(used.agent)/float64(count))
			s.figures.noteShares("for the Jobs", used)
			s.figures.note("all of its writes in the cluster, for each", goal{}, each(log.inCluster))
			s.figures.note("all of its writes in the workspace, for each", goal{}, each(log.inWorkspace))
		}
		return nil
	})
}

// churn runs count Jobs, floorWidth at a time, and deletes each when it is complete.
// It returns their rate, up to when the cluster's namespace has none left.
func (s *stage) churn(ctx context.Context, count int, c collection, clusterNamespace string) (perSecond float64, err error) {
	complete := func(job *unstructured.Unstructured) bool {
		return fields.String(fields.Find(job.Object, "type", "Complete", "status", "conditions"), "status") == "True"
	}
	begun := time.Now()
	if err := inParallel(ctx, count, floorWidth, func(ctx context.Context, _ int) error {
		name := s.newName("job")
		if _, err := c.timeUntil(ctx, name, complete, func() error { return c.create(ctx, name) }); err != nil {
			return err
		}
		return c.server.Client.BatchV1().Jobs(c.namespace).Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}); err != nil {
		return 0, err
	}
	err = poll(ctx, 50*time.Millisecond, func() (bool, error) {
		left, err := s.cluster.Client.BatchV1().Jobs(clusterNamespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil && len(left.Items) == 0, err
	})
	perSecond = float64(count) / time.Since(begun).Seconds()
	return perSecond, cmp.Or(err, awaitQuiet(ctx))
}
