// Package tokens keeps a Secret in the cluster for each token of the workspace's that pods
// mount. It renews the token in time, and removes the Secret when no pod can need it.
package tokens

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/transformations"
)

const (
	workers = 4
	// unusedGrace keeps a new token while the copy that asked for it is being made.
	unusedGrace = 10 * time.Second
)

// Planner knows what copies should be.
type Planner interface {
	// Plan returns what would be applied for an original, or nil.
	Plan(*view.Reader, view.Pair) (*unstructured.Unstructured, error)
}

// Key is one token in one namespace.
type Key struct {
	namespace, clusterNamespace string
	token                       transformations.Token
}

// secret returns the key under which the token's Secret is awaited and reported.
func (k Key) secret() report.Key {
	return report.Key{Resource: kinds.Secrets, Namespace: k.namespace, ClusterNamespace: k.clusterNamespace, Name: k.token.SecretName()}
}

// Reconciler keeps a binding's tokens.
type Reconciler struct {
	*reconcile.Runner[Key]
	planner Planner
	access  connect.PodAccess
	causes  reconcile.Causes
}

// New makes a reconciler for pods that reach the workspace by access. It works once it is run.
func New(env *reconcile.Env, planner Planner, access connect.PodAccess) *Reconciler {
	r := &Reconciler{planner: planner, access: access}
	r.Runner = reconcile.NewRunner(env, reconcile.Config[Key]{Workers: workers, ReportKey: Key.secret, Reconcile: r.reconcile, Urgent: true})
	return r
}

// AddSecret queues the token in one of the binding's Secrets, if that has one.
func (r *Reconciler) AddSecret(secret *unstructured.Unstructured) {
	if description, ok := readIssued(secret); ok {
		r.Add(Key{marks.Annotation(secret, marks.Namespace), secret.GetNamespace(), description.Token})
	}
}

// AddNamedBy queues the tokens that a copy or a pod names, which has a key.
func (r *Reconciler) AddNamedBy(key report.Key, obj *unstructured.Unstructured) {
	for _, token := range render.Tokens(obj) {
		r.Add(Key{key.Namespace, key.ClusterNamespace, token})
	}
}

// Await returns nil once a pod of obj that starts now would get tokens that work.
func (r *Reconciler) Await(p *reconcile.Pass, obj *unstructured.Unstructured) error {
	for _, token := range render.Tokens(obj) {
		key := Key{p.Key.Namespace, p.Key.ClusterNamespace, token}
		if !p.Await(func() bool { return works(p.Reader, key) }) {
			r.Add(key)
			return r.causes.Waiting(p.Reader, key.secret(), fmt.Sprintf("a token of ServiceAccount %q", token.ServiceAccount))
		}
	}
	return nil
}

func secretOf(r *view.Reader, key Key) *unstructured.Unstructured {
	return r.Own(r.Secrets().Get(key.clusterNamespace, key.token.SecretName()))
}

func works(r *view.Reader, key Key) bool {
	description, ok := readIssued(secretOf(r, key))
	account := r.Account(key.namespace, key.token.ServiceAccount)
	return ok && account != nil && description.AccountUID == account.GetUID() && time.Now().Before(description.ExpiresAt)
}

func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, key Key) (reconcile.Result, error) {
	result, err := r.step(ctx, p, key)
	r.causes.Set(p.Key, err)
	return result, err
}

func (r *Reconciler) step(ctx context.Context, p *reconcile.Pass, key Key) (reconcile.Result, error) {
	if p.Stray(p.Key) || kube.GoneOrTerminating(p.MappedNamespace(p.Key)) {
		return reconcile.Gone, nil
	}
	secret, account := secretOf(p.Reader, key), p.Account(key.namespace, key.token.ServiceAccount)
	p.Subject = account
	named := namedByCopy(p.Fresh(), key)
	if !named {
		needed, err := r.neededWithoutCopy(ctx, p, key, secret != nil)
		if err != nil {
			return reconcile.Pending, err
		}
		if !needed {
			return remove(ctx, p, secret)
		}
		p.Retry() // only a copy's changes are routed here
	}
	if account == nil {
		return reconcile.Done, nil // each workload that needs the account reports that it is missing
	}
	description, ok := readIssued(secret)
	if left := time.Until(description.RenewAt); ok && left > 0 && description.AccountUID == account.GetUID() && description.Digest == digest(r.access, secret) {
		p.After(left)
		return reconcile.Done, nil
	}
	return reconcile.Done, r.issue(ctx, p, key, account, secret)
}

func remove(ctx context.Context, p *reconcile.Pass, secret *unstructured.Unstructured) (reconcile.Result, error) {
	if secret == nil {
		return reconcile.Gone, nil
	}
	if left := unusedGrace - time.Since(secret.GetCreationTimestamp().Time); left > 0 {
		p.After(left)
		return reconcile.Done, nil
	}
	if err := p.DeleteOwn(ctx, kube.Secrets, secret); err != nil {
		return reconcile.Pending, err
	}
	p.Wrote(reconcile.DeleteToken)
	return reconcile.Done, nil
}
