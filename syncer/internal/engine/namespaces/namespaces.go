// Package namespaces maps each of the workspace's namespaces to one in the cluster, fills
// that with the root CA and the binding's templates, and removes it last of all.
package namespaces

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

const (
	// At most half of the workers take inventories at once.
	workers = 8
	// countMaxAge lets the namespaces that are over the limit share one count.
	countMaxAge = time.Second
)

// Reconciler keeps a binding's mapped namespaces. Its keys are from [view.NamespaceKey].
type Reconciler struct {
	*reconcile.Runner[report.Key]
	access connect.PodAccess
	causes reconcile.Causes
	// creating lets one namespace at a time be counted and made.
	creating sync.Mutex
	// atMost bounds the number of mapped namespaces. It was exact at countedAt. creating guards both.
	atMost    int
	countedAt time.Time
}

// New makes a reconciler, which gives pods the CAs of access. It works once it is run.
func New(env *reconcile.Env, access connect.PodAccess) *Reconciler {
	r := &Reconciler{access: access}
	r.Runner = reconcile.NewRunner(env, reconcile.Config[report.Key]{
		Workers: workers, ReportKey: func(key report.Key) report.Key { return key }, Reconcile: r.reconcile, Routed: true, Urgent: true,
	})
	return r
}

// Ready reports whether copies are known to be fit to go to the key's namespace, so that
// no pod starts ahead of its quota or its network policy.
func (*Reconciler) Ready(r *view.Reader, key report.Key) bool {
	original, mapped := r.OriginalNamespace(key), r.MappedNamespace(key)
	return original != nil && !kube.GoneOrTerminating(mapped) && madeFor(mapped, original) && templatesInPlace(r, key)
}

// Await returns nil once copies can be written to the namespace of the pass's key.
func (r *Reconciler) Await(p *reconcile.Pass) error {
	if p.Key.Namespace == "" || r.Ready(p.Reader, p.Key) {
		return nil
	}
	return r.causes.Waiting(p.Reader, view.NamespaceKey(p.Key.Namespace, p.Key.ClusterNamespace), "its namespace in the cluster")
}

func madeFor(mapped, original *unstructured.Unstructured) bool {
	return marks.Annotation(mapped, marks.OriginalUID) == string(original.GetUID())
}

func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, key report.Key) (reconcile.Result, error) {
	mapped, original := p.MappedNamespace(key), p.OriginalNamespace(key)
	if mapped == nil && original == nil {
		r.causes.Set(key, nil)
		return reconcile.Gone, nil
	}
	p.Subject = original
	role, _ := p.RoleIn(key.Namespace) // while that is unknown, a namespace is neither made nor moved
	leftOver, err := isLeftOver(ctx, p, mapped, original)
	result := reconcile.Done
	switch {
	case err != nil, kube.Terminating(mapped):
	case leftOver:
		result, err = r.remove(ctx, p, mapped, decide.NotEmpty)
		if result != reconcile.Pending && original != nil && role.Serves() {
			err = cmp.Or(err, reconcile.Waiting("an earlier namespace of this name, "+key.ClusterNamespace+" in the cluster, to go; its copies may be held or terminating"))
			r.causes.Set(key, err)
		}
	case mapped != nil && role.Role == placement.Elsewhere:
		result, err = r.remove(ctx, p, mapped, decide.Moved)
	case !kube.GoneOrTerminating(original) && role.Serves():
		err = r.provide(ctx, p, original, mapped)
		r.causes.Set(key, err)
		if err != nil && mapped == nil && !reconcile.IsOverBudget(err) {
			// A namespace that cannot be made is the problem of the objects that need it.
			p.Retry()
			return reconcile.Pending, nil
		}
	default:
		r.causes.Set(key, nil)
	}
	return result, err
}

