package copies

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// confineCopy runs the plugins on a copy whose original is refused or waits. Otherwise a tenant could
// keep an address that has passed to another's pod, or a rule that the binding's templates have since closed.
func (o *object) confineCopy(ctx context.Context) error {
	if !o.Resource.Kind.GrantsAccess {
		return nil
	}
	standIn := o.Copy.DeepCopy()
	standIn.SetNamespace(o.Key.Namespace)
	standIn.SetAnnotations(nil) // its variables have been replaced already
	in := o.planInput()
	in.Original = standIn
	confined, err := o.config.Planner.render(in)
	if err != nil {
		return nil // the original's own problem is what the tenant is told
	}
	values := fields.Map{}
	for key, value := range update.BodyChanges(confined.Copy, o.Copy) {
		if !equality.Semantic.DeepEqual(value, o.Copy.Object[key]) {
			values["/"+key] = value
		}
	}
	if len(values) == 0 {
		return nil
	}
	stored, err := o.pass.Cluster.ReplaceEach(ctx, o.Resource.Cluster.Resource, o.Copy, values)
	if err != nil {
		return o.pass.ClusterErr(err)
	}
	if kube.VersionOf(stored) != kube.VersionOf(o.Copy) {
		o.wroteCopy(reconcile.Repair)
	}
	return nil
}
