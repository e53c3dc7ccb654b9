package tokens

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/transformations"
)

// This file finds out whether a copy or an original needs a token. It reads with fresh
// readers, as a subscription would run the token's key for each change of its users.

// use is one way in which pods get a token.
type use struct {
	clusterNamespace string
	token            transformations.Token
	// projected is set if a volume asks for the default token's hour. The two then share a
	// Secret, whose name is in pod templates, so both get the shorter life.
	projected bool
}

func (k Key) mount() use { return use{clusterNamespace: k.clusterNamespace, token: k.token} }

func (k Key) projection() use {
	return use{clusterNamespace: k.clusterNamespace, token: k.token, projected: true}
}

// user is an original and its copy.
type user struct {
	resource               schema.GroupResource
	clusterNamespace, name string
}

// usesBy returns those of a copy, which may be nil.
func (r *Reconciler) usesBy(clusterNamespace string, obj *unstructured.Unstructured) (uses []use) {
	for _, token := range render.Tokens(obj) {
		uses = append(uses, use{clusterNamespace, token, r.mayBind(token) && projects(obj.Object["spec"], token.SecretName())})
	}
	return uses
}

// projects reports whether anything in a spec names a Secret, besides the volume of the default token.
func projects(value any, secret string) bool {
	switch value := value.(type) {
	case string:
		return value == secret
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return projects(item, secret) })
	case fields.Map:
		if value["name"] == naming.TokenVolume && value["secret"] != nil {
			return false
		}
		for _, child := range value {
			if projects(child, secret) {
				return true
			}
		}
	}
	return false
}

// IndexCopy hears of each change to a resource's copies.
func (r *Reconciler) IndexCopy(res *view.Resource, change view.Change) {
	if marks.Annotation(change.Old, marks.Tokens) == "" && marks.Annotation(change.New, marks.Tokens) == "" {
		return
	}
	// A part of the cached object would keep all of it.
	who := user{res.Name, strings.Clone(change.Object().GetNamespace()), strings.Clone(change.Object().GetName())}
	change.Index(func(obj *unstructured.Unstructured) {
		if !marks.IsCopy(obj, res.Name, r.env.Binding.Name) {
			obj = nil
		}
		r.copies.Set(who, r.usesBy(who.clusterNamespace, obj)...)
	})
}

// IndexOriginal hears of each change to a resource's objects in the workspace.
func (r *Reconciler) IndexOriginal(res *view.Resource, change view.Change) {
	if res.Name == kinds.Secrets {
		r.addBound(change.Object())
	}
	if change.New == nil {
		namespace := change.Old.GetNamespace()
		for _, u := range r.setAwaiting(user{res.Name, r.env.Mapper.Namespace(namespace), change.Old.GetName()}, nil) {
			r.Add(Key{namespace, u.clusterNamespace, u.token})
		}
	}
}

// NamespaceChanged has a namespace's originals planned again, as it may have gone, or come to be served.
func (r *Reconciler) NamespaceChanged(key report.Key) { r.plannedIn.Set(key.ClusterNamespace, false) }

// DropResource forgets the copies of a resource that has stopped.
func (r *Reconciler) DropResource(res *view.Resource) {
	r.copies.RemoveFunc(func(who user) bool { return who.resource == res.Name })
}

// used reports whether anything needs the token in one way.
func (t *tokenPass) used(ctx context.Context, u use) (bool, error) {
	if t.named(u) {
		return true, nil
	}
	used, err := t.usedWithoutCopy(ctx, u)
	if used {
		t.pass.Retry() // only a copy's changes are routed here
	}
	return used, err
}

func (t *tokenPass) named(u use) bool {
	t.pass.Cluster.Scheduler.Yield("read", "tokens")
	return t.copies.Count(u) > 0
}

func (t *tokenPass) usedWithoutCopy(ctx context.Context, u use) (bool, error) {
	switch {
	case t.awaited(u), slices.Contains(t.ofNewPod, u):
		return true, nil
	case u.projected && t.description.byEarlierRelease():
		return t.mounted(ctx, u)
	case u.projected && !t.description.Projected:
		return false, nil // whatever comes to project it will ask
	case t.secret != nil && (!t.originalsKnown() || t.awaited(u)):
		return true, nil
	}
	// Pods outlive the template that named it: in a rollout, or when orphaned.
	if mounted, err := t.mounted(ctx, u); mounted || err != nil {
		return mounted, err
	}
	return t.wanted(u), nil // a user may have come in the meantime
}

