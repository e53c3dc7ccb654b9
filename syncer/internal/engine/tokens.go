package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/transformations"
)

const kubeconfigKey = "kubeconfig"

// unusedGrace keeps a new token while the copy that asked for it is being made.
const unusedGrace = 10 * time.Second

// tokenKey is one token in one namespace.
type tokenKey struct {
	namespace, clusterNamespace string
	transformations.Token
}

// secret returns the key under which the token's Secret is awaited and reported.
func (t tokenKey) secret() report.Key {
	return report.Key{Resource: kinds.Secrets, Namespace: t.namespace, ClusterNamespace: t.clusterNamespace, Name: t.SecretName()}
}

// issued describes the token in a Secret. It is stored in an annotation there.
type issued struct {
	transformations.Token
	// AccountUID shows when the account was made again, which voids its tokens.
	AccountUID types.UID `json:"accountUID"`
	RenewAt    time.Time `json:"renewAt"`
	ExpiresAt  time.Time `json:"expiresAt"`
	// Digest shows when the Secret was edited, or pods need another address or CA.
	Digest string `json:"digest"`
}

// issuedAt follows from RenewAt, which is at two fifths of the token's life.
func (i issued) issuedAt() time.Time { return i.ExpiresAt.Add(-i.ExpiresAt.Sub(i.RenewAt) / 3 * 5) }

func readIssued(secret *unstructured.Unstructured) (description issued, ok bool) {
	encoded := marks.Annotation(secret, marks.Token)
	ok = encoded != "" && json.Unmarshal([]byte(encoded), &description) == nil && description.SecretName() == secret.GetName()
	return description, ok
}

func (e *Engine) tokenSecretChanged(secret *unstructured.Unstructured) {
	if description, ok := readIssued(e.ours(secret)); ok {
		key := tokenKey{marks.Annotation(secret, marks.Namespace), secret.GetNamespace(), description.Token}
		e.tokenQueue.Add(key)
		e.waits.wake(key.secret())
	}
}

func (e *Engine) requeueTokens(of report.Key, obj *unstructured.Unstructured) {
	for _, token := range render.Tokens(obj) {
		e.tokenQueue.Add(tokenKey{of.Namespace, of.ClusterNamespace, token})
	}
}

func (e *Engine) tokenSecret(key tokenKey) *unstructured.Unstructured {
	return e.ours(e.secrets.Get(key.clusterNamespace, key.SecretName()))
}

// tokenReady reports whether a pod that starts now would get a token that works.
func (e *Engine) tokenReady(key tokenKey) bool {
	description, ok := readIssued(e.tokenSecret(key))
	account := e.accounts.Get(key.namespace, key.ServiceAccount)
	return ok && account != nil && description.AccountUID == account.GetUID() && time.Now().Before(description.ExpiresAt)
}

// syncToken provides, renews or removes one token.
func (e *Engine) syncToken(ctx context.Context, key tokenKey) (result queue.Result) {
	reported := key.secret()
	defer e.contain(ctx, reported, &result)
	if !e.wasFounded.Load() || e.stray(reported) || going(e.mappedNamespace(reported)) {
		e.waits.setCause(reported, nil)
		e.ledger.Forget(reported)
		return queue.Result{}
	}
	result, err := e.stepToken(ctx, key)
	if e.waits.setCause(reported, err); err != nil {
		return e.fail(ctx, reported, e.accounts.Get(key.namespace, key.ServiceAccount), err)
	}
	e.ledger.Forget(reported)
	return result
}

func (e *Engine) stepToken(ctx context.Context, key tokenKey) (queue.Result, error) {
	secret := e.tokenSecret(key)
	var result queue.Result
	named := e.tokenNamed(key)
	if !named && !e.tokenAwaited(key) {
		// Pods outlive the template that named it: in a rollout, or when orphaned.
		mounted, err := e.tokenMounted(ctx, key)
		if err != nil {
			return result, e.inCluster(err)
		}
		// A copy may have been made in the meantime.
		if !mounted && !e.tokenNamed(key) {
			return e.removeToken(ctx, key, secret)
		}
	}
	// Only a copy's changes bring the engine back by themselves.
	result.Retry = !named
	account := e.accounts.Get(key.namespace, key.ServiceAccount)
	if account == nil {
		return result, nil // its users say so, and its return brings the engine back
	}
	description, ok := readIssued(secret)
	if result.After = time.Until(description.RenewAt); ok && result.After > 0 && description.AccountUID == account.GetUID() &&
		description.Digest == e.tokenDigest(secret) {
		return result, nil
	}
	return queue.Result{}, e.issueToken(ctx, key, account, secret)
}

