package copies

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// mirrorWait is how long a schedule's status waits for a mirror, which the workspace may never take.
const mirrorWait = 10 * time.Second

// awaitsMirrors reports whether a status must wait, because it lists a run that is not shown yet.
// In a cluster, a CronJob's controller makes a Job before it lists that as active.
func (o *object) awaitsMirrors(status fields.Map) bool {
	p := o.pass
	if !o.Resource.Kind.Schedule || p.Await(func() bool { return !slices.ContainsFunc(fields.Objects(status, "active"), o.lacksMirror) }) {
		o.memo.mirrorsDue = time.Time{}
		return false
	}
	if o.memo.mirrorsDue.IsZero() {
		o.memo.mirrorsDue = time.Now().Add(mirrorWait)
	}
	left := time.Until(o.memo.mirrorsDue)
	p.After(left)
	return left > 0 && !p.Reported(o.Key) // a pass that ends well would take the problem back
}

// lacksMirror reports whether a run is new to the original's status, and can be expected to get a mirror.
func (o *object) lacksMirror(run fields.Map) bool {
	p, name := o.pass, fields.String(run, "name")
	if fields.Find(kube.StatusOf(o.Original), "name", name, "active") != nil {
		return false
	}
	res, err := p.ResourceOf(schema.FromAPIVersionAndKind(fields.String(run, "apiVersion"), fields.String(run, "kind")).GroupKind())
	if res == nil || !res.Mirrored {
		return err != nil
	}
	mirrors, _ := p.Mirrors(res, p.KeyOf(res.Name, o.Key.Namespace, name)) // one that is unknown is waited for too
	return len(mirrors) == 0
}