// wanted asks the two indexes in the order in which a user passes through them.
func (t *tokenPass) wanted(u use) bool {
	return t.awaited(u) || t.named(u)
}

// awaited reports whether an original needs the token for a write that has yet to succeed.
func (t *tokenPass) awaited(u use) bool {
	for {
		reader := t.pass.Fresh()
		who, found := t.awaiting.First(u)
		if !found {
			return false
		}
		uses, err := t.planned(reader, who)
		if err != nil || slices.Contains(uses, u) {
			return true
		}
		t.setAwaiting(who, uses)
	}
}

// planned returns the uses by the next write of an original's copy, or by the copy if none is due.
func (t *tokenPass) planned(reader *view.Reader, who user) ([]use, error) {
	if serves, err := reader.Serves(t.key.namespace); !serves && err == nil {
		return nil, nil
	}
	res, err := reader.Resource(who.resource)
	if res == nil {
		return nil, err
	}
	pair, err := reader.Pair(res, reader.KeyOf(who.resource, t.key.namespace, who.name))
	if err != nil || pair.Original == nil || pair.Copy == nil && res.Started(pair.Original) {
		return nil, err
	}
	if place, err := reader.PlacementOf(pair); err == nil && !place.Selected {
		return nil, nil
	}
	body, _ := t.planner.Plan(reader, pair) // one that is refused needs no token
	if body == nil {
		body = pair.Copy // which may have yet to reach the index
	}
	return t.usesBy(who.clusterNamespace, body), nil
}

// originalsKnown reports whether the indexes have all that may need the token. Originals that have
// had no pass since the engine's start have not asked yet, so it plans them, once for each namespace.
func (t *tokenPass) originalsKnown() bool {
	reader, renderer := t.pass.Fresh(), t.pass.Renderer
	var withPods []*view.Resource
	for _, name := range renderer.Resources {
		res, err := reader.Resource(name)
		if !mayHavePods(renderer, name, res) {
			continue
		}
		if err == nil {
			err = reader.Synced(res)
		}
		if cause := view.FailureIn(err); cause != nil {
			t.unsure = reconcile.Waiting(fmt.Sprintf("the list of %s, to tell whether the token of ServiceAccount %q can be revoked: %v", name, t.key.token.ServiceAccount, cause))
		}
		if err != nil {
			return false
		}
		withPods = append(withPods, res)
	}
	if t.plannedIn.Get(t.key.clusterNamespace) {
		return true
	}
	for _, res := range withPods {
		inWorkspace, _ := reader.InWorkspace(res) // it is synced
		for obj := range inWorkspace.MetadataIn(t.key.namespace) {
			who := user{res.Name, t.key.clusterNamespace, obj.GetName()}
			uses, err := t.planned(reader, who)
			if err != nil && !view.IsStandIn(err) { // a stand-in gets no write until it is loaded, and then it asks
				return false
			}
			if len(uses) > 0 {
				t.noteAwaiting(who, uses)
			}
		}
	}
	t.plannedIn.Set(t.key.clusterNamespace, true)
	return true
}

// noteAwaiting keeps only what the user's copy does not say as well.
func (r *Reconciler) noteAwaiting(who user, uses []use) {
	if slices.Equal(r.copies.Topics(who), uses) {
		uses = nil
	}
	r.setAwaiting(who, uses)
}

// setAwaiting notes in droppedAt what a user no longer awaits, and returns all that it awaited before.
func (r *Reconciler) setAwaiting(who user, uses []use) []use {
	r.awaitingMu.Lock()
	defer r.awaitingMu.Unlock()
	for _, u := range r.awaiting.Topics(who) {
		if !slices.Contains(uses, u) && !slices.Contains(r.copies.Topics(who), u) {
			u.projected = false // both ways share one Secret
			r.droppedAt.Set(u, time.Now())
		}
	}
	return r.awaiting.Set(who, uses...)
}

// mayHavePods takes nil for a resource that discovery has yet to look for.
func mayHavePods(renderer *render.Renderer, name schema.GroupResource, res *view.Resource) bool {
	if res != nil && res.Unserved() && res.Unwatched.Resource.Empty() {
		return false // the cluster has none
	}
	schemaUnknown := !kinds.BuiltIn(name) && (res == nil || res.Undiscovered || !res.Unwatched.Resource.Empty())
	return schemaUnknown || renderer.Kind(name).Pod != nil || res != nil && len(renderer.PodTemplatePaths(name, res.SchemaPaths)) > 0
}
