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
		return description.BoundUID, false
	}
	secrets, err := reader.InWorkspace(res)
	if err != nil {
		return description.BoundUID, false
	}
	return r.uidOfBound(secrets.Get(key.namespace, r.boundRef(key).Name)), true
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
	case !kube.IsGone(err, ref.Name):
		return t.pass.WorkspaceErr(fmt.Errorf("revoking the tokens of ServiceAccount %q: %w", t.key.token.ServiceAccount, err))
	}
	return nil
}
