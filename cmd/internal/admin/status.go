package admin

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/preview"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Overview is the state of a binding, or, seen from a workspace, of a target.
// Its JSON form is printed by `wsync status -o json`.
type Overview struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Target string `json:"target"`
	Health
	Status v1alpha1.SyncStatus `json:"status"`
	// Heartbeat tells whether an agent still stands behind Status.
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	// Namespaces maps the cluster's names to the workspace's.
	Namespaces map[string]string `json:"namespaces,omitempty"`
	// Warnings say what could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// Status describes the bindings of a cluster or the targets of a workspace: all
// of them, or the one with that name.
func Status(ctx context.Context, server *kube.Client, name string) ([]Overview, error) {
	survey, err := apis.Look(ctx, server)
	if err != nil {
		return nil, server.Explain("server", err)
	}
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = kube.NameSelector(name)
	}
	overviews, served := []Overview{}, false
	for _, side := range []struct {
		resource schema.GroupVersionResource
		describe func(context.Context, *kube.Client, *unstructured.Unstructured) (Overview, error)
	}{{v1alpha1.WorkspaceBindings, describeBinding}, {v1alpha1.SyncTargets, describeTarget}} {
		versions, err := survey.Versions(ctx, side.resource.GroupResource())
		if err != nil {
			return nil, server.Explain("server", err)
		}
		// kcp serves a new CRD some seconds before it lists it.
		list, err := server.List(ctx, kube.Ref{Resource: side.resource}, options)
		if err != nil && len(versions) == 0 {
			continue
		}
		if err != nil {
			return nil, server.Explain("server", err)
		}
		served = true
		for i := range list.Items {
			overview, err := side.describe(ctx, server, &list.Items[i])
			if err != nil {
				return nil, err
			}
			overviews = append(overviews, overview)
		}
	}
	switch {
	case ctx.Err() != nil: // or it would pass for a warning
		return nil, context.Cause(ctx)
	case !served:
		return nil, fmt.Errorf("the server at %s has neither bindings nor targets; `wsync bind` makes them", server.Host)
	case name != "" && len(overviews) == 0:
		return nil, fmt.Errorf("there is no binding or target named %q at %s", name, server.Host)
	}
	return overviews, nil
}

// warn lets the overview stand without a part that, say, a tenant may not read.
func (o *Overview) warn(part string, err error) {
	if err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprintf("cannot read the %s: %v", part, err))
	}
}

func describeBinding(ctx context.Context, cluster *kube.Client, obj *unstructured.Unstructured) (Overview, error) {
	binding, err := kube.As[v1alpha1.WorkspaceBinding](obj)
	if err != nil {
		return Overview{}, err
	}
	o := Overview{Kind: binding.Kind, Name: binding.Name, Target: binding.Spec.SyncTarget, Status: binding.Status}
	stored, err := record.Load(ctx, cluster, binding)
	o.warn("heartbeat", err)
	o.Heartbeat, o.Health = stored.Heartbeat, assess(o.Status, binding.Generation, stored.Heartbeat)
	mapped, err := MappedNamespaces(ctx, cluster, binding.Name)
	o.warn("namespaces", err)
	o.Namespaces = mapped[binding.Name]
	return o, nil
}

// MappedNamespaces returns, by binding, the workspace's name for each of its
// namespaces in the cluster. With no name it covers all bindings.
func MappedNamespaces(ctx context.Context, cluster *kube.Client, binding string) (map[string]map[string]string, error) {
	selector := marks.Binding
	if binding != "" {
		selector = marks.Selector(binding)
	}
	list, err := cluster.Metadata.List(ctx, kube.Ref{Resource: kube.Namespaces}, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, cluster.Explain("cluster", err)
	}
	mapped := map[string]map[string]string{}
	for i := range list.Items {
		namespace := &list.Items[i]
		owner, original := marks.Label(namespace, marks.Binding), marks.Annotation(namespace, marks.Namespace)
		if original == "" {
			continue
		}
		if mapped[owner] == nil {
			mapped[owner] = map[string]string{}
		}
		mapped[owner][namespace.GetName()] = original
	}
	return mapped, nil
}

func describeTarget(ctx context.Context, workspace *kube.Client, obj *unstructured.Unstructured) (Overview, error) {
	target, err := kube.As[v1alpha1.SyncTarget](obj)
	if err != nil {
		return Overview{}, err
	}
	o := Overview{Kind: target.Kind, Name: target.Name, Target: target.Name, Status: target.Status}
	o.Heartbeat, err = readHeartbeat(ctx, workspace, target.Name)
	o.warn("heartbeat", err)
	o.Health = assess(o.Status, target.Generation, o.Heartbeat)
	if target.Status.Naming != nil {
		o.Namespaces, err = selectedNamespaces(ctx, workspace, obj, *target.Status.Naming)
		o.warn("namespaces", err)
	}
	return o, nil
}

// readHeartbeat returns a target's last one, or zero.
func readHeartbeat(ctx context.Context, workspace *kube.Client, target string) (time.Time, error) {
	lease, err := workspace.Find(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace, Name: target})
	if lease == nil || fields.String(lease.Object, "spec", "renewTime") == "" {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, fields.String(lease.Object, "spec", "renewTime"))
}

// selectedNamespaces works out the cluster's names for the namespaces that a target picks,
// and no other has.
func selectedNamespaces(ctx context.Context, workspace *kube.Client, target *unstructured.Unstructured, rule v1alpha1.Naming) (map[string]string, error) {
	list, err := workspace.Metadata.List(ctx, kube.Ref{Resource: kube.Namespaces}, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	mapper := naming.Mapper{Binding: rule.Binding, LogicalCluster: rule.LogicalCluster, Same: rule.Namespaces == v1alpha1.NamespaceNamingSame}
	mapped := map[string]string{}
	for i := range list.Items {
		if name := list.Items[i].GetName(); !naming.IsSystem(name) && preview.Unselected(target, &list.Items[i]) == "" &&
			!placement.ReadAssignment(&list.Items[i]).Excludes(target.GetName()) {
			mapped[mapper.Namespace(name)] = name
		}
	}
	return mapped, nil
}
