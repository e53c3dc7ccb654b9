package tokens

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// unusedGrace keeps a token while a copy that has asked for it may be on its way, to the cluster or to the cache.
// It counts from the Secret's creation or from droppedAt, whichever is later. A copy that comes later still waits for a new Secret.
const unusedGrace = 10 * time.Second

// tokenPass is one pass over a token.
type tokenPass struct {
	*Reconciler
	pass *reconcile.Pass
	key  Key

	// secret is the cluster's. Either may be nil.
	secret, account *unstructured.Unstructured
	// description is zero unless the Secret has one.
	description issued
	// bound and boundKnown are from readBound.
	bound      types.UID
	boundKnown bool

	ofNewPod []use
	// unsure is set if the token counts as used only because a resource fails.
	unsure error
	// firstList is the number of the first list of pods that can show the token unused, or zero.
	firstList uint64
}

func (r *Reconciler) reconcile(ctx context.Context, p *reconcile.Pass, key Key) (reconcile.Result, error) {
	t := &tokenPass{Reconciler: r, pass: p, key: key, firstList: r.firstLists.Set(key, 0)}
	result, err := t.step(ctx)
	if view.AsUnknown(err) == nil {
		r.causes.Set(p.Key, err)
	}
	if result == reconcile.Gone {
		r.boundAt.Set(key, time.Time{})
		r.unseen.Set(key, "")
		r.droppedAt.Set(key.mount(), time.Time{})
	}
	return result, err
}

func (t *tokenPass) step(ctx context.Context) (result reconcile.Result, err error) {
	p := t.pass
	if t.ofNewPod, err = t.readNewPod(ctx); err != nil {
		return reconcile.Pending, err
	}
	if p.Stray(p.Key) {
		return reconcile.Gone, nil
	}
	t.secret, t.account = secretOf(p.Reader, t.key), p.Account(t.key.namespace, t.key.token.ServiceAccount)
	t.description, _ = readIssued(t.secret)
	t.readBound()
	p.Subject = t.account
	if kube.GoneOrTerminating(p.MappedNamespace(p.Key)) {
		return t.followNamespace(ctx)
	}
	var projected bool
	if t.mayBind(t.key.token) {
		projected, err = t.used(ctx, t.key.projection())
	}
	used := projected
	if !used && err == nil {
		used, err = t.used(ctx, t.key.mount())
	}
	switch {
	case err != nil:
		return reconcile.Pending, err
	case !used:
		return t.remove(ctx)
	case t.account == nil:
		return reconcile.Done, nil // each workload that needs the account reports that it is missing
	case t.mayBind(t.key.token) && !projected && !kube.GoneOrTerminating(p.Namespace(t.key.namespace)):
		return reconcile.Done, cmp.Or(t.keepBound(ctx), t.unsure)
	}
	return reconcile.Done, cmp.Or(t.keepUnbound(ctx, terms{projected: projected}), t.unsure)
}

// current reports whether the Secret has a token that is not due, whatever it is bound to.
func (t *tokenPass) current() bool {
	d := t.description
	return time.Now().Before(d.RenewAt) && d.AccountUID == t.account.GetUID() && d.Digest == digest(t.access.URL, t.secret)
}

// keep leaves the token as it is, with the current CAs beside it, and has the key run again when it is due.
func (t *tokenPass) keep(ctx context.Context) error {
	t.pass.After(max(time.Until(t.description.RenewAt), time.Millisecond))
	if bytes.Equal(decoded(t.secret, corev1.ServiceAccountRootCAKey), t.access.CA) {
		return nil
	}
	return t.store(ctx, decoded(t.secret, corev1.ServiceAccountTokenKey), t.description)
}

