package differential

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
)

// script is a file in testdata/scripts, run in a namespace of its own.
type script struct {
	name, file string
	helm       func(context.Context) (string, error)
	short      bool // `make test` runs it too
}

var scripts = []script{
	{name: "web-helm3", file: "web", helm: binaries.Helm3, short: true},
	{name: "web-helm4", file: "web", helm: binaries.Helm},
	{name: "database-helm3", file: "database", helm: binaries.Helm3},
	{name: "database-helm4", file: "database", helm: binaries.Helm, short: true},
	{name: "rollouts", file: "rollouts"},
	{name: "pods-and-volumes", file: "pods-and-volumes"},
	{name: "refusals", file: "refusals"},
	{name: "patches", file: "patches"},
}

func TestScripts(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(tablePage)
	check(t, err)
	known, err := parseTable(string(page))
	if err != nil {
		t.Fatalf("%s: %v", tablePage, err)
	}
	stage := sharedStage(t)
	var finished atomic.Int64
	t.Cleanup(func() {
		if int(finished.Load()) < len(scripts) { // a row may be for a step that did not run
			return
		}
		for _, workspace := range stage.workspaces {
			for _, o := range known.outdated(workspace.kind) {
				t.Errorf("%s:%d: on %s, `%s` does not differ in this way", tablePage, o.line, o.kind, o.subject)
			}
		}
	})
	for _, s := range scripts {
		t.Run(s.name, func(t *testing.T) {
			if testing.Short() && !s.short {
				t.Skip("`make test-differential` runs it")
			}
			t.Parallel()
			steps, err := readScript(filepath.Join("testdata", "scripts", s.file+".txt"))
			check(t, err)
			r := run{t: t, known: known, cluster: newSession(t, stage, stage.cluster, s)}
			for _, workspace := range stage.workspaces {
				r.workspaces = append(r.workspaces, newSession(t, stage, workspace, s))
			}
			for _, step := range steps {
				r.take(step)
			}
			if len(r.workspaces) == len(stage.workspaces) {
				finished.Add(1)
			}
		})
	}
}

// run takes all sides through a script, one step at a time.
type run struct {
	t          *testing.T
	known      *table
	cluster    *session
	workspaces []*session
	reported   []string
}

// patience bounds the wait for the sides to agree. Once a script has failed, more waiting only delays the report.
func (r *run) patience() time.Duration {
	if r.t.Failed() {
		return 15 * time.Second
	}
	return time.Minute
}

func (r *run) take(s step) {
	pending := slices.Clone(r.workspaces)
	if s.repeats {
		r.awaitCluster(s)
	} else {
		r.ask(s, append(pending, r.cluster)...)
	}
	for deadline := time.Now().Add(r.patience()); ; {
		if s.repeats {
			r.ask(s, pending...)
		} else if err := s.verify(r.cluster.last); err != nil {
			r.t.Fatalf("%s: on the cluster, %s: %v", s.position, s.command, err)
		}
		final := !s.repeats || time.Now().After(deadline)
		pending = slices.DeleteFunc(pending, func(w *session) bool { return r.judge(s, w, final) })
		if final || len(pending) == 0 {
			return
		}
		time.Sleep(300 * time.Millisecond) // between polls
		r.awaitCluster(s)                  // which may have been the side that lagged
	}
}

func (r *run) awaitCluster(s step) {
	if err := testbed.Eventually(r.t.Context(), time.Minute, func(context.Context) error {
		r.ask(s, r.cluster)
		return s.verify(r.cluster.last)
	}); err != nil {
		r.t.Fatalf("%s: on the cluster, %s: %v", s.position, s.command, err)
	}
}

func (r *run) ask(s step, sessions ...*session) {
	var group errgroup.Group
	for _, session := range sessions {
		group.Go(func() error { return session.ask(r.t.Context(), s) })
	}
	if err := group.Wait(); err != nil {
		r.t.Fatalf("%s: %v", s.position, err)
	}
}

// judge tells whether the table lists all differences of a workspace's last answer. If that
// answer is final, the others fail the test.
func (r *run) judge(s step, w *session, final bool) (listed bool) {
	unlisted, used := r.known.explain(w.kind, compare(r.cluster.last, w.last))
	if len(unlisted) > 0 && !final {
		return false
	}
	r.known.record(used)
	var report []string
	for _, d := range unlisted {
		if text := d.String(); !slices.Contains(r.reported, w.kind+text) {
			report, r.reported = append(report, text), append(r.reported, w.kind+text)
		}
	}
	if len(report) > 0 {
		r.t.Errorf("%s: the cluster (-) and %s (+) differ:\n%s", s.position, w.kind, strings.Join(report, "\n"))
	}
	if s.args[0] == "helm" && !s.fails && w.last.exitCode != 0 { // every later step would differ too
		r.workspaces = slices.DeleteFunc(r.workspaces, func(other *session) bool { return other == w })
	}
	return len(unlisted) == 0
}

// session is one user's shell, on one server.
type session struct {
	server
	stage           *stage
	namespace, home string
	programs        map[string]string
	variables       []string // pairs of ${NAME} and a value
	last            answer
}

func newSession(t *testing.T, stage *stage, on server, s script) *session {
	kubectl, err := binaries.Kubectl(t.Context())
	check(t, err)
	programs := map[string]string{"kubectl": kubectl}
	if s.helm != nil {
		programs["helm"], err = s.helm(t.Context())
		check(t, err)
	}
	check(t, on.CreateNamespace(t.Context(), s.name))
	return &session{server: on, stage: stage, namespace: s.name, home: t.TempDir(), programs: programs}
}

// ask takes a step, and keeps the answer.
func (s *session) ask(ctx context.Context, step step) (err error) {
	if step.command == stateCommand {
		s.last = answer{}
		s.last.parts, err = readState(ctx, s.Endpoint, s.stage.resources, s.namespace)
		return err
	}
	args, expand := []string{"--namespace=" + s.namespace}, strings.NewReplacer(s.variables...)
	for _, arg := range step.args[1:] {
		args = append(args, expand.Replace(arg))
	}
	endpoint := s.Endpoint
	if step.merges {
		endpoint = s.merging
	}
	result, err := endpoint.Run(ctx, s.programs[step.args[0]], s.home, step.stdin, args...)
	if err != nil {
		return fmt.Errorf("on %s: %w", s.kind, err)
	}
	if step.variable != "" {
		s.variables = append(s.variables, "${"+step.variable+"}", result.Stdout)
	}
	s.last = answer{result.ExitCode, map[string][]string{step.command: maskedOutput(result.Stdout + "\n" + result.Stderr)}}
	return nil
}
