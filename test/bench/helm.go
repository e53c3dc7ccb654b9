package main

import (
	"cmp"
	"context"
	"embed"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
)

//go:embed chart
var chart embed.FS

// installs is how many are timed in one run.
const installs = 3

func measureHelm(ctx context.Context, s *stage) error {
	s.keepsCopies = true
	floorNamespace, err := s.floorNamespace(ctx)
	if err := cmp.Or(err, os.CopyFS(s.dir, chart)); err != nil {
		return err
	}
	return s.serve(ctx, func(a *agent, _ string) error {
		for range s.runs {
			floor, _, floorErr := s.timeInstalls(ctx, a, s.cluster.Endpoint, floorNamespace)
			took, used, err := s.timeInstalls(ctx, a, s.workspace, metav1.NamespaceDefault)
			if err := cmp.Or(floorErr, err); err != nil {
				return err
			}
			s.figures.compare("from Helm's start to its end, ms", atMost(1.2), took, floor)
			s.figures.noteShares("meanwhile", used)
		}
		return nil
	})
}

// timeInstalls returns the median, in ms, and the CPU of all.
func (s *stage) timeInstalls(ctx context.Context, a *agent, server *testbed.Endpoint, namespace string) (took float64, total cpuUse, err error) {
	var times []float64
	for range installs {
		if err := awaitQuiet(ctx); err != nil {
			return 0, total, err
		}
		cpu, begun := countCPU(a), time.Now()
		_, helmErr := server.Helm(ctx, "install", s.newName("shop"), filepath.Join(s.dir, "chart"), "--namespace", namespace, "--wait")
		times = append(times, milliseconds(time.Since(begun)))
		used, err := cpu()
		if err := cmp.Or(helmErr, err); err != nil {
			return 0, total, err
		}
		total = total.plus(used)
	}
	return median(times), total, nil
}
