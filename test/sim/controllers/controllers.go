// Package controllers stands in for those of Kubernetes' controllers that the guarantees' checkers
// rely on. They read the server's store directly, so they are never stale, but each acts after a
// delay that the seed picks.
package controllers

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/scheduler"
)

type (
	key    = apiserver.Key
	object = apiserver.Object
)

// manager looks at an object again whenever it, or something that it depends on, has changed.
type manager struct {
	apiserver.Client
	kubelet   apiserver.Client
	scheduler *scheduler.Scheduler
	// syncs has each resource's controller, which returns after any write that changes its object.
	syncs  map[string]func(*object) error
	queued map[key]bool
	// dependents has the keys of those that name an owner, by its UID.
	dependents map[string][]key
}

// StartWorkspace starts the controllers that keep an API server usable, and run no workload.
func StartWorkspace(s *scheduler.Scheduler, server *apiserver.Server) { start(s, server) }

// StartCluster starts those, the workloads' controllers and a kubelet.
func StartCluster(s *scheduler.Scheduler, server *apiserver.Server) {
	m := start(s, server)
	m.syncs[apiserver.Pods], m.syncs[apiserver.Jobs], m.syncs[apiserver.StatefulSets] = m.runPod, m.syncJob, m.syncStatefulSet
	m.syncs[apiserver.Deployments], m.syncs[apiserver.ReplicaSets] = m.syncDeployment, m.syncReplicaSet
	m.syncs[apiserver.Claims], m.syncs[apiserver.Autoscalers] = m.bindClaim, m.syncAutoscaler
}

func start(s *scheduler.Scheduler, server *apiserver.Server) *manager {
	m := &manager{
		Client: server.As(apiserver.User{Name: "system:kube-controller-manager"}), kubelet: server.As(apiserver.User{Name: "system:node:" + nodeName}),
		scheduler: s, queued: map[key]bool{}, dependents: map[string][]key{},
	}
	m.syncs = map[string]func(*object) error{apiserver.Namespaces: m.syncNamespace, apiserver.Claims: m.releaseClaim}
	server.Observe(m.changed)
	return m
}

func (m *manager) changed(change apiserver.Change) {
	obj := change.Object()
	m.index(change)
	if change.New != nil && (m.syncs[obj.Resource] != nil || obj.Terminating() || len(obj.Owners()) > 0) {
		m.enqueue(obj.Key)
	}
	for _, version := range []*object{change.Old, change.New} {
		for _, owner := range version.Owners() {
			m.enqueue(version.OwnerKey(owner))
		}
	}
	if !change.New.Live() {
		for _, dependent := range m.dependents[obj.UID] {
			m.enqueue(dependent)
		}
	}
	if namespace := (key{Resource: apiserver.Namespaces, Name: obj.Namespace}); change.New == nil && (m.Get(namespace).Terminating() || obj.Resource == apiserver.ServiceAccounts) {
		m.enqueue(namespace)
	}
	switch {
	case obj.Resource == apiserver.Pods && (change.New == nil || ended(obj)):
		for _, claim := range claimsOf(obj) {
			m.enqueue(claim)
		}
		m.enqueueSets(obj.Namespace, obj.Label(setPodLabel) != "")
	case obj.Resource == apiserver.Deployments, obj.Resource == apiserver.StatefulSets:
		m.enqueueAutoscalers(obj)
	case obj.Resource == apiserver.Claims:
		m.enqueueSets(obj.Namespace, change.New == nil || len(change.Old.Owners()) != len(obj.Owners()))
	}
}

func (m *manager) enqueue(k key) {
	if m.queued[k] {
		return
	}
	m.queued[k] = true
	m.scheduler.After(scheduler.Between(m.scheduler.Rand, time.Millisecond, 200*time.Millisecond), "control", k.String(), func() {
		delete(m.queued, k)
		// A namespace that is terminating refuses new objects.
		if err := m.sync(k); err != nil && !apierrors.IsForbidden(err) {
			panic(fmt.Sprintf("the controller of %s: %v", k, err))
		}
	})
}

func (m *manager) enqueueAfter(delay time.Duration, k key) {
	m.scheduler.After(delay, "timer", k.String(), func() { m.enqueue(k) })
}

func (m *manager) sync(k key) error {
	obj := m.Get(k)
	if obj == nil {
		return nil
	}
	if err := m.collect(obj); err != nil || m.Get(k) != obj || m.syncs[k.Resource] == nil {
		return err
	}
	return m.syncs[k.Resource](obj)
}

func (m *manager) patchMetadata(obj *object, name string, value any) error {
	_, err := m.Patch(obj.Key, fields.Map{"metadata": fields.Map{name: value}})
	return err
}

// remove deletes in the background, unless that has begun.
func (m *manager) remove(obj *object) error {
	if obj.Terminating() {
		return nil
	}
	return m.Delete(obj, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// Reference returns what the objects that a controller makes have as their owner.
func Reference(owner *object) fields.Map {
	return fields.Map{
		"apiVersion": owner.Content["apiVersion"], "kind": owner.Content["kind"], "name": owner.Name, "uid": owner.UID,
		"controller": true, "blockOwnerDeletion": true,
	}
}
