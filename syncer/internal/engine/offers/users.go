package offers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/owners"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// users indexes the objects in the binding's namespaces by the node or volume that they name.
// Not all of them are the tenant's.
type users struct {
	mu    sync.Mutex
	byKey map[key]map[user]struct{}
	// found has the user that a key's last pass took for the tenant's. While that one stays, the others do not matter.
	found map[key]user
}

type user struct {
	namespace, name string
	uid             types.UID
	// labelled tells which cache has the object. When it moves, the two report in any order.
	labelled bool
}

// move takes a user from one key to another, and returns the keys that need a pass. A key without a name stands for none.
func (u *users) move(from key, was user, to key, is user) []key {
	u.mu.Lock()
	defer u.mu.Unlock()
	if delete(u.byKey[from], was); len(u.byKey[from]) == 0 {
		delete(u.byKey, from)
	}
	if u.found[from] == was {
		delete(u.found, from)
	}
	if to.name != "" {
		u.add(to, is)
	}
	return slices.DeleteFunc([]key{from, to}, func(k key) bool {
		_, found := u.found[k]
		return found || k.name == ""
	})
}

func (u *users) add(k key, added user) {
	if u.byKey == nil {
		u.byKey, u.found = map[key]map[user]struct{}{}, map[key]user{}
	}
	if u.byKey[k] == nil {
		u.byKey[k] = map[user]struct{}{}
	}
	u.byKey[k][added] = struct{}{}
}

// noteFound ends a search, unless the user has gone meanwhile.
func (u *users) noteFound(k key, found user) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, stays := u.byKey[k][found]; stays {
		u.found[k] = found
	}
}

func (u *users) has(k key) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byKey[k] != nil
}

// search returns a key's users. Until one is found, each change among them needs a pass.
func (u *users) search(k key) []user {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.found, k)
	return slices.SortedFunc(maps.Keys(u.byKey[k]), func(a, b user) int { return cmp.Compare(a.uid, b.uid) })
}

func (u *users) names(resource schema.GroupResource) (names []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for k := range u.byKey {
		if k.resource == resource {
			names = append(names, k.name)
		}
	}
	slices.Sort(names)
	return names
}

// UserChanged hears of each change to a copy or a source.
func (r *Reconciler) UserChanged(resource schema.GroupResource, event informer.Event) {
	for _, terms := range r.terms {
		if terms.User == nil || terms.User.Resource != resource {
			continue
		}
		from, was := useBy(terms, event.Old)
		to, is := useBy(terms, event.New)
		if from == to && was == is {
			continue
		}
		for _, k := range r.users.move(from, was, to, is) {
			if r.Started(terms) {
				r.Enqueue(k, event.Backlog)
			}
		}
	}
}

func useBy(terms *offered.Terms, obj *unstructured.Unstructured) (key, user) {
	if obj == nil {
		return key{}, user{}
	}
	return key{terms.Resource.GroupResource(), fields.String(obj.Object, terms.User.Path...)},
		user{obj.GetNamespace(), obj.GetName(), obj.GetUID(), marks.Label(obj, marks.Binding) != ""}
}

// findUser reports whether an object of the tenant's uses source. If that takes a claim, it
// returns the user as the workspace has it. It goes by the cluster, where a tenant can forge nothing.
func (r *Reconciler) findUser(ctx context.Context, p *reconcile.Pass, kind *offered.User, k key, source *unstructured.Unstructured) (bool, *unstructured.Unstructured, error) {
	res, err := p.Resource(kind.Resource)
	if res == nil {
		return false, nil, err
	}
	// The index is complete once these caches are synced.
	if _, err = p.Copies(res); err == nil && res.Mirrored {
		_, err = p.Sources(res)
	}
	if err != nil {
		return false, nil, err
	}
	for _, candidate := range r.users.search(k) {
		if kind.Claim != nil && fields.String(source.Object, kind.Claim...) != string(candidate.uid) {
			continue
		}
		userKey, obj, err := candidate.ifTenants(ctx, p, res)
		switch {
		case err != nil:
			return false, nil, err
		case obj != nil && kind.Claim == nil:
			r.users.noteFound(k, candidate)
			return true, nil, nil
		case obj != nil:
			claim, err := inWorkspace(p.Reader, res, userKey, obj)
			return claim != nil, claim, err
		}
	}
	return false, nil, nil
}

// ifTenants returns the user, or nil if it is gone or no copy gave rise to it.
func (u user) ifTenants(ctx context.Context, p *reconcile.Pass, res *view.Resource) (report.Key, *unstructured.Unstructured, error) {
	named := &unstructured.Unstructured{}
	named.SetNamespace(u.namespace)
	named.SetName(u.name)
	userKey, mapped := p.KeyInCluster(res.Name, named)
	if !mapped || p.Stray(userKey) {
		return userKey, nil, nil
	}
	obj, err := p.InCluster(res, userKey)
	if obj == nil || obj.GetUID() != u.uid {
		return userKey, nil, err
	}
	if origin, err := owners.Trace(ctx, p, userKey, obj); err != nil || !origin.Tenant {
		return userKey, nil, err
	}
	return userKey, obj, nil
}

// inWorkspace returns the original or the mirror of an object in the cluster, or nil.
func inWorkspace(r *view.Reader, res *view.Resource, userKey report.Key, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !r.IsCopy(res.Name, obj) {
		return r.MirrorOf(res, userKey, obj)
	}
	pair, err := r.Pair(res, userKey)
	if !pair.Paired() {
		return nil, err
	}
	return pair.Original, nil
}
