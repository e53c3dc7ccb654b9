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
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

// Cluster hands out informers that run for as long as somebody uses them.
type Cluster struct {
	Client  *kube.Client
	Catalog *apiimport.Catalog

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
	stop     func()
}

// New makes a view. It watches nothing yet.
func New(client *kube.Client) *Cluster {
	return &Cluster{Client: client, Catalog: apiimport.NewCatalog(client), shared: map[sourceKey]*shared{}}
}

// Made watches the objects of a resource that any binding made. Others' objects
// are filtered out by the server, so they cost no memory.
func (c *Cluster) Made(resource schema.GroupVersionResource) (cache *informer.Informer, release func()) {
	return c.Watch(informer.Source{
		Ref: kube.Ref{Resource: resource}, LabelSelector: marks.Binding, Trim: update.KeepOwnFields, Custom: !kinds.BuiltIn(resource.GroupResource()),
		Pack: resource != kube.Namespaces, // those are few, and are read for every object
	})
}

// Unmarked watches the rest of a resource's objects in mapped namespaces. No selector
// can say that, so those in other namespaces are dropped as they arrive.
func (c *Cluster) Unmarked(resource schema.GroupVersionResource) (cache *informer.Informer, release func()) {
	mapped, releaseMapped := c.Made(kube.Namespaces)
	cache, releaseCache := c.Watch(informer.Source{
		Ref: kube.Ref{Resource: resource}, LabelSelector: "!" + marks.Binding, Custom: !kinds.BuiltIn(resource.GroupResource()),
		Within: mapped, Pack: true, Trim: func(obj *unstructured.Unstructured) { obj.SetManagedFields(nil) },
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
	})
}

// Autoscalers watches what every autoscaler targets, whoever made it.
func (c *Cluster) Autoscalers() (cache *informer.Informer, release func()) {
	return c.Watch(informer.Source{Ref: kube.Ref{Resource: kube.Autoscalers}, Trim: func(obj *unstructured.Unstructured) {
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
		s = &shared{informer: informer.New(source)}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { s.informer.Run(ctx) })
		s.stop = func() { cancel(); running.Wait() }
		c.shared[key] = s
	}
	s.users++
	return s.informer, func() {
		c.mu.Lock()
		s.users--
		last := s.users == 0
		if last {
			delete(c.shared, key)
		}
		c.mu.Unlock()
		if last {
			s.stop()
		}
	}
}
