// Package admin is what a cluster's admin does to a binding from outside the
// agent: look at it, release what it holds, and remove it. None of that needs the
// workspace.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Object is the metadata of something that a binding made in the cluster.
type Object struct {
	Resource schema.GroupVersionResource
	*unstructured.Unstructured
}

// Made is all that a binding made in the cluster's mapped namespaces, and its
// cluster-scoped copies.
type Made struct {
	Namespaces, Copies []Object
	// Credentials are the agent's token Secrets and CAs.
	Credentials []Object
	// Nameservers are the Services by which its pods reach `wsync dns`.
	Nameservers []Object
	// Unread tells of resources that the agent has yet to let go of, and that may have more.
	Unread []error
}

// findMade looks through every resource, since the binding may be gone or may
// have listed more in the past. Only trouble with those that it lists is an error.
func findMade(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding) (Made, error) {
	listed := append(render.ResourceNames(binding), "namespaces", "secrets", "configmaps")
	reported := reportedResources(binding)
	labelled, unread, err := findLabelled(ctx, cluster, marks.Selector(binding.Name), listed, reported...)
	for _, name := range listed {
		err = cmp.Or(err, unread[name])
	}
	if err != nil {
		return Made{}, err
	}
	made := sortOut(labelled, binding.Name)
	for _, name := range reported {
		if unread[name] != nil {
			made.Unread = append(made.Unread, unread[name])
		}
	}
	return made, nil
}

// reportedResources include those that are no longer listed, and may still have our finalizers.
func reportedResources(binding *v1alpha1.WorkspaceBinding) (names []string) {
	for _, resource := range binding.Status.Resources {
		names = append(names, resource.Name)
	}
	return names
}

// crdSettling waits out the moment in which discovery lists a CRD that is coming or going.
var crdSettling = wait.Backoff{Steps: 6, Duration: 100 * time.Millisecond, Factor: 2}

// findLabelled lists every resource, and says by name why some could not be. It
// fails if one of listed cannot even be discovered; for one of hinted it only says so.
func findLabelled(ctx context.Context, cluster *kube.Client, selector string, listed []string, hinted ...string) (labelled []Object, unread map[string]error, err error) {
	var survey *apis.Survey
	if err := retry.OnError(crdSettling, apierrors.IsNotFound, func() (err error) {
		survey, err = apis.LookStrictly(ctx, cluster)
		for i := 0; err == nil && i < len(listed); i++ {
			_, err = survey.Versions(ctx, schema.ParseGroupResource(listed[i]))
		}
		return err
	}); err != nil {
		return nil, nil, cluster.Explain("cluster", err)
	}
	all, _ := survey.All(ctx)
	unread = map[string]error{}
	for _, name := range hinted {
		if _, err := survey.Versions(ctx, schema.ParseGroupResource(name)); err != nil {
			unread[name] = fmt.Errorf("finding %s: %w", name, cluster.Explain("cluster", err))
		}
	}
	for _, api := range all {
		if !api.Watchable() || api.Name == "events" {
			continue
		}
		list, err := cluster.Metadata.List(ctx, kube.Ref{Resource: api.Resource}, metav1.ListOptions{LabelSelector: selector})
		if name := api.Resource.GroupResource().String(); err != nil {
			unread[name] = fmt.Errorf("listing %s: %w", name, cluster.Explain("cluster", err))
			continue
		}
		for i := range list.Items {
			labelled = append(labelled, Object{api.Resource, &list.Items[i]})
		}
	}
	return labelled, unread, ctx.Err()
}

// sortOut drops what merely inherited the binding's label.
func sortOut(labelled []Object, binding string) Made {
	var made Made
	mapped := map[string]bool{"": true}
	for _, obj := range labelled {
		if obj.Resource == kube.Namespaces && marks.Annotation(obj.Unstructured, marks.Namespace) != "" {
			made.Namespaces, mapped[obj.GetName()] = append(made.Namespaces, obj), true
		}
	}
	for _, obj := range labelled {
		reserved := kinds.For(obj.Resource.GroupResource()).Reserved
		switch {
		case obj.Resource == kube.Services && marks.Label(obj.Unstructured, marks.Nameserver) != "":
			made.Nameservers = append(made.Nameservers, obj)
		case !mapped[obj.GetNamespace()]:
		case marks.IsCopy(obj.Unstructured, obj.Resource.GroupResource(), binding):
			made.Copies = append(made.Copies, obj)
		case reserved != nil && reserved(obj.GetName()):
			made.Credentials = append(made.Credentials, obj)
		}
	}
	return made
}

// loadBinding reads a binding. For one that is gone it returns a stand-in with
// the default names and no UID.
func loadBinding(ctx context.Context, cluster *kube.Client, name string) (*v1alpha1.WorkspaceBinding, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, fmt.Errorf("%q is not the name of a binding", name)
	}
	obj, err := cluster.Get(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings, Name: name})
	if apierrors.IsNotFound(err) {
		return &v1alpha1.WorkspaceBinding{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.WorkspaceBindingSpec{
			KubeconfigSecretRef: v1alpha1.SecretKeyReference{Namespace: naming.SystemNamespace, Name: name},
		}}, nil
	}
	if err != nil {
		return nil, cluster.Explain("cluster", err)
	}
	return kube.As[v1alpha1.WorkspaceBinding](obj)
}

// each calls do for every object, several at a time.
func each(ctx context.Context, objects []Object, do func(context.Context, Object) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, obj := range objects {
		group.Go(func() error {
			if err := do(ctx, obj); err != nil && !kube.IsGone(err, obj.GetName()) {
				return fmt.Errorf("%s: %w", kube.RefTo(obj.Resource, obj), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// patiently repeats a write whose precondition failed, on the object as it now is.
func patiently(ctx context.Context, cluster *kube.Client, obj Object, write func(*unstructured.Unstructured) error) error {
	current := obj.Unstructured
	return retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		err := write(current)
		if apierrors.IsConflict(err) {
			fresh, findErr := cluster.Metadata.Find(ctx, kube.RefTo(obj.Resource, obj))
			if findErr != nil || fresh == nil || fresh.GetUID() != obj.GetUID() {
				return findErr
			}
			current = fresh
		}
		return err
	})
}

func removeFinalizer(ctx context.Context, cluster *kube.Client, obj Object) error {
	return patiently(ctx, cluster, obj, func(current *unstructured.Unstructured) error {
		return cluster.RemoveFinalizer(ctx, obj.Resource, current, marks.Finalizer)
	})
}

// settle treats what pending returns until that is nothing twice in a row: an agent
// may still have writes under way.
func settle(ctx context.Context, pending func() ([]Object, error), treat func(context.Context, Object) error) error {
	const maxRounds = 30
	for round, clean := 0, 0; round < maxRounds; round++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(300 * time.Millisecond):
		}
		left, err := pending()
		if err != nil {
			return err
		}
		if clean++; len(left) > 0 {
			clean = 0
		}
		if err := each(ctx, left, treat); err != nil || clean == 2 {
			return err
		}
	}
	return errors.New("an agent keeps undoing this; stop it and try again")
}
