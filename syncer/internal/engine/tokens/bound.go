package tokens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/podtokens"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/transformations"
)

// This file keeps the Secret in the workspace to which an account's default token is bound.

const bindPurpose = "give pods tokens that last longer than an hour"

// remakePause keeps the agent from racing whatever deletes the Secret as soon as it is made.
const remakePause = 10 * time.Second

var (
	errNameTaken   = errors.New("another Secret has its name, or it is being deleted")
	errJustDeleted = errors.New("somebody deleted it as soon as it was made")
)

func defaultToken(account string) transformations.Token {
	return transformations.Token{ServiceAccount: account, Seconds: naming.DefaultTokenSeconds}
}

// seesSecrets is false for a binding whose agent may not read the workspace's Secrets.
func (r *Reconciler) seesSecrets() bool {
	return slices.Contains(r.env.Renderer.Resources, kinds.Secrets)
}

// mayBind reports whether a token is a bound one, unless a volume projects it.
func (r *Reconciler) mayBind(token transformations.Token) bool {
	return token == defaultToken(token.ServiceAccount) && r.env.Renderer.Identity.TokenSeconds == 0 && r.seesSecrets()
}

func (r *Reconciler) boundRef(key Key) kube.Ref {
	return kube.Ref{Resource: kube.Secrets, Namespace: key.namespace, Name: naming.BoundSecret(key.token.ServiceAccount, r.env.Target())}
}

// addBound queues the token that is bound to a Secret of the workspace, if there is one.
func (r *Reconciler) addBound(secret *unstructured.Unstructured) {
	if account := podtokens.Account(secret, r.env.Target()); account != "" {
		r.Add(Key{secret.GetNamespace(), r.env.Mapper.Namespace(secret.GetNamespace()), defaultToken(account)})
	}
}

// cachedBound returns the UID of the token's bound Secret, or "" if there is none. Unless that
// is known it returns the one in the description, so that a failing cache stops no pod.
func (r *Reconciler) cachedBound(reader *view.Reader, key Key, description issued) (uid types.UID, known bool) {
	if key.token != defaultToken(key.token.ServiceAccount) {
		return "", true
	}
	res, _ := reader.Resource(kinds.Secrets)
	if res == nil {
		return description.lastBound(), false
	}
	secrets, err := reader.InWorkspaceNow(res)
	if err != nil {
		return description.lastBound(), false
	}
	return r.uidOfBound(secrets.Get(key.namespace, r.boundRef(key).Name)), true
}

// readBound sets bound and boundKnown.
func (t *tokenPass) readBound() {
	t.bound, t.boundKnown = t.cachedBound(t.pass.Reader, t.key, t.description)
	if remembered := t.unseen.Set(t.key, ""); !t.boundKnown {
		t.bound = cmp.Or(t.bound, remembered)
		t.unseen.Set(t.key, t.bound)
	}
}

// nothingToRevoke ends a pass that knows of no bound Secret. While the cache may yet show one, the key must stay subscribed.
func (t *tokenPass) nothingToRevoke() (reconcile.Result, error) {
	if !t.boundKnown && t.seesSecrets() {
		return reconcile.Done, nil
	}
	return reconcile.Gone, nil
}

func (r *Reconciler) uidOfBound(secret *unstructured.Unstructured) types.UID {
	if kube.GoneOrTerminating(secret) || podtokens.Account(secret, r.env.Target()) == "" {
		return ""
	}
	return secret.GetUID()
}

// provideBound returns the UID of the bound Secret, which it makes if need be.
func (t *tokenPass) provideBound(ctx context.Context) (uid types.UID, err error) {
	if t.bound != "" && t.bound == t.description.BoundUID && (t.boundKnown || t.current()) {
		return t.bound, nil
	}
	ref := t.boundRef(t.key)
	if t.bound == "" && t.description.BoundUID == "" && t.pass.Lacks(bindPurpose) {
		return "", reconcile.ErrNoRight
	}
	// The cache may be behind the last pass's write.
	found, err := t.pass.Workspace.Metadata.Find(ctx, ref)
	if uid = t.uidOfBound(found); uid != "" || err != nil {
		return uid, err
	}
	if found != nil {
		return "", errNameTaken
	}
	if time.Since(t.boundAt.Get(t.key)) < remakePause {
		return "", errJustDeleted
	}
	// Otherwise it could follow the revocation by `wsync unbind`.
	if inService, err := t.pass.BindingInService(ctx); !inService {
		return "", cmp.Or(err, errors.New("the binding is being removed"))
	}
	right := reconcile.Right{Purpose: bindPurpose, Server: t.pass.Workspace, Verb: "create", Ref: ref}
	err = t.pass.WithRight(ctx, right, func() error {
		secret := podtokens.Secret(t.pass.Target(), t.pass.Monitor.Keeper.Record().TargetUID, t.key.namespace, t.key.token.ServiceAccount)
		stored, err := t.pass.Workspace.Create(ctx, ref, secret)
		if err == nil {
			uid = stored.GetUID()
			t.boundAt.Set(t.key, time.Now())
			t.pass.Wrote(reconcile.BindToken)
		}
		return err
	})
	return uid, err
}

// isRefusal reports whether trying provideBound again at once is of no use.
func isRefusal(err error) bool {
	return errors.Is(err, reconcile.ErrNoRight) || errors.Is(err, errNameTaken) || errors.Is(err, errJustDeleted) ||
		apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// revoke deletes the bound Secret.
func (t *tokenPass) revoke(ctx context.Context) error {
	t.boundAt.Set(t.key, time.Time{})
	ref := t.boundRef(t.key)
	err := t.pass.Workspace.Delete(ctx, kube.Secrets, &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: t.bound}, metav1.DeleteOptions{})
	switch {
	case err == nil:
		t.pass.Wrote(reconcile.RevokeToken)
	case kube.IsGone(err, ref.Name), !t.boundKnown && apierrors.IsConflict(err):
	case !t.seesSecrets() && t.pass.Workspace.LacksRight(ctx, err, "delete", ref):
		// Trying again is of no use: the agent could not even see that somebody else has deleted it.
		message := fmt.Sprintf("its pods' earlier tokens stay valid, as the agent may no longer delete Secrets; to revoke them, delete the Secret %s", ref.Name)
		t.pass.Log.Warn("cannot revoke a ServiceAccount's tokens", append(t.pass.LogKey(), "cause", message)...)
		if t.account != nil {
			t.pass.Warn(ctx, t.account, events.Limited, message)
		}
	default:
		return t.pass.WorkspaceErr(fmt.Errorf("revoking the tokens of ServiceAccount %q by deleting the Secret %s: %w", t.key.token.ServiceAccount, ref.Name, err))
	}
	t.unseen.Set(t.key, "")
	return nil
}
