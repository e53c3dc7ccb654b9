package view

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file reads what a copy is made from, besides its original, and the agent's own objects.

// defaultAccount is what most workloads read, so its changes are routed, which costs no memory.
const defaultAccount = "default"

func (v *View) accountChanged(change Change) {
	if account := change.Object(); account.GetName() == defaultAccount {
		v.config.Routes.AccountChanged(v.namespaceKeyOf(account.GetNamespace()))
	}
}

// Account returns a ServiceAccount of the workspace, or nil.
func (r *Reader) Account(namespace, name string) *unstructured.Unstructured {
	return r.get(r.view.accounts, namespace, name, r.isRouted() && namespace == r.routed.Namespace && name == defaultAccount)
}

// AccountFor is Account for the keys of a resource's objects. From then on, a change of a
// default ServiceAccount is routed to the resource's keys in its namespace.
func (r *Reader) AccountFor(resource *Resource, namespace, name string) *unstructured.Unstructured {
	resource.readsAccounts.Store(true)
	return r.Account(namespace, name)
}

// Variables returns the values that originals may refer to. A source that is not listed
// yet gives the same error as a missing one, which makes the original wait.
func (r *Reader) Variables() (map[string]string, error) {
	target := r.get(r.view.targets, "", r.view.binding.Spec.SyncTarget, r.isRouted())
	return r.view.config.Renderer.Variables(target, func(ref kube.Ref) *unstructured.Unstructured {
		source := r.view.variableSources[ref]
		if !r.state.synced[source] {
			r.subscribeUnlessRouted()
			return nil
		}
		return r.get(source, ref.Namespace, ref.Name, r.isRouted())
	})
}

// Autoscaled reports whether any autoscaler in the cluster targets a key's copy.
func (r *Reader) Autoscaled(resource *Resource, key report.Key) bool {
	if key != r.routed {
		r.Subscribe(&r.view.scaleTargets, key.ClusterNamespace, key.Name)
	}
	r.view.yield("read")
	return r.view.indexes.autoscalers.Count(scaled{key.ClusterNamespace, scaleTarget{resource.Cluster.Kind, key.Name}}) > 0
}

// Secrets are those in the cluster that a binding made.
func (r *Reader) Secrets() Objects { return Objects{reader: r, cache: r.view.secrets} }

// ConfigMaps are those in the cluster that a binding made.
func (r *Reader) ConfigMaps() Objects { return Objects{reader: r, cache: r.view.configMaps} }

// CopyStatuses are the targets' reports on their copies. Their changes are routed to their originals.
func (r *Reader) CopyStatuses() (Objects, error) {
	objects, err := r.optional(r.view.copyStatuses)
	return objects.Routed(), err
}

// AdmittedPods are those to which the webhook has promised tokens.
func (r *Reader) AdmittedPods() (Objects, error) { return r.optional(r.view.admittedPods) }

// Events are those in the binding's namespaces in the cluster.
func (r *Reader) Events() (Objects, error) { return r.optional(r.view.events) }

func (r *Reader) optional(c *cache) (Objects, error) {
	if !r.state.synced[c] {
		r.subscribeUnlessRouted()
		return Objects{reader: r}, &UnknownError{Cause: c.health().Err}
	}
	return Objects{reader: r, cache: c}, nil
}
