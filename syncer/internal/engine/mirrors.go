package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// This file shows in the workspace what copies give rise to in the cluster.

// mirrorWorkers is how many mirrors of one resource of one binding are in flight.
const mirrorWorkers = 8

// reflection is a source in the cluster and its mirror, either of which may be nil.
type reflection struct {
	*kind
	// key has the source's name.
	key            report.Key
	source, mirror *unstructured.Unstructured
	memo           memo
	// root is the original that gave rise to the source, once that is known.
	root *unstructured.Unstructured

	// surplus is set if the source has another mirror, as after a write whose reply was lost.
	surplus     bool
	live, swept bool
	// foreign is set if no copy gave rise to the source, which is then treated as absent.
	foreign bool
	// unsure is set if a resource in trouble may hide an owner. Its recovery brings no event here.
	unsure bool
}

// mirrorKey keeps a mirror's problems and waits apart from those of an original of
// its name.
func mirrorKey(key report.Key) report.Key {
	key.Mirror = true
	return key
}

// inClusterCache returns a copy or a source. Some sources inherit a copy's label,
// and are cached with the copies.
func (k *kind) inClusterCache(clusterNamespace, name string) *unstructured.Unstructured {
	if obj := k.copies.Get(clusterNamespace, name); obj != nil {
		return obj
	}
	return k.sources.Get(clusterNamespace, name)
}

// mirrorAt returns this target's mirror for the key's source name, or nil.
func (k *kind) mirrorAt(key report.Key) *unstructured.Unstructured {
	return cmp.Or(k.mirrorNamed(key, key.Name), k.mirrorNamed(key, naming.Beside(key.Name, k.me())))
}

func (k *kind) mirrorNamed(key report.Key, name string) *unstructured.Unstructured {
	if obj := k.originals.Get(key.Namespace, name); marks.MirrorTarget(obj) == k.me() && render.SourceName(obj) == key.Name {
		return obj
	}
	return nil
}

func shows(mirror, source *unstructured.Unstructured) bool {
	return source != nil && marks.Annotation(mirror, marks.SourceUID) == string(source.GetUID())
}

// mirrorChanged hears of any object in the workspace that is or was a mirror.
func (k *kind) mirrorChanged(event informer.Event) {
	for _, obj := range []*unstructured.Unstructured{event.Old, event.New} {
		if marks.MirrorTarget(obj) == k.binding.Spec.SyncTarget {
			k.enqueueMirror(k.key(k.resource, obj.GetNamespace(), render.SourceName(obj)), event.Backlog)
		}
	}
}

// sourceChanged hears of any object in the cluster that is no copy.
func (k *kind) sourceChanged(event informer.Event) {
	obj := event.Object()
	if event.New == nil {
		k.dismissals.Delete(obj.GetUID())
	}
	if event.Old != nil && (event.New == nil || event.New.GetUID() != event.Old.GetUID()) {
		k.tenantsSources.Delete(event.Old.GetUID())
	}
	if mapped := k.ours(k.mapped.Get("", obj.GetNamespace())); mapped != nil && !marks.IsCopy(event.New, k.resource, k.binding.Name) {
		key := report.Key{Resource: k.resource, Namespace: marks.Annotation(mapped, marks.Namespace), ClusterNamespace: obj.GetNamespace(), Name: obj.GetName()}
		k.enqueueMirror(key, event.Backlog)
	}
}

func (k *kind) enqueueMirror(key report.Key, backlog bool) {
	if backlog {
		k.mirrorQueue.AddBacklog(mirrorKey(key))
	} else {
		k.mirrorQueue.Add(mirrorKey(key))
	}
	k.waits.wake(key)
}

