// Package tokens keeps a Secret in the cluster for each token of the workspace's that pods
// mount. It renews the token in time, and removes the Secret when no pod can need it. The
// default token lasts a year, so it is bound to a Secret in the workspace, which then goes too.
package tokens

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/transformations"
)

const workers = 4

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
	env     *reconcile.Env
	planner Planner
	access  connect.PodAccess
	causes  reconcile.Causes

	// copies has the uses by copies, and awaiting those by writes that may have yet to succeed.
	copies, awaiting view.Index[use, user]
	// droppedAt has when an original last stopped awaiting a token that its copy does not name. Such a copy may still be on its way.
	droppedAt reconcile.Memory[use, time.Time]
	// awaitingMu makes one step of a change to awaiting and its note in droppedAt.
	awaitingMu sync.Mutex
	// plannedIn has the mapped namespaces of whose originals awaiting has heard.
	plannedIn reconcile.Memory[string, bool]

	// boundAt has when this engine made each bound Secret.
	boundAt reconcile.Memory[Key, time.Time]
	// unseen has the UID of each bound Secret that no cache shows, as the description may go first.
	unseen reconcile.Memory[Key, types.UID]

	pods       podLists
	firstLists reconcile.Memory[Key, uint64]
	newPods    reconcile.Memory[Key, string]
}

// New makes a reconciler for pods that reach the workspace by access. It works once it is run.
func New(env *reconcile.Env, planner Planner, access connect.PodAccess) *Reconciler {
	r := &Reconciler{env: env, planner: planner, access: access}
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

// AddNewPod is AddNamedBy for a pod that the webhook has just admitted.
func (r *Reconciler) AddNewPod(key report.Key, pod *unstructured.Unstructured) {
	for _, token := range render.Tokens(pod) {
		r.newPods.Set(Key{key.Namespace, key.ClusterNamespace, token}, key.Name)
	}
	r.AddNamedBy(key, pod)
}

// Await returns nil once a pod of obj that starts now would get tokens that work.
func (r *Reconciler) Await(p *reconcile.Pass, obj *unstructured.Unstructured) error {
	uses := r.usesBy(p.Key.ClusterNamespace, obj)
	// First, so that a token which is found in place is not revoked.
	r.noteAwaiting(user{p.Key.Resource, p.Key.ClusterNamespace, p.Key.Name}, uses)
	if len(uses) > 0 && r.access.AwaitsGateway {
		return reconcile.Waiting("the CA of the binding's gateway, which the condition PodIdentity explains") // another engine takes over then
	}
	for _, u := range uses {
		key := Key{p.Key.Namespace, p.Key.ClusterNamespace, u.token}
		if !p.Await(func() bool { return r.works(p.Reader, key, u) }) {
			r.Add(key)
			return r.causes.Waiting(p.Reader, key.secret(), fmt.Sprintf("a token of ServiceAccount %q", u.token.ServiceAccount))
		}
	}
	return nil
}

func secretOf(r *view.Reader, key Key) *unstructured.Unstructured {
	return r.Own(r.Secrets().Get(key.clusterNamespace, key.token.SecretName()))
}

// works reports whether the token is fit for a use, and neither expired nor revoked.
func (r *Reconciler) works(reader *view.Reader, key Key, u use) bool {
	description, ok := readIssued(secretOf(reader, key))
	account := reader.Account(key.namespace, key.token.ServiceAccount)
	if !ok || account == nil || description.AccountUID != account.GetUID() || !time.Now().Before(description.ExpiresAt) {
		return false
	}
	if !r.access.SufficesToStart(decoded(secretOf(reader, key), corev1.ServiceAccountRootCAKey)) {
		return false
	}
	if description.BoundUID == "" {
		return true
	}
	bound, _ := r.cachedBound(reader, key, description)
	return !u.projected && r.seesSecrets() && bound == description.BoundUID
}