func (r *Reconciler) provide(ctx context.Context, p *reconcile.Pass, original, mapped *unstructured.Unstructured) error {
	// Clear a hold only once the namespace names its new original. Until then, the admin's answer is what keeps it.
	if marks.Label(mapped, marks.Held)+marks.Annotation(mapped, marks.Release) != "" && madeFor(mapped, original) {
		return p.ClearHold(ctx, kube.Namespaces, mapped)
	}
	templates, err := usableTemplates(p.Reader)
	if err != nil {
		return err
	}
	listed, err := settleTemplates(ctx, p, mapped, templates)
	if err != nil {
		return err
	}
	desired := p.Renderer.Namespace(original, p.Key.ClusterNamespace)
	for annotation, value := range map[string]string{
		marks.TargetUID:      string(p.Monitor.Keeper.Record().TargetUID),
		marks.LogicalCluster: p.Mapper.LogicalCluster,
		marks.Templates:      listed,
		marks.DefaultAccount: render.DescribeAccount(p.Account(p.Key.Namespace, "default")),
	} {
		if value != "" {
			fields.Set(desired.Object, value, "metadata", "annotations", annotation)
		}
	}
	if mapped == nil {
		return r.create(ctx, p, original, desired)
	}
	tellOfWarnings(ctx, p, original, desired, mapped)
	if err := p.Provide(ctx, kube.Namespaces, desired, mapped); err != nil {
		return err
	}
	return cmp.Or(r.provideRootCA(ctx, p), provideTemplates(ctx, p, templates))
}

func (r *Reconciler) provideRootCA(ctx context.Context, p *reconcile.Pass) error {
	desired := kube.Manifest(corev1.SchemeGroupVersion, "ConfigMap", &corev1.ConfigMap{
		ObjectMeta: p.OwnMeta(naming.RootCA),
		Data:       map[string]string{corev1.ServiceAccountRootCAKey: string(r.access.CA)},
	})
	if r.access.Gateway != "" {
		fields.Set(desired.Object, r.access.Gateway, "metadata", "annotations", marks.VerifiesGateway)
	}
	return p.Provide(ctx, kube.ConfigMaps, desired, p.Own(p.ConfigMaps().Get(p.Key.ClusterNamespace, naming.RootCA)))
}

func (r *Reconciler) create(ctx context.Context, p *reconcile.Pass, original, desired *unstructured.Unstructured) error {
	if err := p.RoomForCopy(); err != nil {
		return err
	}
	if inService, err := p.BindingInService(ctx); !inService {
		return cmp.Or(p.ClusterErr(err), reconcile.Waiting("the binding, which is being removed"))
	}
	if limit := p.Binding.Spec.Namespaces.Max; limit != nil {
		schedule.From(ctx).Lock(&r.creating)
		defer r.creating.Unlock()
		if err := r.reserve(ctx, p, int(*limit)); err != nil {
			return err
		}
	}
	tellOfWarnings(ctx, p, original, desired, nil)
	return p.Provide(ctx, kube.Namespaces, desired, nil)
}

// reserve counts a namespace that is about to be made. Only this engine makes them, so
// after its first count it need ask the cluster only at the limit.
func (r *Reconciler) reserve(ctx context.Context, p *reconcile.Pass, limit int) error {
	if r.countedAt.IsZero() || r.atMost >= limit && time.Since(r.countedAt) > countMaxAge {
		existing, err := p.Cluster.Metadata.List(ctx, kube.Ref{Resource: kube.Namespaces}, metav1.ListOptions{LabelSelector: marks.Selector(p.Binding.Name)})
		if err != nil {
			return p.ClusterErr(err)
		}
		r.atMost, r.countedAt = len(existing.Items), time.Now()
	}
	if r.atMost >= limit {
		return fmt.Errorf("the binding has all the namespaces that it may have (%d)", limit)
	}
	r.atMost++
	return nil
}

// tellOfWarnings comes ahead of the write that notes them on the mapped namespace, so a crash loses none.
func tellOfWarnings(ctx context.Context, p *reconcile.Pass, original, desired, mapped *unstructured.Unstructured) {
	if warnings := marks.Annotation(desired, marks.Warnings); warnings != "" && warnings != marks.Annotation(mapped, marks.Warnings) {
		p.Warn(ctx, original, events.Limited, warnings)
	}
}
