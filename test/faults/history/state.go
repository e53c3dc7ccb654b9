package history

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// The resources that the suite uses, as audit logs name them.
const (
	Namespaces   = "namespaces"
	ConfigMaps   = "configmaps"
	Secrets      = "secrets"
	Claims       = "persistentvolumeclaims"
	Pods         = "pods"
	Deployments  = "deployments"
	Jobs         = "jobs"
	StatefulSets = "statefulsets"
	Autoscalers  = "horizontalpodautoscalers"
)

// Synced are the resources of the binding under faults.
var Synced = []string{ConfigMaps, Secrets, Claims, Pods, Deployments, Jobs, StatefulSets, Autoscalers}

// SyncedByBystander are those of the other binding.
var SyncedByBystander = []string{ConfigMaps}

// API returns where a resource is served.
func API(resource string) schema.GroupVersionResource {
	api := schema.GroupVersionResource{Version: "v1", Resource: resource}
	switch resource {
	case Deployments, StatefulSets:
		api.Group = "apps"
	case Jobs:
		api.Group = "batch"
	case Autoscalers:
		api.Group, api.Version = "autoscaling", "v2"
	}
	return api
}

// State is both sides at about one moment.
type State struct {
	Workspace, Cluster Objects
	// Moved is the cluster's second namespace for History.Move. Cluster has the first.
	Moved Objects
	// Events are those in the workspace.
	Events          []corev1.Event
	Binding, Target v1alpha1.SyncStatus
}

// Servers are the two sides, reached with no proxy in between.
type Servers struct{ Workspace, Cluster *testbed.Endpoint }

// ReadState reads the present state of a history's namespaces, binding and target.
func (s Servers) ReadState(ctx context.Context, h *History) (state State, err error) {
	state = State{Workspace: Objects{}, Cluster: Objects{}, Moved: Objects{}}
	for name, mapping := range h.Namespaces {
		if err := state.Workspace.read(ctx, s.Workspace, name, name); err != nil {
			return state, fmt.Errorf("reading the workspace: %w", err)
		}
		if err := state.Cluster.read(ctx, s.Cluster, name, mapping.Cluster); err != nil {
			return state, fmt.Errorf("reading the cluster: %w", err)
		}
		events, err := s.Workspace.Client.CoreV1().Events(name).List(ctx, metav1.ListOptions{})
		if err != nil {
			return state, err
		}
		state.Events = append(state.Events, events.Items...)
	}
	if h.Move.To.Cluster != "" {
		if err := state.Moved.read(ctx, s.Cluster, h.Move.Namespace, h.Move.To.Cluster); err != nil {
			return state, fmt.Errorf("reading the cluster: %w", err)
		}
	}
	if state.Binding, err = readStatus(ctx, s.Cluster, v1alpha1.WorkspaceBindings, h.Binding); err != nil {
		return state, err
	}
	state.Target, err = readStatus(ctx, s.Workspace, v1alpha1.SyncTargets, h.Binding)
	return state, err
}

// ReadCluster reads some resources of one mapped namespace, for much less than ReadState costs.
func (s Servers) ReadCluster(ctx context.Context, h *History, namespace string, resources ...string) (Objects, error) {
	objects := Objects{}
	return objects, objects.list(ctx, s.Cluster, namespace, h.Namespaces[namespace].Cluster, resources)
}

// FindMapped returns the name of a binding's namespace in the cluster for one of the workspace.
func (s Servers) FindMapped(ctx context.Context, binding, name string) (string, error) {
	list, err := s.Cluster.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: BindingLabel + "=" + binding})
	if err != nil {
		return "", err
	}
	for _, namespace := range list.Items {
		if namespace.Annotations[Mark+"namespace"] == name {
			return namespace.Name, nil
		}
	}
	return "", fmt.Errorf("the binding %s has not mapped the namespace %s", binding, name)
}

// read adds a namespace, which the server knows as actual, and what is in it.
func (o Objects) read(ctx context.Context, server *testbed.Endpoint, name, actual string) error {
	namespace, err := server.Dynamic.Resource(API(Namespaces)).Get(ctx, actual, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	o[Ref{Resource: Namespaces, Name: name}] = namespace
	return o.list(ctx, server, name, actual, Synced)
}

func (o Objects) list(ctx context.Context, server *testbed.Endpoint, name, actual string, resources []string) error {
	for _, resource := range resources {
		list, err := server.Dynamic.Resource(API(resource)).Namespace(actual).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range list.Items {
			o[Ref{resource, name, list.Items[i].GetName()}] = &list.Items[i]
		}
	}
	return nil
}

func readStatus(ctx context.Context, server *testbed.Endpoint, resource schema.GroupVersionResource, name string) (v1alpha1.SyncStatus, error) {
	var typed struct {
		Status v1alpha1.SyncStatus `json:"status"`
	}
	obj, err := server.Dynamic.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed)
	}
	return typed.Status, err
}
