// Package cluster is the agent's view of its own cluster, which all bindings share.
package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/offered"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/apiimport"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// Cluster hands out informers that run for as long as somebody uses them.
type Cluster struct {
	Client  *kube.Client
	Catalog *apiimport.Catalog

	pool    *budget.Pool
	budgets sync.Map // the *budget.Budget of each binding that is served, by its name

	mu     sync.Mutex
	shared map[sourceKey]*shared

	discovery
}

type sourceKey struct {
	ref      kube.Ref
	selector string
	client   *kube.Client
}

type shared struct {
	informer *informer.Informer
	users    int
	// release is the same for all users, of which each binding is one.
	release func()
}

// New makes a view. It watches nothing yet.
func New(client *kube.Client, pool *budget.Pool) *Cluster {
	return &Cluster{Client: client, Catalog: apiimport.NewCatalog(client), pool: pool, shared: map[sourceKey]*shared{}}
}

// Serve has a binding's objects cached, at the cost of the budget that it returns, until stop is called.
func (c *Cluster) Serve(binding string) (b *budget.Budget, stop func()) {
	b, leave := c.pool.Join()
	c.budgets.Store(binding, b)
	return b, func() {
		c.budgets.Delete(binding)
		leave()
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, s := range c.shared {
			s.informer.Forget(binding)
		}
	}
}

// Budget returns that of a binding, or nil unless that is served.
func (c *Cluster) Budget(binding string) *budget.Budget {
	stored, _ := c.budgets.Load(binding)
	b, _ := stored.(*budget.Budget)
	return b
}

// Made watches the objects of a resource that the served bindings made, and all mapped namespaces.
// What no binding made is filtered out by the server.
func (c *Cluster) Made(resource schema.GroupVersionResource) (cache *informer.Informer, release func()) {
	name := resource.GroupResource()
	source := informer.Source{Ref: kube.Ref{Resource: resource}, LabelSelector: marks.Binding, Trim: update.KeepOwnFields, Custom: !kinds.BuiltIn(name), Budgets: c.Budget}
	if resource == kube.Namespaces {
		source.KeepUnserved = true // they tell whose the unmarked objects are
		return c.Watch(source)     // and are read too often to be packed
	}
	if resource == kube.Secrets {
		// An enrolled binding's kubeconfig comes before the binding is served. Each would cost a list of all.
		source.LabelSelector += ",!" + marks.Export
	}
	isCopy := func(obj *unstructured.Unstructured) bool {
		return marks.IsCopy(obj, name, marks.Label(obj, marks.Binding))
	}
	source.Pack = true
	source.Trim = func(obj *unstructured.Unstructured) {
		if update.KeepOwnFields(obj); isCopy(obj) {
			update.DropPayload(kinds.For(name), obj)
		}
	}
	source.Need = func(obj *unstructured.Unstructured) informer.Need {
		if update.Applied(obj) || isCopy(obj) {
			return informer.Whole
		}
		return informer.WholeIfRoom // it has only inherited the label
	}
	return c.Watch(source)
}

// Unmarked watches the rest of a resource's objects in the served bindings' namespaces. No
// selector can say that, so those in other namespaces are dropped as they arrive.
func (c *Cluster) Unmarked(resource schema.GroupVersionResource) (cache *informer.Informer, release func()) {
	need := informer.WholeIfRoom
	if resource == kube.Events {
		need = informer.Optional // they last for an hour, whatever the tenant deletes
	}
	mapped, releaseMapped := c.Made(kube.Namespaces)
	cache, releaseCache := c.Watch(informer.Source{
		Ref: kube.Ref{Resource: resource}, LabelSelector: "!" + marks.Binding, Custom: !kinds.BuiltIn(resource.GroupResource()),
		Within: mapped, Pack: true, DropManagedFields: true,
		Budgets: c.Budget, Need: func(*unstructured.Unstructured) informer.Need { return need },
	})
	return cache, func() {
		releaseCache()
		releaseMapped()
	}
}

// Offered watches the objects of a kind that the cluster offers. What a binding made is not among them.
func (c *Cluster) Offered(kind *offered.Kind) (cache *informer.Informer, release func()) {
	return c.Watch(informer.Source{
		Ref: kube.Ref{Resource: kind.Resource, Namespace: kind.Namespace, Name: kind.Name}, LabelSelector: "!" + marks.Binding, Trim: kind.Trim, Pack: true,
		SkipUnchanged: true,
	})
}

// Autoscalers watches what every autoscaler targets, whoever made it.
func (c *Cluster) Autoscalers() (cache *informer.Informer, release func()) {
	return c.Watch(informer.Source{Ref: kube.Ref{Resource: kube.Autoscalers}, SkipUnchanged: true, Trim: func(obj *unstructured.Unstructured) {
		target := fields.Get(obj.Object, "spec", "scaleTargetRef")
		keepIdentity(obj)
		fields.Set(obj.Object, target, "spec", "scaleTargetRef")
	}})
}

// CRDs watches for changes to the cluster's APIs.
func (c *Cluster) CRDs() (cache *informer.Informer, release func()) {
	return c.Watch(informer.Source{Client: c.Client.Metadata, Ref: kube.Ref{Resource: kube.CRDs}, Trim: keepIdentity})
}

func keepIdentity(obj *unstructured.Unstructured) {
	metadata := fields.Map{}
	for _, key := range []string{"namespace", "name", "uid", "resourceVersion", "generation"} {
		if value := fields.Get(obj.Object, "metadata", key); value != nil {
			metadata[key] = value
		}
	}
	obj.Object = fields.Map{"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "metadata": metadata}
}

// Watch returns the informer for a source. The last release stops it.
func (c *Cluster) Watch(source informer.Source) (cache *informer.Informer, release func()) {
	source.Side = "cluster"
	if source.Client == nil {
		source.Client = c.Client
	}
	key := sourceKey{source.Ref, source.LabelSelector, source.Client}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.shared[key]
	if s == nil {
		s = c.start(key, source)
		c.shared[key] = s
	}
	s.users++
	return s.informer, s.release
}

func (c *Cluster) start(key sourceKey, source informer.Source) *shared {
	s := &shared{informer: informer.New(source)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.informer.Run(ctx) })
	s.release = func() {
		c.mu.Lock()
		s.users--
		last := s.users == 0
		if last {
			delete(c.shared, key)
		}
		c.mu.Unlock()
		if last {
			cancel()
			running.Wait()
		}
	}
	return s
}
