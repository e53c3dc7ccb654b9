// Package kubeconfigs follows the Secrets that hold the agent's kubeconfigs.
package kubeconfigs

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Secret is one that is being watched.
type Secret struct {
	ref   v1alpha1.SecretKeyReference
	cache *informer.Informer
}

// Watch has changed called whenever the Secret may read differently, until release is.
func Watch(c *cluster.Cluster, ref v1alpha1.SecretKeyReference, changed func()) (secret Secret, release func()) {
	return watch(c, ref, informer.Source{Ref: kube.Ref{Resource: kube.Secrets, Namespace: ref.Namespace, Name: ref.Name}}, "", changed)
}

// WatchEnrolled is Watch for the Secret of an enrolled binding. All of those in a namespace share one watch.
func WatchEnrolled(c *cluster.Cluster, binding string, ref v1alpha1.SecretKeyReference, changed func()) (secret Secret, release func()) {
	return watch(c, ref, informer.Source{
		Ref: kube.Ref{Resource: kube.Secrets, Namespace: ref.Namespace}, LabelSelector: marks.Export + "," + marks.Binding,
		DropManagedFields: true, Pack: true,
	}, binding, changed)
}

func watch(c *cluster.Cluster, ref v1alpha1.SecretKeyReference, source informer.Source, binding string, changed func()) (secret Secret, release func()) {
	cache, releaseCache := c.Watch(source)
	unsubscribe := cache.Subscribe(informer.Handler{Binding: binding, Object: func(informer.Event) { changed() }, Health: changed})
	return Secret{ref, cache}, func() {
		unsubscribe()
		releaseCache()
	}
}

// Known reports whether the first try to read it has ended.
func (s Secret) Known() bool {
	health := s.cache.Health()
	return health.Listed() || health.Err != nil
}

// Read returns the kubeconfig as it is stored, and parsed.
func (s Secret) Read() ([]byte, *rest.Config, error) {
	ref := s.ref
	if health := s.cache.Health(); !health.Listed() {
		return nil, nil, fmt.Errorf("cannot read Secret %s/%s: %w", ref.Namespace, ref.Name, health.Err)
	}
	obj := s.cache.Get(ref.Namespace, ref.Name)
	if obj == nil {
		return nil, nil, fmt.Errorf("the Secret %s/%s, which spec.kubeconfigSecretRef names, does not exist", ref.Namespace, ref.Name)
	}
	secret, err := kube.As[corev1.Secret](obj)
	if err != nil {
		return nil, nil, err
	}
	kubeconfig := secret.Data[ref.Key]
	if len(kubeconfig) == 0 {
		return nil, nil, fmt.Errorf("the Secret %s/%s has no key %q", ref.Namespace, ref.Name, ref.Key)
	}
	config, err := connect.Parse(kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("the kubeconfig in Secret %s/%s cannot be used: %w", ref.Namespace, ref.Name, err)
	}
	return kubeconfig, config, nil
}