// tokenAwaited reports whether an original needs the token for a write that has
// yet to succeed. It errs towards true while a resource with pods is not listed.
func (e *Engine) tokenAwaited(key tokenKey) bool {
	for _, resource := range e.Renderer.Resources {
		k := e.kind(resource)
		unknownSchema := !kinds.BuiltIn(resource) && (k == nil || k.undiscovered || !k.unwatched.Resource.Empty())
		if !unknownSchema && e.Renderer.Kind(resource).Pod == nil && (k == nil || len(e.Renderer.PodTemplatePaths(resource, k.schemaPaths)) == 0) {
			continue
		}
		if k == nil || !k.listed() {
			if e.tokenSecret(key) != nil {
				return true
			}
			continue
		}
		for original := range k.originals.MetadataIn(key.namespace) {
			if o := k.cached(k.originalKey(original)); o.original != nil && (o.copy != nil || !o.started(o.original)) {
				if body, _ := o.plan(); slices.Contains(render.Tokens(body), key.Token) {
					return true
				}
			}
		}
	}
	return false
}

// tokenNamed reports whether a copy names the token.
func (e *Engine) tokenNamed(key tokenKey) bool {
	for _, k := range e.kinds() {
		for obj := range k.copies.MetadataIn(key.clusterNamespace) {
			if marks.IsCopy(obj, k.resource, e.binding.Name) && slices.Contains(render.Tokens(obj), key.Token) {
				return true
			}
		}
	}
	return false
}

func (e *Engine) tokenMounted(ctx context.Context, key tokenKey) (bool, error) {
	pods, err := e.Cluster.Client.List(ctx, kube.Ref{Resource: kube.Pods, Namespace: key.clusterNamespace},
		metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(pods.Items, func(pod unstructured.Unstructured) bool {
		return slices.Contains(kinds.For(kinds.Pods).References(pod.Object), kinds.Ref{Resource: kinds.Secrets, Name: key.SecretName()})
	}), nil
}

func (e *Engine) removeToken(ctx context.Context, key tokenKey, secret *unstructured.Unstructured) (queue.Result, error) {
	if secret == nil {
		return queue.Result{}, nil
	}
	if young := unusedGrace - time.Since(secret.GetCreationTimestamp().Time); young > 0 {
		return queue.Result{After: young}, nil
	}
	err := e.Cluster.Client.Delete(ctx, kube.Secrets, secret, metav1.DeleteOptions{})
	if err != nil && !kube.IsGone(err, secret.GetName()) {
		return queue.Result{}, e.inCluster(err)
	}
	e.wrote(key.secret(), "delete-token")
	return queue.Result{}, nil
}

func (e *Engine) tokenDigest(secret *unstructured.Unstructured) string {
	parts := []string{e.PodURL, string(e.PodCA)}
	for _, key := range []string{corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey, kubeconfigKey} {
		parts = append(parts, fields.String(secret.Object, "data", key))
	}
	return naming.Hash(parts...)
}

func (e *Engine) issueToken(ctx context.Context, key tokenKey, account, current *unstructured.Unstructured) error {
	now, lifetime := time.Now().Truncate(time.Second), time.Duration(key.Seconds)*time.Second
	token, expires, err := e.Workspace.RequestToken(ctx, key.namespace, key.ServiceAccount, key.Audience, lifetime)
	if err != nil {
		return e.inWorkspace(fmt.Errorf("requesting a token of ServiceAccount %q: %w", key.ServiceAccount, err))
	}
	// The server may have shortened it. The claims tell that without comparing clocks.
	if claims, ok := connect.ReadClaims(token); ok {
		lifetime = claims.Expires.Sub(claims.Issued)
	} else {
		lifetime = expires.Sub(now)
	}
	lifetime = max(lifetime, time.Minute) // a server cannot make the agent spin

	// Relative paths, which clients resolve against the file's own directory.
	kubeconfig, err := connect.Kubeconfig(
		&clientcmdapi.Cluster{Server: e.PodURL, CertificateAuthority: corev1.ServiceAccountRootCAKey},
		&clientcmdapi.AuthInfo{TokenFile: corev1.ServiceAccountTokenKey}, key.namespace)
	if err != nil {
		return err
	}
	secret := kube.Manifest(corev1.SchemeGroupVersion, "Secret", &corev1.Secret{
		ObjectMeta: e.ownMeta(key.secret(), key.SecretName()),
		Data: map[string][]byte{
			corev1.ServiceAccountTokenKey:     []byte(token),
			corev1.ServiceAccountRootCAKey:    e.PodCA,
			corev1.ServiceAccountNamespaceKey: []byte(key.namespace),
			kubeconfigKey:                     kubeconfig,
		},
	})
	// Somewhat before half of its life, since a kubelet takes a while to pass it on.
	description, err := json.Marshal(issued{key.Token, account.GetUID(), now.Add(lifetime / 5 * 2).UTC(), now.Add(lifetime).UTC(), e.tokenDigest(secret)})
	if err != nil {
		return err
	}
	fields.Set(secret.Object, string(description), "metadata", "annotations", marks.Token)
	return e.provide(ctx, kube.Secrets, secret, current)
}
