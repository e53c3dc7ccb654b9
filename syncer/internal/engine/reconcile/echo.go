package reconcile

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
)

// echoTimeout is how long a cache is given to show the engine's own write.
const echoTimeout = time.Second

// echo is what a key's last writes have made outdated.
type echo struct {
	// inWorkspace and inCluster are the versions that were replaced. An absent object's is "".
	inWorkspace, inCluster []string
	// deleted is the UID of an object in the cluster that the cache may not show as deleted yet.
	deleted types.UID
	until   time.Time
}

func (e *echo) awaited(inWorkspace, inCluster *unstructured.Unstructured) bool {
	return slices.Contains(e.inWorkspace, kube.VersionOf(inWorkspace)) || slices.Contains(e.inCluster, kube.VersionOf(inCluster)) ||
		!kube.GoneOrTerminating(inCluster) && e.deleted == inCluster.GetUID()
}

// CachesBehind reports whether the key's cached objects are known to lack its own last
// write. The pass should then end, and the key runs again. Every write has a
// precondition, so this only saves requests that would fail.
func (p *Pass) CachesBehind(inWorkspace, inCluster *unstructured.Unstructured) bool {
	if p.echo != nil && p.echo.awaited(inWorkspace, inCluster) && time.Now().Before(p.echo.until) {
		p.After(time.Until(p.echo.until))
		p.cachesBehind = true
		return true
	}
	p.echo = nil
	return false
}

func (p *Pass) expectEcho(action Action) *echo {
	p.Wrote(action)
	if p.echo == nil {
		p.echo = &echo{}
	}
	p.echo.until = time.Now().Add(echoTimeout)
	return p.echo
}

// WroteInWorkspace notes a write that has replaced the key's object there, which may be nil.
func (p *Pass) WroteInWorkspace(action Action, replaced *unstructured.Unstructured) {
	e := p.expectEcho(action)
	e.inWorkspace = append(e.inWorkspace, kube.VersionOf(replaced))
}

// WroteInCluster notes a write that has replaced the key's object there, which may be nil.
func (p *Pass) WroteInCluster(action Action, replaced *unstructured.Unstructured) {
	e := p.expectEcho(action)
	e.inCluster = append(e.inCluster, kube.VersionOf(replaced))
	if action == DeleteCopy {
		e.deleted = replaced.GetUID()
	}
}
