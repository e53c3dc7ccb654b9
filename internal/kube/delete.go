package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
)

// This file deletes. A caller that takes a deletion for done waits for a watch to
// show it, and tries no more. So the reply must be the server's, and not a proxy's.

// Delete deletes obj, but not a later object of the same name. Dependents go in
// the background unless options says otherwise.
func (c *Client) Delete(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, options metav1.DeleteOptions) error {
	return c.remove(ctx, resource, obj, &options, func() (*rest.Request, error) {
		request, err := c.request(http.MethodDelete, RefTo(resource, obj), &metav1.DeleteOptions{})
		if err != nil {
			return nil, err
		}
		return request.Body(&options), nil
	})
}

// Evict is Delete for a pod, within its disruption budget.
func (c *Client) Evict(ctx context.Context, resource schema.GroupVersionResource, pod metav1.Object, options metav1.DeleteOptions) error {
	return c.remove(ctx, resource, pod, &options, func() (*rest.Request, error) {
		request, err := c.request(http.MethodPost, RefTo(resource, pod), &metav1.CreateOptions{}, "eviction")
		if err != nil {
			return nil, err
		}
		// No retries: a budget refuses with a 429.
		return request.MaxRetries(0).Body(Manifest(policyv1.SchemeGroupVersion, "Eviction", &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName()}, DeleteOptions: &options,
		})), nil
	})
}

// remove completes options, and then sends the request that is made with them.
func (c *Client) remove(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, options *metav1.DeleteOptions, newRequest func() (*rest.Request, error)) error {
	if obj.GetName() == "" {
		return errNoName // the request would be for the whole collection
	}
	if options.Preconditions == nil {
		options.Preconditions = &metav1.Preconditions{}
	}
	options.Preconditions.UID = new(obj.GetUID())
	if options.PropagationPolicy == nil {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	}
	request, err := newRequest()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	reply, err := readBody(request.Do(ctx))
	if err != nil {
		return c.confirmGone(ctx, resource, obj, err)
	}
	return readSuccess(reply)
}

// readSuccess accepts what a server answers: the object, or a status of success.
func readSuccess(reply []byte) error {
	decoded, err := jsonstream.Decode(reply)
	if err != nil {
		return fmt.Errorf("the reply is not an object: %w", err)
	}
	if content, _ := decoded.(fields.Map); fields.String(content, "kind") == "Status" && fields.String(content, "status") == metav1.StatusSuccess {
		return nil
	}
	_, err = asObject(decoded)
	return err
}

// confirmGone returns the error of a write to obj, but replaces a 404 that the server
// does not vouch for.
func (c *Client) confirmGone(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, err error) error {
	if !IsGone(err, obj.GetName()) {
		return err
	}
	ref := RefTo(resource, obj)
	switch found, findErr := c.Find(ctx, ref); {
	case apierrors.IsNotFound(findErr):
		return fmt.Errorf("cannot tell whether %s is gone: listing it is answered with a 404 too", ref)
	case findErr != nil:
		return findErr
	case found != nil && found.GetUID() == obj.GetUID():
		return fmt.Errorf("a write to %s is answered with a 404, though it exists", ref)
	}
	return err
}

// IsGone reports whether err says that the named object does not exist. Delete,
// PatchMetadata and ReplaceStatus say so only if the server has vouched for it.
func IsGone(err error, name string) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code == http.StatusNotFound && IsAbout(err, name)
}

// IsAbout reports whether err is a server's own, and names that object.
func IsAbout(err error, name string) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Name == name && !apierrors.IsUnexpectedServerError(err)
}

// RemoveFinalizer takes a finalizer off obj, and any annotation that has replaced it, unless
// obj has changed since it was read. It sends nothing if obj has neither.
func (c *Client) RemoveFinalizer(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, finalizer string) error {
	metadata := withoutFinalizer(obj, finalizer)
	if _, replaced := obj.GetAnnotations()[finalizer]; replaced {
		metadata["annotations"] = fields.Map{finalizer: nil}
	}
	if len(metadata) == 0 {
		return nil
	}
	return c.patchUnlessGone(ctx, resource, obj, metadata)
}

// ReplaceFinalizer puts an annotation of the same name in a finalizer's place, likewise.
func (c *Client) ReplaceFinalizer(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, finalizer, value string) error {
	metadata := withoutFinalizer(obj, finalizer)
	metadata["annotations"] = fields.Map{finalizer: value}
	return c.patchUnlessGone(ctx, resource, obj, metadata)
}

// withoutFinalizer returns a patch of obj's metadata, which is empty if it lacks the finalizer.
func withoutFinalizer(obj metav1.Object, finalizer string) fields.Map {
	if !slices.Contains(obj.GetFinalizers(), finalizer) {
		return fields.Map{}
	}
	return fields.Map{"finalizers": slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool { return name == finalizer })}
}

func (c *Client) patchUnlessGone(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, metadata fields.Map) error {
	_, err := c.PatchMetadata(ctx, resource, obj, metadata)
	if IsGone(err, obj.GetName()) {
		return nil
	}
	return err
}
