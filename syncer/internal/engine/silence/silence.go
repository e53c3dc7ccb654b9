// Package silence tells the workloads of another target that it has long been silent, or is
// gone. Nothing here undoes that: an agent that is back replaces each status with its copy's.
package silence

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/stale"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/target"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Reconciler has one key for each workload that is yet to be told. Follow queues them.
type Reconciler struct {
	*reconcile.Runner[key]
	env  *reconcile.Env
	lost atomic.Pointer[lost]
}

type key struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

// lost has the targets that are silent or gone. It is replaced, never edited.
type lost map[string]sign

// New makes a reconciler. It works once it is run.
func New(env *reconcile.Env) *Reconciler {
	r := &Reconciler{env: env}
	r.lost.Store(&lost{})
	// Without the cluster's namespace, the key is none under which this binding reports.
	r.Runner = reconcile.NewRunner(env, reconcile.Config[key]{Workers: 1, Reconcile: r.reconcile, ReportKey: func(k key) report.Key {
		return report.Key{Resource: k.Resource, Namespace: k.Namespace, Name: k.Name}
	}})
	return r
}

// reconcile leaves the binding's report alone, since the workloads are not its own.
func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, k key) (reconcile.Result, error) {
	err := r.tell(ctx, p, k)
	if view.AsUnknown(err) != nil {
		return reconcile.Pending, err
	}
	if err != nil {
		p.Log.Debug("cannot tell a workload of its target", append(p.LogKey(), "cause", err)...)
		p.Retry()
	}
	return reconcile.Gone, nil
}

func (r *Reconciler) tell(ctx context.Context, p *reconcile.Pass, k key) error {
	lost := *r.lost.Load()
	res, err := p.Resource(k.Resource)
	if res == nil || len(lost) == 0 {
		return err
	}
	fleet, err := p.Fleet()
	if err != nil {
		return err
	}
	obj, err := p.Workspace.Find(ctx, res.WorkspaceRef(p.Key)) // of another target's objects, the cache has only stand-ins
	if err != nil || res.AsOriginal(obj) == nil && !marks.IsMirror(obj) {
		return err
	}
	notice, due := lost.noticeFor(fleet, readNamespace(p.Reader, k.Namespace), res, obj)
	if !due || !notice.Concerns(res.Kind, obj) {
		return nil
	}
	// The target may be back since the last look.
	if last := lost[notice.Target]; last.exists {
		if beat, err := p.Monitor.BeatOf(ctx, notice.Target); err != nil || !beat.At.Equal(last.beat.At) {
			return err
		}
	} else if _, back := fleet[notice.Target]; back {
		return nil
	}
	wrote, err := target.Tell(ctx, p.Workspace, res.Workspace, res.Kind, obj, notice)
	if wrote {
		p.CountWrite(p.Key, reconcile.MarkStale)
	}
	return err
}

// readNamespace gives one that is not in the cache no target.
func readNamespace(r *view.Reader, name string) placement.Namespace {
	if obj := r.Namespace(name); obj != nil {
		return placement.ReadNamespace(obj)
	}
	return placement.Namespace{}
}

// noticeFor returns what a workload is due, if all that would report on it are lost. It reads only metadata.
func (l lost) noticeFor(fleet placement.Fleet, namespace placement.Namespace, res *view.Resource, obj *unstructured.Unstructured) (_ stale.Notice, due bool) {
	reporters := stale.Reporters(fleet, namespace.Assignment, res.Name.String(), res.Kind, obj)
	if len(reporters) == 0 || slices.ContainsFunc(reporters, func(name string) bool { return !l.has(name) }) {
		return stale.Notice{}, false
	}
	name := reporters[0]
	if !l[name].exists {
		return stale.Gone(name), true
	}
	// An agent that is back writes no status in a namespace that is deselected, so nothing would undo this.
	served := marks.IsMirror(obj) || marks.Runner(obj) != "" || fleet.RoleOf(name, namespace).Serves()
	return stale.Silent(name, l[name].beat.At), served
}

func (l lost) has(target string) bool {
	_, isLost := l[target]
	return isLost
}
