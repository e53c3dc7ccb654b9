package mirrors

import (
	"context"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/owners"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Sources has those of a binding's sources that have been traced to a copy. That is done once
// for each, so a source that loses its owners stays the tenant's. The zero value is ready.
type Sources struct {
	traced sync.Map // a source's UID to a *tracedSource
	feed   view.Feed
}

type tracedSource struct {
	resource *view.Resource
	// mirror is the UID of the last that showed it. Only the passes for its own key use that.
	mirror types.UID
}

func (s *Sources) has(source *unstructured.Unstructured) bool {
	_, found := s.traced.Load(source.GetUID())
	return found
}

func (s *Sources) add(res *view.Resource, source *unstructured.Unstructured) {
	if _, had := s.traced.LoadOrStore(source.GetUID(), &tracedSource{resource: res}); !had {
		s.feed.Publish(source.GetNamespace(), source.GetName()) // for its Events, and what it owns
	}
}

// noteMirror reports whether the source has had another mirror before this one.
func (s *Sources) noteMirror(source, mirror *unstructured.Unstructured) (madeAgain bool) {
	stored, found := s.traced.Load(source.GetUID())
	if !found {
		return false
	}
	traced := stored.(*tracedSource)
	madeAgain = traced.mirror != "" && traced.mirror != mirror.GetUID()
	traced.mirror = types.UID(strings.Clone(string(mirror.GetUID()))) // a part of the cached object would keep all of it
	return madeAgain
}

// ObjectChanged forgets an object that has left the cluster's cache.
func (s *Sources) ObjectChanged(res *view.Resource, event informer.Event) {
	if event.Old != nil && (event.New == nil || event.New.GetUID() != event.Old.GetUID()) {
		s.traced.Delete(event.Old.GetUID())
		res.Deletions.Forget(event.Old.GetUID())
	}
}

// DropResource forgets the sources of a resource that has stopped.
func (s *Sources) DropResource(res *view.Resource) {
	for uid, stored := range s.traced.Range {
		if stored.(*tracedSource).resource == res {
			s.traced.Delete(uid)
		}
	}
}

// counterpart returns the cached object in the cluster that has a key's name, and, if that
// has the UID, its original or its mirror. Either may be nil.
func (s *Sources) counterpart(r *view.Reader, res *view.Resource, key report.Key, uid types.UID) (inCluster, inWorkspace *unstructured.Unstructured, err error) {
	pair, err := r.Pair(res, key)
	if err == nil {
		inCluster, err = r.InCluster(res, key)
	}
	switch {
	case inCluster == nil || inCluster.GetUID() != uid:
		return inCluster, nil, err
	case pair.Paired():
		return inCluster, pair.Original, nil
	}
	r.Subscribe(&s.feed, inCluster.GetNamespace(), inCluster.GetName())
	if pair.Copy == nil && s.has(inCluster) {
		inWorkspace, err = r.MirrorOf(res, key, inCluster)
	}
	return inCluster, inWorkspace, err
}

// checkOrigin finds out whether the source is the tenant's. It reports false if that
// cannot be told yet, and a mirror must then be left as it is.
func (m *object) checkOrigin(ctx context.Context) (known bool, err error) {
	p, sources := m.pass, m.reconciler.config.Sources
	if m.source == nil || m.mirror != nil && sources.has(m.source) {
		return true, nil
	}
	var origin owners.Origin
	var mayBeTraced bool
	p.Await(func() bool {
		mayBeTraced = marks.Label(m.source, marks.Workspace) == p.Binding.Name && p.Complete(view.ToDisownSource) != nil
		origin, err = owners.Trace(ctx, p, m.key, m.source)
		// Another's object stays so. Its owners' changes must not run it again, as each pass may take requests.
		return origin.Tenant || err == nil && !origin.OwnerGone && !mayBeTraced
	})
	m.root = origin.Original
	switch {
	case err != nil:
		return false, err
	case origin.Tenant:
		sources.add(m.resource, m.source)
	case sources.has(m.source):
	case mayBeTraced:
		return false, nil // its labels may trace it to a copy that is not cached yet
	case origin.OwnerGone && m.mirror != nil:
		p.Retry()
		return false, nil
	default:
		m.foreign = true
		m.resource.Deletions.Forget(m.source.GetUID())
	}
	return true, nil
}
