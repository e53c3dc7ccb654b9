package kube

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Allowed asks the server whether the client's own user has a right.
func (c *Client) Allowed(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	group := authorizationv1.SchemeGroupVersion
	review, err := c.Create(ctx, Ref{Resource: group.WithResource("selfsubjectaccessreviews")},
		Manifest(group, "SelfSubjectAccessReview", &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
		}))
	if err != nil {
		return false, err
	}
	allowed, _, err := unstructured.NestedBool(review.Object, "status", "allowed")
	return allowed, err
}

// LacksRight reports whether err is a 403 that the server, when asked, puts down to a
// missing right. A proxy may send one too, and so does a server that is starting.
func (c *Client) LacksRight(ctx context.Context, err error, verb string, ref Ref) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	allowed, err := c.Allowed(ctx, authorizationv1.ResourceAttributes{
		Verb: verb, Group: ref.Resource.Group, Resource: ref.Resource.Resource, Namespace: ref.Namespace, Name: ref.Name,
	})
	return err == nil && !allowed
}
