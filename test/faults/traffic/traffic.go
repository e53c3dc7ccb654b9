// Package traffic acts as a tenant in the workspace and as an admin in the cluster. A seed fixes its
// choices. What a choice comes to also depends on what exists just then, and so on timing.
package traffic

import (
	"context"
	"log"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

// patience outlasts the restart of a server on a busy machine.
const patience = 2 * time.Minute

// Traffic is one seed's tenant and admin. It is not safe for concurrent use.
type Traffic struct {
	history.Servers
	// History names the bindings and namespaces, and gets the foreign and stuck objects and the probes.
	History *history.History
	// Main is the namespace of the random operations. Spare is one that is deleted along the way.
	Main, Spare string
	Rand        *rand.Rand
	Log         *log.Logger

	// Done counts, by kind, the random operations that a server accepted.
	Done map[string]int

	revision int
}

// choice is drawn whole before anything is read, so that timing does not shift later choices.
type choice struct {
	history.Ref
	action, variant int
	set             setSpec
}

var resources = []string{
	history.ConfigMaps, history.Secrets, history.Claims, history.Deployments, history.Jobs, history.Jobs,
	history.Pods, history.StatefulSets, history.StatefulSets, history.Autoscalers,
}

// Step does one random operation, and waits out a server that is down.
func (t *Traffic) Step(ctx context.Context) error {
	resource, slot := resources[t.Rand.IntN(len(resources))], t.Rand.IntN(slots)
	if resource == history.StatefulSets {
		slot %= setSlots
	}
	c := choice{Ref: t.inMain(resource, slotName(slot)), action: t.Rand.IntN(100), variant: t.Rand.IntN(12), set: t.drawSetSpec()}
	return retry(ctx, func(ctx context.Context) error {
		kind, err := t.operate(ctx, c)
		if err != nil {
			t.Log.Printf("%s %s: %v", kind, c.Ref, err)
			return err
		}
		t.Log.Printf("%s %s", kind, c.Ref)
		t.Done[kind]++
		return nil
	})
}

// The kinds of operation.
const (
	deleteOriginal   = "delete"
	makeAgain        = "make again"
	deleteCopy       = "delete copy"
	editCopy         = "edit copy"
	finishRun        = "finish run"
	deleteMirror     = "delete mirror"
	deleteClaim      = "delete a PVC's mirror"
	editAndDelete    = "edit and delete"
	evictInCluster   = "evict in the cluster"
	evictInWorkspace = "evict in the workspace"
)

// share is how many of a hundred operations on a resource are of one kind. The rest write the original.
type share struct {
	kind    string
	percent int
}

func shares(resource string) []share {
	common := []share{{deleteOriginal, 20}, {makeAgain, 10}, {deleteCopy, 12}, {editCopy, 12}}
	switch resource {
	case history.Jobs:
		return append(common, share{finishRun, 27}, share{evictInCluster, 4})
	case history.Deployments:
		return append(common, share{deleteMirror, 16}, share{evictInCluster, 4}, share{evictInWorkspace, 6})
	case history.Pods:
		return append(common, share{evictInCluster, 16}, share{evictInWorkspace, 16})
	case history.StatefulSets: // deleted less often, so that a set lives to be scaled
		return []share{
			{deleteOriginal, 5}, {makeAgain, 7}, {editAndDelete, 10}, {deleteCopy, 4}, {editCopy, 9},
			{deleteMirror, 4}, {deleteClaim, 6}, {evictInCluster, 5}, {evictInWorkspace, 5},
		}
	}
	return common
}

func (c choice) kind() string {
	left := c.action
	for _, s := range shares(c.Resource) {
		if left -= s.percent; left < 0 {
			return s.kind
		}
	}
	return ""
}

// operate does what was chosen. Where that has no object to act on, it writes the original instead.
func (t *Traffic) operate(ctx context.Context, c choice) (kind string, err error) {
	pods := t.inMain(history.Pods, "")
	if kind = c.kind(); kind == evictInWorkspace && t.Workspace.LogicalCluster != "" {
		kind = evictInCluster // kcp has no eviction API
	}
	switch kind {
	case deleteOriginal:
		err = remove(ctx, t.inWorkspace(c.Ref), c.Name, c.policy())
	case makeAgain:
		if err = remove(ctx, t.inWorkspace(c.Ref), c.Name, metav1.DeletePropagationBackground); err == nil {
			_, err = t.write(ctx, c)
		}
	case editAndDelete:
		err = t.editAndDelete(ctx, c)
	case deleteCopy:
		err = remove(ctx, t.inCluster(c.Ref), c.Name, metav1.DeletePropagationBackground)
	case editCopy:
		_, err = t.inCluster(c.Ref).Patch(ctx, c.Name, types.MergePatchType, []byte(drift(c.Resource)), metav1.PatchOptions{})
	case finishRun:
		err = t.finish(ctx, []string{"succeed", kubelet.Fail}[c.variant%2])
	case deleteMirror:
		err = t.removeMirror(ctx, history.Pods, c)
	case deleteClaim:
		err = t.removeMirror(ctx, history.Claims, c)
	case evictInCluster:
		err = evictOne(ctx, t.Cluster, t.inCluster(pods), c)
	case evictInWorkspace:
		err = evictOne(ctx, t.Workspace, t.inWorkspace(pods), c)
	default:
		return t.write(ctx, c)
	}
	if apierrors.IsNotFound(err) {
		return t.write(ctx, c)
	}
	return kind, err
}

func (c choice) policy() metav1.DeletionPropagation {
	switch {
	case c.variant < 3:
		return metav1.DeletePropagationForeground
	case c.variant < 6 && c.Resource == history.Jobs: // for other kinds, orphans would be what was asked for
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}

func (t *Traffic) write(ctx context.Context, c choice) (kind string, err error) {
	kind = "edit"
	if _, err := t.inWorkspace(c.Ref).Get(ctx, c.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		kind = "create"
	}
	t.revision++
	var obj *unstructured.Unstructured
	if c.Resource == history.StatefulSets {
		obj = setManifest(c.Ref, t.revision, c.set)
	} else {
		obj = manifest(c.Ref, t.revision)
	}
	if c.variant%4 == 0 {
		forge(obj, t.History.Bystander)
	}
	_, err = apply(ctx, t.inWorkspace(c.Ref), obj)
	return kind, err
}

// removeMirror deletes the mirror of a pod or PVC of a workload of the chosen resource.
func (t *Traffic) removeMirror(ctx context.Context, resource string, c choice) error {
	api := t.inWorkspace(t.inMain(resource, ""))
	mirror, err := pickOne(ctx, api, history.Mirror+","+podLabels[c.Resource], c.variant)
	if err != nil {
		return err
	}
	return remove(ctx, api, mirror.GetName(), metav1.DeletePropagationBackground)
}

// pickOne returns an object that a selector matches, or a NotFound error.
func pickOne(ctx context.Context, api dynamic.ResourceInterface, selector string, which int) (*unstructured.Unstructured, error) {
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, selector)
	}
	return &list.Items[which%len(list.Items)], nil
}

func (t *Traffic) inWorkspace(ref history.Ref) dynamic.ResourceInterface {
	return t.Workspace.Dynamic.Resource(history.API(ref.Resource)).Namespace(ref.Namespace)
}

func (t *Traffic) inCluster(ref history.Ref) dynamic.ResourceInterface {
	return t.Cluster.Dynamic.Resource(history.API(ref.Resource)).Namespace(t.History.Namespaces[ref.Namespace].Cluster)
}

func apply(ctx context.Context, api dynamic.ResourceInterface, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return api.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: testbed.FieldManager, Force: true})
}

// remove names the UID, so that the audit log shows which object of that name was meant.
func remove(ctx context.Context, api dynamic.ResourceInterface, name string, policy metav1.DeletionPropagation) error {
	obj, err := api.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return api.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy, Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID()))})
}

func retry(ctx context.Context, do func(context.Context) error) error {
	return testbed.Eventually(ctx, patience, do)
}