// keepUnbound leaves a bound Secret until the last use, as pods may have read an earlier token once.
func (t *tokenPass) keepUnbound(ctx context.Context, on terms) error {
	if t.current() && t.description.BoundUID == "" {
		return t.keep(ctx)
	}
	if on.projected {
		t.warn(ctx, "a projected volume with no audience asks for that, and shares their Secret; give it other expirationSeconds than 3600")
	}
	return t.issue(ctx, on)
}

// keepBound falls back on a token that is not bound, so that nothing about the workspace's Secrets stops a pod.
func (t *tokenPass) keepBound(ctx context.Context) error {
	p := t.pass
	if t.current() && t.description.BoundUID == "" && p.Complete(view.ToJudgeNamespace) != nil {
		return t.keep(ctx) // a copy that projects it may not be listed yet
	}
	uid, err := t.provideBound(ctx)
	switch {
	case err == nil && t.current() && uid == t.description.BoundUID:
		return t.keep(ctx)
	case err == nil:
		return t.issue(ctx, terms{bound: uid})
	}
	lacksRight := errors.Is(err, reconcile.ErrNoRight)
	if !lacksRight {
		p.Retry()
	}
	if t.current() && (t.description.BoundUID == "" || t.description.BoundUID == t.bound) {
		return t.keep(ctx)
	}
	err = fmt.Errorf("the Secret %s, to which longer ones are bound, cannot be made: %w", t.boundRef(t.key).Name, err)
	if !isRefusal(err) && !p.Reported(p.Key) {
		return reconcile.Passing(events.Failed, err.Error())
	}
	if !lacksRight {
		t.warn(ctx, err.Error())
	}
	return t.issue(ctx, terms{})
}

func (t *tokenPass) warn(ctx context.Context, cause string) {
	t.pass.Warn(ctx, t.account, events.Limited, "its pods' tokens last only an hour, as "+cause)
}

// remove deletes the cluster's Secret, and in a later pass the bound one. So a workload that
// has found the token in place, and has yet to get its copy, does not start with a revoked one.
func (t *tokenPass) remove(ctx context.Context) (reconcile.Result, error) {
	p := t.pass
	switch {
	case t.secret == nil && t.bound == "":
		return t.nothingToRevoke()
	case t.secret == nil:
		if !t.originalsKnown() || t.wanted(t.key.mount()) || t.wanted(t.key.projection()) {
			p.Retry()
			return reconcile.Done, t.unsure
		}
		// The cache may have yet to show a Secret that has the token.
		live, err := p.Cluster.Metadata.Find(ctx, kube.Ref{Resource: kube.Secrets, Namespace: t.key.clusterNamespace, Name: t.key.token.SecretName()})
		if err != nil || p.Own(live) != nil {
			return reconcile.Pending, cmp.Or(p.ClusterErr(err), reconcile.ErrCachesBehind)
		}
		return reconcile.Done, t.revoke(ctx)
	}
	unusedFor := min(time.Since(t.secret.GetCreationTimestamp().Time), time.Since(t.droppedAt.Get(t.key.mount())))
	if left := unusedGrace - unusedFor; left > 0 {
		p.After(left)
		return reconcile.Done, nil
	}
	if t.bound != "" && !t.seesSecrets() {
		// Only the description would tell the next agent of it. No new workload accepts such a token.
		if err := t.revoke(ctx); err != nil {
			return reconcile.Pending, err
		}
	}
	if err := p.DeleteOwn(ctx, kube.Secrets, t.secret); err != nil {
		return reconcile.Pending, err
	}
	p.Wrote(reconcile.DeleteToken)
	return reconcile.Done, nil
}

// followNamespace revokes the token once the last pod has gone with the mapped namespace.
func (t *tokenPass) followNamespace(ctx context.Context) (reconcile.Result, error) {
	if t.bound == "" {
		return t.nothingToRevoke()
	}
	mounted, err := t.mounted(ctx, t.key.mount())
	if mounted {
		t.pass.Retry()
	}
	if mounted || err != nil {
		return reconcile.Pending, err
	}
	return reconcile.Done, t.revoke(ctx)
}
