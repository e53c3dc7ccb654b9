package kube

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RequestToken asks for a ServiceAccount's token. The server may shorten the
// lifetime, so go by the expiry that is returned. An empty audience means the
// server's own.
func (c *Client) RequestToken(ctx context.Context, namespace, account, audience string, lifetime time.Duration) (string, time.Time, error) {
	spec := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}
	if audience != "" {
		spec.Audiences = []string{audience}
	}
	return c.requestToken(ctx, namespace, account, spec)
}

// RequestBoundToken is RequestToken for a token that ends with a Secret in the account's namespace.
func (c *Client) RequestBoundToken(ctx context.Context, account string, secret Ref, uid types.UID, lifetime time.Duration) (string, time.Time, error) {
	return c.requestToken(ctx, secret.Namespace, account, authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(lifetime.Seconds())),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: uid},
	})
}

func (c *Client) requestToken(ctx context.Context, namespace, account string, spec authenticationv1.TokenRequestSpec) (string, time.Time, error) {
	request := &authenticationv1.TokenRequest{ObjectMeta: metav1.ObjectMeta{Name: account}, Spec: spec}
	reply, err := c.Create(ctx, Ref{ServiceAccounts, namespace, account}, Manifest(authenticationv1.SchemeGroupVersion, "TokenRequest", request), "token")
	if err != nil {
		return "", time.Time{}, err
	}
	if request, err = As[authenticationv1.TokenRequest](reply); err != nil {
		return "", time.Time{}, err
	}
	if request.Status.Token == "" {
		return "", time.Time{}, errors.New("the reply to a token request holds no token")
	}
	return request.Status.Token, request.Status.ExpirationTimestamp.Time, nil
}
