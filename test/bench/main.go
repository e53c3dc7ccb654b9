// Command bench measures the built agent between real API servers, and prints each
// figure beside its goal, and beside a floor that is taken in the same run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// row is one kind of work. It gets servers of its own.
type row struct {
	name, title string
	kcp         bool
	measure     func(context.Context, *stage) error
}

var rows = []row{
	{"backlog", "An agent starts, and meets a backlog of ConfigMaps of 1 KiB", false, measureBacklog},
	{"latency", "One Deployment down, and one status up", false, measureLatency},
	{"large", "Ten times the backlog, and then a restart", false, measureLarge},
	{"flood", "One tenant floods, and another creates one ConfigMap", false, measureFlood},
	{"deployments", "A backlog of Deployments, with identity injection", false, measureDeployments},
	{"jobs", "A churn of short Jobs, with mirrors on", false, measureJobs},
	{"accounts", "CronJobs with a ServiceAccount each, at one and ten times the size", false, measureAccounts},
	{"namespaces", "Namespaces with a ConfigMap each, at one and ten times the size", false, measureNamespaces},
	{"large-objects", "Large ConfigMaps, at one and ten times the size", false, measureLargeObjects},
	{"kcp", "The backlog and the latency, with kcp as the workspace", true, measureKCP},
	{"idle", "Idle kcp workspaces, each bound for ConfigMaps, Secrets and ServiceAccounts", true, measureIdleWorkspaces},
	{"idle-defaults", "A dozen idle kcp workspaces, each bound for all default resources", true, measureIdleDefaults},
}

// settings are the flags.
type settings struct {
	runs     int
	scale    float64
	idleTime time.Duration
	profiles string
}

// scaled returns the size of a piece of work.
func (s settings) scaled(size int) int { return max(2, int(float64(size)*s.scale)) }

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	var s settings
	chosen := flag.String("rows", strings.Join(names, ","), "the rows to measure")
	flag.IntVar(&s.runs, "runs", 3, "runs to take the median of")
	flag.Float64Var(&s.scale, "scale", 1, "a factor for the numbers of objects and workspaces; the goals are for 1")
	flag.DurationVar(&s.idleTime, "idle-time", 30*time.Second, "how long idle bindings are watched")
	flag.StringVar(&s.profiles, "profiles", "", "a directory for CPU and heap profiles of the agent; taking them changes the figures")
	flag.Parse()
	selected := strings.Split(*chosen, ",")
	for _, name := range selected {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no row %q, but %s", name, strings.Join(names, ", "))
		}
	}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag", flag.Arg(0))
	case s.runs < 1 || !(s.scale > 0) || s.idleTime <= 0:
		return errors.New("-runs, -scale and -idle-time must be above zero")
	case runtime.GOOS != "linux":
		return errors.New("the agent's CPU and memory are read from /proc, which needs Linux")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "wsync-bench-")
	if err != nil {
		return err
	}
	fmt.Println(describeMachine())
	for _, r := range rows {
		if !slices.Contains(selected, r.name) {
			continue
		}
		if err := r.run(ctx, filepath.Join(dir, r.name), s); err != nil {
			return fmt.Errorf("%s: %w\nthe logs are in %s", r.name, err, dir)
		}
	}
	return os.RemoveAll(dir)
}

func (r row) run(ctx context.Context, dir string, s settings) error {
	begun := time.Now()
	fmt.Printf("\n%s: %s\n", r.name, r.title)
	stage := &stage{settings: s, row: r.name, dir: dir}
	defer stage.stop()
	if err := stage.start(ctx, r.kcp); err != nil {
		return err
	}
	if err := r.measure(ctx, stage); err != nil {
		return err
	}
	stage.figures.print(os.Stdout)
	fmt.Printf("  (%s)\n", time.Since(begun).Round(time.Second))
	return nil
}
