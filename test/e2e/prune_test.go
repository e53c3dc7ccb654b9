package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
	testpod "github.com/wsync-dev/wsync/test/testbed/pod"
)

// contribFile returns the path of a file that contrib/ ships.
func contribFile(t *testing.T, path string) string {
	t.Helper()
	root, err := binaries.Root()
	check(t, err)
	return filepath.Join(root, "contrib", path)
}

// installPruner applies a manifest as shipped, but for never firing by itself.
func (s side) installPruner(file string) {
	s.t.Helper()
	s.apply(strings.Replace(read(s.t, contribFile(s.t, "pruner/"+file)), "\n  schedule:", "\n  suspend: true\n  schedule:", 1))
}

// runPruner runs the CronJob's command, with just what its copy gives a pod.
func (tn *tenant) runPruner(namespace string, more ...string) (string, error) {
	t, mapped := tn.t, tn.mapped(namespace)
	t.Helper()
	var container *testpod.Container
	eventually(t, func(ctx context.Context) error {
		made, err := tn.c.Client.BatchV1().CronJobs(mapped).Get(ctx, "pruner", metav1.GetOptions{})
		if err != nil {
			return err
		}
		template := made.Spec.JobTemplate.Spec.Template
		if container, err = (testpod.Template{Client: tn.c.Client, Namespace: mapped, Pod: template}).Materialise(ctx, t.TempDir()); err == nil {
			container.Args = slices.Concat(template.Spec.Containers[0].Command[1:], container.Args, more)
		}
		return err
	})
	binary, err := binaries.Wsync(t.Context())
	check(t, err)
	result, err := container.Run(t.Context(), binary)
	return result.Output, err
}

func (s side) finishJobs(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.apply(job(name, "succeed"))
	}
	for _, name := range names {
		s.await(jobs, name, condition("Complete", "True"))
	}
}

func (s side) expectOnly(r resource, want ...string) {
	s.t.Helper()
	var got []string
	for _, obj := range s.list(r, "") {
		got = append(got, obj.GetName())
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("namespace %s has the %s %v, want %v", s.namespace, r.Resource, got, want)
	}
}

func TestPrunerOfOneNamespace(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.installPruner("pruner.yaml")
	tn.w.finishJobs("a", "b", "c")

	out, err := tn.runPruner(tn.name, "--dry-run")
	check(t, err)
	contains(t, out, "would delete Job "+tn.name+"/a")
	tn.w.expectOnly(jobs, "a", "b", "c")
	_, err = tn.runPruner(tn.name)
	check(t, err)
	tn.w.expectOnly(jobs, "b", "c")
	tn.c.awaitGone(jobs, "a")
}

func TestPrunerOfAPlainWorkspace(t *testing.T) {
	long(t)
	t.Parallel()
	testWorkspacePruner(t, ownWorkspace(t).Endpoint)
}

func TestPrunerOfAKCPWorkspace(t *testing.T) {
	t.Parallel()
	testWorkspacePruner(t, kcpWorkspace(t, uniqueName()))
}

func testWorkspacePruner(t *testing.T, workspace *testbed.Endpoint) {
	tn := newTenant(t, setup{workspace: workspace, spec: only("serviceaccounts", "jobs.batch", "cronjobs.batch")})
	label := func(s side, labels string) {
		s.global().patch(namespaces, s.namespace, "metadata: {labels: {"+labels+"}}")
	}
	tn.w.installPruner("all-namespaces.yaml")
	label(tn.w.in("wsync-pruner"), "tenant: "+tn.name)

	few, bad := tn.w, tn.addNamespace("bad")
	label(few, "wsync.dev/prune-keep: '1'")
	label(bad, "wsync.dev/prune-keep: '0', wsync.dev/prune-max-age: soon")
	few.apply(job("0-running", "hold"))
	few.finishJobs("a", "b", "c")
	bad.finishJobs("a")

	// The workspace has no Tekton yet, which is no error.
	out, err := tn.runPruner("wsync-pruner")
	contains(t, fmt.Sprint(err), "exit status 1")
	contains(t, out, "deleted Job "+tn.name+"/a", "error: namespace bad is not pruned: its label wsync.dev/prune-max-age=soon is not valid")
	if strings.Count(out, "error:") != 1 {
		t.Errorf("want one error, got:\n%s", out)
	}
	few.expectOnly(jobs, "0-running", "c")
	bad.expectOnly(jobs, "a")
	tn.c.awaitGone(jobs, "a")

	// These runs are not synced, so their status stays as it is written here.
	pipelineRuns, taskRuns := gvr("tekton.dev", "v1", "pipelineruns"), gvr("tekton.dev", "v1", "taskruns")
	for _, kind := range []string{"PipelineRun", "TaskRun"} {
		tn.w.global().apply(strings.NewReplacer("widgets", strings.ToLower(kind)+"s", "Widget", kind).Replace(widgets{group: "tekton.dev"}.crd()))
	}
	run := func(kind, name, succeeded string) string {
		return fmt.Sprintf("{apiVersion: tekton.dev/v1, kind: %s, metadata: {name: %s}, status: {conditions: [{type: Succeeded, status: %q}]}}", kind, name, succeeded)
	}
	many, brief := tn.addNamespace("many"), tn.addNamespace("brief")
	label(bad, "wsync.dev/prune-max-age: null")
	label(brief, "wsync.dev/prune-max-age: 1ms")
	var newest []string
	for i := range 105 { // more than a page
		newest = append(newest, fmt.Sprintf("run-%03d", i))
		many.apply(run("PipelineRun", newest[i], "True"))
	}
	brief.apply(run("PipelineRun", "running", "Unknown"), run("PipelineRun", "failed", "False"), run("TaskRun", "alone", "True"),
		withMeta(run("TaskRun", "mirror", "True"), "labels: {wsync.dev/mirror: elsewhere}"),
		run("TaskRun", "ahead", "True"))
	brief.patch(taskRuns, "ahead", "status: {completionTime: '"+time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+"'}")
	owner := brief.get(pipelineRuns, "running").GetUID()
	brief.apply(withMeta(run("TaskRun", "child", "True"),
		fmt.Sprintf("ownerReferences: [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: running, uid: %s, controller: true}]", owner)))

	_, err = tn.runPruner("wsync-pruner")
	check(t, err)
	bad.expectOnly(jobs)
	many.expectOnly(pipelineRuns, newest[95:]...)
	brief.expectOnly(pipelineRuns, "running")
	brief.expectOnly(taskRuns, "ahead", "child", "mirror")
}
