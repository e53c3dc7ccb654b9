package copies

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file keeps a workload from overtaking the originals that it would use or make.
// Each resource has a watch and a queue of its own, so their changes arrive in any order.

// startsPods reports whether applying body can lead to new pods in its namespace.
func startsPods(pair view.Pair, body *unstructured.Unstructured) bool {
	kind, changed := pair.Resource.Kind, !sameInput(body, pair.Copy)
	switch {
	case pair.Key.Namespace == "":
		return false
	case kind.Run != nil:
		return pair.Copy == nil
	case kind.Autoscaler, hasOperator(pair.Resource):
		return changed
	case kind.Pod == nil:
		return false
	case pair.Copy == nil:
		return true
	}
	before, after := kinds.OrdinalsOf(pair.Copy.Object), kinds.OrdinalsOf(body.Object)
	return changed && after.Count > 0 && (!before.Covers(after) || !equality.Semantic.DeepDerivative(kind.Pod(body.Object), kind.Pod(pair.Copy.Object)))
}

// hasOperator reports whether a kind is custom, and nothing is known of what its objects lead to.
func hasOperator(res *view.Resource) bool {
	return !kinds.BuiltIn(res.Name) && res.Kind.Refs == nil && res.Kind.Run == nil && !res.Kind.Passive
}

// referenceWalk is one look at all that a body refers to, directly or not.
type referenceWalk struct {
	// user is the pair that body is for.
	user   view.Pair
	body   *unstructured.Unstructured
	pass   *reconcile.Pass
	config *Config
	seen   map[kinds.Ref]bool
	// checks gets one for each original that the walk has found in step.
	checks *reconcile.Checks

	memo     *memo
	pvcLists *pvcLists
}

func (o *object) walkFrom(body *unstructured.Unstructured, checks *reconcile.Checks) referenceWalk {
	return referenceWalk{user: o.Pair, body: body, pass: o.pass, config: o.config, seen: map[kinds.Ref]bool{}, checks: checks, memo: &o.memo, pvcLists: o.pvcLists}
}

// awaitReferences returns nil once the originals that body refers to have their copies, as far as the caches know.
func (o *object) awaitReferences(ctx context.Context, body *unstructured.Unstructured, checks *reconcile.Checks) (err error) {
	o.pass.Await(func() bool {
		err = o.walkFrom(body, checks).awaitAll(ctx, o.Resource, body)
		return err == nil
	})
	return err
}

// awaitVolume keeps the deletion of a PVC behind an edit to its volume's reclaim policy.
func (o *object) awaitVolume(ctx context.Context) error {
	name := fields.String(o.Copy.Object, "spec", "volumeName")
	if o.Resource.Name != kinds.Claims || name == "" {
		return nil
	}
	var checks reconcile.Checks
	if err := o.walkFrom(o.Copy, &checks).awaitOne(ctx, kinds.Ref{Resource: kinds.Volumes, Name: name}); err != nil {
		return err
	}
	return checks.Run(ctx, o.pass)
}

func (w referenceWalk) awaitAll(ctx context.Context, res *view.Resource, obj *unstructured.Unstructured) error {
	pvcs, err := w.pvcsNamedBy(ctx, res, obj)
	if err != nil {
		return err
	}
	for _, ref := range slices.Concat(pvcs, w.references(res, obj)) {
		if w.seen[ref] {
			continue
		}
		w.seen[ref] = true
		if err := w.awaitOne(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func (w referenceWalk) references(res *view.Resource, obj *unstructured.Unstructured) []kinds.Ref {
	refs := res.Kind.References(obj.Object)
	for _, path := range w.pass.Renderer.PodTemplatePaths(res.Name, res.SchemaPaths) {
		for _, pod := range fields.All(obj.Object, strings.Split(path, ".")...) {
			refs = append(refs, kinds.For(kinds.Pods).References(pod)...)
		}
	}
	return refs
}

func (w referenceWalk) userIsRun() bool { return w.user.Resource.Kind.Run != nil }

// synced returns a resource once it is, or nil if it is not waited for.
func (w referenceWalk) synced(name schema.GroupResource, what string) (*view.Resource, error) {
	switch res, err := w.pass.Resource(name); {
	case err != nil:
		return nil, reconcile.Waiting(what)
	case res == nil, res.Unserved() && !w.userIsRun():
		return nil, nil
	case res.Err() != nil && w.pass.Reported(w.user.Key) && !w.userIsRun() && !res.Kind.Precious:
		return nil, nil // it fails alone
	case w.pass.Synced(res) != nil:
		return nil, reconcile.Waiting(what)
	default:
		return res, nil
	}
}

func (w referenceWalk) awaitOne(ctx context.Context, ref kinds.Ref) error {
	p, kind := w.pass, w.pass.Renderer.Kind(ref.Resource)
	if kind.Local != nil && kind.Local(w.user.Key.Namespace, ref.Name) || kind.Reserved != nil && kind.Reserved(ref.Name) {
		return nil // made in the cluster
	}
	what := fmt.Sprintf("%s %q to reach the cluster", ref.Resource, ref.Name)
	res, err := w.synced(ref.Resource, what)
	if res == nil {
		return err
	}
	key := p.KeyOf(ref.Resource, res.Scoped(w.user.Key.Namespace), ref.Name)
	var used view.Pair
	if !p.Await(func() bool {
		used, err = p.Pair(res, key)
		return err == nil && w.mayUse(ref, used)
	}) {
		w.config.Promote(key)
		return reconcile.Waiting(what)
	}
	w.checks.Object(res.WorkspaceRef(key), func(live *unstructured.Unstructured) error {
		if kube.SpecVersionOf(res.AsOriginal(live)) != kube.SpecVersionOf(used.Original) {
			return reconcile.Waiting(what)
		}
		return nil
	})
	if kube.GoneOrTerminating(used.Original) {
		return nil // optional, or made in the cluster
	}
	return w.awaitAll(ctx, res, used.Original)
}

func (w referenceWalk) mayUse(ref kinds.Ref, used view.Pair) bool {
	if kube.GoneOrTerminating(used.Original) {
		// A new workload must not start on a volume that is about to be deleted.
		return ref.Resource != kinds.Claims || w.user.Copy != nil || kube.GoneOrTerminating(used.Copy) || used.Original != nil || w.pass.Reported(used.Key)
	}
	return w.config.Planner.InStep(w.pass.Reader, used) || w.goesOnWithout(ref, used)
}

// goesOnWithout reports whether an original that is stuck, and says why, holds the user
// up no longer. A run always waits: some controllers would fail it at once, and it would
// never be tried again. So does a write that would bring in the wrong volume.
func (w referenceWalk) goesOnWithout(ref kinds.Ref, used view.Pair) bool {
	switch {
	case w.userIsRun() || !w.pass.Reported(used.Key):
		return false
	case ref.Resource != kinds.Claims || used.Paired() && !kube.Terminating(used.Copy):
		return true
	case w.user.Copy == nil:
		return !hasOperator(w.user.Resource) && !w.usesPVC(w.body, ref)
	}
	return !w.usesPVC(w.body, ref) || w.usesPVC(w.user.Copy, ref)
}

// usesPVC reports whether a version of the user refers to a PVC, or has a replica that takes it for its own.
func (w referenceWalk) usesPVC(obj *unstructured.Unstructured, pvc kinds.Ref) bool {
	return w.user.Resource.Kind.ReplicaClaims.Takes(obj.Object, pvc.Name) || slices.Contains(w.references(w.user.Resource, obj), pvc)
}