// syncMirror takes one step for one source name.
func (k *kind) syncMirror(ctx context.Context, key report.Key) (result queue.Result) {
	defer k.contain(ctx, key, &result)
	if !k.wasFounded.Load() || !k.listed() || k.mirrored && !k.sources.Health().Listed() || k.stray(key) {
		return queue.Result{} // every key is queued again when that changes
	}
	k.waits.clear(key)
	r := &reflection{kind: k, key: key, memo: k.memos.get(key), mirror: k.mirrorAt(key)}
	if beside := k.mirrorNamed(key, naming.Beside(key.Name, k.me())); beside != nil && r.mirror != nil && r.mirror.GetName() == key.Name {
		r.mirror, r.surplus = beside, true
	}
	r.setSource(k.inClusterCache(key.ClusterNamespace, key.Name))
	if stale := r.memo.staleOriginal; stale != nil && *stale == versionOf(r.mirror) && time.Now().Before(r.memo.staleUntil) {
		return queue.Result{After: time.Until(r.memo.staleUntil)}
	}
	if stranded(r.mirror) && time.Since(r.mirror.GetDeletionTimestamp().Time) < strandedAfter {
		return queue.Result{After: strandedAfter}
	}
	r.memo.staleOriginal, r.memo.staleUntil = nil, time.Time{}
	if r.source == nil {
		r.memo = memo{}
	}
	begun := time.Now()
	err := r.step(ctx)
	k.memos.set(key, r.memo)
	k.Metrics.Took(time.Since(begun))
	if !r.memo.staleUntil.IsZero() { // it has written
		k.Metrics.Synced(k.mirrorQueue.Age(key))
	}
	if err == nil {
		k.ledger.Forget(key)
		return queue.Result{Retry: r.unsure}
	}
	subject := r.mirror
	if subject == nil {
		subject = r.root
	}
	key.Mirror = false
	defer k.waits.wake(key) // what it owns need not wait for a mirror that is refused
	return k.fail(ctx, r.key, subject, fmt.Errorf("the mirror of %s %q: %w", k.resource, key.Name, err))
}

func (r *reflection) setSource(obj *unstructured.Unstructured) {
	if r.source, r.foreign = obj, false; obj == nil {
		return
	}
	// A copy that has lost its label is still no source.
	if marks.Annotation(obj, marks.Original) == marks.OriginalRef(r.resource, obj.GetName()) || r.traits.Hidden != nil && r.traits.Hidden(obj) {
		r.source = nil
	}
}

func (r *reflection) facts() decide.MirrorFacts {
	_, dismissed := r.dismissal()
	standing, _ := r.standing(r.key.Namespace)
	return decide.MirrorFacts{
		Wanted:    r.mirrored && !r.foreign && r.mappedNamespace(r.key) != nil && !going(r.originalNamespace(r.key)) && standing.Role != placement.Elsewhere,
		Source:    decide.Source{Exists: r.source != nil, Deleting: r.source != nil && going(r.source)},
		Mirror:    decide.Mirror{Exists: r.mirror != nil, Deleting: r.mirror != nil && going(r.mirror), Current: shows(r.mirror, r.source) && !r.surplus, Stranded: stranded(r.mirror)},
		Dismissed: dismissed, Live: r.live, Swept: r.swept,
	}
}

// next returns the next step. None that reads or deletes the source is taken before its descent is known.
func (r *reflection) next(ctx context.Context) (decide.Step, error) {
	if step := decide.NextMirror(r.facts()); step != decide.ShowSource && step != decide.DeleteSource {
		return step, nil
	}
	if known, err := r.checkDescent(ctx); !known {
		return decide.Ignore, err
	}
	return decide.NextMirror(r.facts()), nil
}

func (r *reflection) step(ctx context.Context) error {
	step, err := r.next(ctx)
	if step == decide.ReadLive {
		if err := r.readLive(ctx); err != nil {
			return err
		}
		step, err = r.next(ctx)
	}
	switch step {
	case decide.ShowSource:
		r.dismissals.Delete(r.source.GetUID())
		return r.show(ctx)
	case decide.DeleteMirror:
		return r.deleteMirror(ctx)
	case decide.DeleteSource:
		return r.deleteSource(ctx)
	case decide.FinishDeletion:
		return r.finishDeletion(ctx)
	}
	return err
}

func (r *reflection) wroteMirror(action string) {
	r.memo.staleOriginal, r.memo.staleUntil = new(versionOf(r.mirror)), time.Now().Add(echoTimeout)
	r.wrote(r.key, action)
}

