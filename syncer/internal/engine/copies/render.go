package copies

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/partial"
	"github.com/wsync-dev/wsync/transformations"
)

// render returns the copy as the binding's plugins make it.
func (pl *Planner) render(in planInput) (render.Result, error) {
	if partial.Is(in.Original) {
		return render.Result{}, reconcile.Waiting("the whole of its original")
	}
	if err := leaveToController(in); err != nil {
		return render.Result{}, err
	}
	desired, err := pl.renderer.Copy(render.Input{
		Resource: in.Resource.Name, Original: in.Original, ClusterNamespace: in.Key.ClusterNamespace,
		Variables: in.reader.Variables, SchemaPaths: in.Resource.SchemaPaths,
		Namespaces: in.reader.NamespaceLookups(), Network: networkFor(in), Applied: in.Copy,
		ServiceAccount: func(name string) *unstructured.Unstructured {
			account := in.reader.AccountFor(in.Resource, in.Key.Namespace, name)
			if account == nil && in.deleted {
				return &unstructured.Unstructured{Object: fields.Map{}} // it may have gone together with the original
			}
			return account
		},
	})
	switch {
	case errors.Is(err, transformations.ErrWaiting):
		return desired, reconcile.Passing(events.Waiting, err.Error())
	case err != nil:
		return desired, reconcile.Lasting(events.Refused, err.Error())
	}
	return desired, nil
}

// leaveToController refuses hand-written Endpoints once their Service has a selector, as Kubernetes then writes them.
func leaveToController(in planInput) error {
	if in.deleted || in.Resource.Kind.NamedAfter.Empty() {
		return nil
	}
	res, err := in.reader.Resource(in.Resource.Kind.NamedAfter)
	if res == nil || res.Unserved() {
		return err
	}
	service, err := in.reader.Pair(res, in.reader.KeyOf(res.Name, in.Key.Namespace, in.Key.Name))
	if err != nil || service.Original == nil || fields.Empty(fields.Get(service.Original.Object, "spec", "selector")) {
		return err
	}
	return reconcile.Lasting(events.Refused, "its Service has a selector, so Kubernetes writes these Endpoints; delete them here to see the cluster's")
}

func networkFor(in planInput) render.Network {
	waiting := func(what string, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%w for %s, to check its addresses against: %w", transformations.ErrWaiting, what, err)
	}
	return render.Network{
		Holders: func() ([]*unstructured.Unstructured, error) {
			holders, err := in.reader.AddressHolders()
			return holders, waiting("the cluster's nodes and servicecidrs", err)
		},
		Pods: func() ([]*unstructured.Unstructured, error) {
			pods, err := in.reader.PodsIn(in.Key.ClusterNamespace)
			return pods, waiting("its namespace's pods", err)
		},
	}
}
