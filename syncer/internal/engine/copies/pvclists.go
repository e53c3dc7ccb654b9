package copies

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file reads a namespace's PVCs from the workspace. Where there are many, its workloads
// share each list, and the pause between two grows with their size. So the cost stays linear.

const (
	manyPVCs        = 50
	listPausePerPVC = 2 * time.Millisecond
)

// pvcList has a namespace's PVCs, by kinds.StemOf.
type pvcList struct {
	begun  time.Time
	pause  time.Duration
	byStem map[string][]listedPVC
}

type listedPVC struct {
	name                string
	mirror, terminating bool
}

// pvcLists has the recent lists that are long. The zero value is ready.
type pvcLists struct {
	mu          sync.Mutex
	byNamespace map[string]sharedList
}

// sharedList is the last list of a namespace. No other is made until a time.
type sharedList struct {
	*pvcList
	until time.Time
}

// since returns a list that was begun after a time. Until it may make one, the answer is unknown.
func (l *pvcLists) since(ctx context.Context, p *reconcile.Pass, pvcs kube.Ref, asked time.Time) (*pvcList, error) {
	last, due := l.last(pvcs.Namespace)
	switch {
	case due:
		return l.read(ctx, p, pvcs)
	case last.begun.After(asked):
		return last.pvcList, nil
	}
	p.After(max(time.Until(last.until), time.Millisecond))
	return nil, &view.UnknownError{}
}

// last also reports whether a new list is due. The other callers then wait for that one.
func (l *pvcLists) last(namespace string) (_ sharedList, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byNamespace, func(_ string, old sharedList) bool { return time.Since(old.until) > time.Minute })
	last, shared := l.byNamespace[namespace]
	due = !time.Now().Before(last.until)
	if shared && due {
		l.byNamespace[namespace] = sharedList{last.pvcList, time.Now().Add(last.pause)}
	}
	return last, due
}

func (l *pvcLists) read(ctx context.Context, p *reconcile.Pass, pvcs kube.Ref) (*pvcList, error) {
	list := &pvcList{begun: time.Now(), byStem: map[string][]listedPVC{}}
	_, err := p.Workspace.Metadata.Visit(ctx, pvcs, metav1.ListOptions{}, func(pvc *unstructured.Unstructured) error {
		stem := kinds.StemOf(pvc.GetName())
		list.byStem[stem] = append(list.byStem[stem], listedPVC{pvc.GetName(), marks.IsMirror(pvc), kube.Terminating(pvc)})
		list.pause += listPausePerPVC
		return nil
	})
	if err != nil {
		return nil, p.WorkspaceErr(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	shared := sharedList{list, time.Now().Add(list.pause)}
	switch {
	case list.pause < manyPVCs*listPausePerPVC:
		delete(l.byNamespace, pvcs.Namespace)
	case l.byNamespace == nil:
		l.byNamespace = map[string]sharedList{pvcs.Namespace: shared}
	default:
		l.byNamespace[pvcs.Namespace] = shared
	}
	return list, nil
}