// freeName returns the name for a new mirror, or "" if an original has it, or if the
// mirror has reached the cache just now.
func (r *reflection) freeName() (name string) {
	for _, candidate := range []string{r.key.Name, naming.Beside(r.key.Name, r.binding.Spec.SyncTarget)} {
		taken := r.Engine.key(r.resource, r.key.Namespace, candidate)
		if r.waits.unless(r.key, taken, r.mirrorQueue.Add, func() bool { return r.originals.Get(taken.Namespace, taken.Name) == nil }) {
			return candidate
		}
		if !marks.IsMirror(r.originals.Get(taken.Namespace, taken.Name)) || r.mirrorNamed(r.key, candidate) != nil {
			break
		}
	}
	return ""
}

func (r *reflection) show(ctx context.Context) error {
	in := render.MirrorInput{
		Resource: r.resource, Source: r.source, Namespace: r.key.Namespace, OriginalUIDs: map[types.UID]types.UID{},
		HasAccount: func(name string) bool { return r.accounts.Get(r.key.Namespace, name) != nil },
	}
	if r.mirror != nil {
		in.Name = r.mirror.GetName()
	} else if in.Name = r.freeName(); in.Name == "" {
		return nil
	}
	settled, err := r.translateOwners(ctx, &in)
	if err != nil || !settled && r.mirror == nil {
		return err
	}
	// While an owner comes or goes, the garbage collector may be editing the mirror.
	if settled {
		if changed, err := r.write(ctx, in); err != nil || changed {
			return r.inWorkspace(err) // its echo brings the next step
		}
	}
	return r.showStatus(ctx)
}

// write makes or updates the mirror, and reports whether that changed anything.
func (r *reflection) write(ctx context.Context, in render.MirrorInput) (changed bool, err error) {
	desired, err := r.Renderer.Mirror(in)
	if err != nil || !update.Mirror(desired, r.mirror) {
		return false, err
	}
	var stored *unstructured.Unstructured
	if r.mirror == nil {
		// Not an apply: that refuses the fields that an older workspace does not know.
		stored, err = r.Workspace.Create(ctx, kube.Ref{Resource: r.workspace.Resource, Namespace: r.key.Namespace}, desired)
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w (if the agent lacks the right, `wsync bind` grants it)", err)
		}
	} else {
		stored, err = r.rewrite(ctx, desired)
	}
	if changed = err == nil && versionOf(stored) != versionOf(r.mirror); changed {
		r.wroteMirror("mirror")
	}
	return changed, err
}

// rewrite updates the mirror, or only its metadata if the workspace refuses the rest.
func (r *reflection) rewrite(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	changes := update.MirrorChanges(desired, r.mirror)
	stored, err := r.replace(ctx, desired, changes)
	if apierrors.IsForbidden(err) {
		stored, err = r.replace(ctx, desired, changes) // admission will say so again
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		update.MarkRefused(desired)
		return r.replace(ctx, desired, fields.Map{})
	}
	return stored, err
}

func (r *reflection) replace(ctx context.Context, desired *unstructured.Unstructured, body fields.Map) (*unstructured.Unstructured, error) {
	values := fields.Map{}
	for key, value := range body {
		values["/"+key] = value
	}
	for _, key := range []string{"labels", "annotations", "ownerReferences"} {
		values["/metadata/"+key] = fields.Get(desired.Object, "metadata", key)
	}
	return r.Workspace.ReplaceEach(ctx, r.workspace.Resource, r.mirror, values)
}

func (r *reflection) showStatus(ctx context.Context) error {
	mirror := r.mirror
	status := upstatus.Next(upstatus.Input{
		Kind: r.traits, Original: mirror, Copy: r.source, SpecCurrent: true,
		ClusterHasStatus: r.cluster.HasStatus, WorkspaceHasStatus: r.workspace.HasStatus,
	})
	if status == nil || r.memo.futileStatus == statusDigest(status, mirror) {
		return nil
	}
	stored, err := r.replaceStatus(ctx, mirror, status)
	if err != nil {
		return r.inWorkspace(err)
	}
	if r.memo.futileStatus = ""; versionOf(stored) == versionOf(mirror) {
		r.memo.futileStatus = statusDigest(status, mirror)
		return nil
	}
	r.wroteMirror("mirror-status")
	return nil
}
