package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/clusters/inventory"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

func namespaceKey(namespace, clusterNamespace string) report.Key {
	return report.Key{Resource: kinds.Namespaces, Namespace: namespace, ClusterNamespace: clusterNamespace, Name: namespace}
}

// originalNamespace returns the key's namespace in the workspace, or nil.
func (e *Engine) originalNamespace(key report.Key) *unstructured.Unstructured {
	if e.stray(key) {
		return nil
	}
	return e.namespaces.Get("", key.Namespace)
}

// namespaceReady reports whether copies can be written to the key's namespace.
func (e *Engine) namespaceReady(key report.Key) bool {
	original, mapped := e.originalNamespace(key), e.mappedNamespace(key)
	return original != nil && !going(mapped) && marks.Annotation(mapped, marks.OriginalUID) == string(original.GetUID()) && e.templatesInPlace(key)
}

func (e *Engine) syncNamespace(ctx context.Context, key report.Key) queue.Result {
	if !e.wasFounded.Load() {
		return queue.Result{}
	}
	mapped, original := e.mappedNamespace(key), e.originalNamespace(key)
	standing, _ := e.standing(key.Namespace)
	leftOver, err := e.isLeftOver(ctx, mapped, original)
	switch {
	case err != nil, mapped != nil && mapped.GetDeletionTimestamp() != nil:
	case leftOver:
		if err = e.removeNamespace(ctx, key, mapped, decide.NotEmpty); original != nil && standing.Serves() {
			// Nothing else brings the engine back when a copy goes, or is adopted.
			err = cmp.Or(err, waiting("an earlier namespace of this name, "+key.ClusterNamespace+" in the cluster, to go; its copies may be held or terminating"))
			e.waits.setCause(key, err)
		}
	case mapped != nil && standing.Role == placement.Elsewhere:
		err = e.removeNamespace(ctx, key, mapped, decide.Moved)
	case !going(original) && standing.Serves():
		err = e.provideNamespace(ctx, key, original, mapped)
		// A namespace that cannot be made is the problem of the objects that need it.
		if e.waits.setCause(key, err); err != nil && mapped == nil {
			return queue.Result{Retry: true}
		}
	default:
		e.waits.setCause(key, nil)
	}
	if err != nil {
		return e.fail(ctx, key, original, err)
	}
	e.ledger.Forget(key)
	return queue.Result{}
}

// isLeftOver reports whether a mapped namespace has lost its original. One that is held,
// or has StatefulSets' claims, does not pass to a new original of its name unless the admin says so.
func (e *Engine) isLeftOver(ctx context.Context, mapped, original *unstructured.Unstructured) (bool, error) {
	switch {
	case going(mapped):
		return false, nil
	case original == nil:
		return true, nil
	case slices.Contains([]string{"", string(original.GetUID())}, marks.Annotation(mapped, marks.OriginalUID)), toBeAdopted(mapped):
		return false, nil
	case marks.Label(mapped, marks.Held) != "":
		return true, nil
	}
	claims, err := e.Cluster.Client.Metadata.List(ctx, kube.Ref{Resource: kinds.Claims.WithVersion("v1"), Namespace: mapped.GetName()},
		metav1.ListOptions{LabelSelector: marks.ClaimOf + "=" + e.binding.Name})
	if err != nil || len(claims.Items) == 0 {
		return false, e.inCluster(err)
	}
	if !e.allListed() {
		return false, errUnlisted
	}
	for _, k := range e.kinds() {
		if slices.ContainsFunc(slices.Collect(k.copies.MetadataIn(mapped.GetName())), toBeAdopted) {
			return false, nil
		}
	}
	return true, nil
}

func toBeAdopted(obj *unstructured.Unstructured) bool {
	return marks.Annotation(obj, marks.Release) == marks.ReleaseAdopt
}

var errUnlisted = waiting("the first list of every resource")

// allListed reports whether every resource has been listed, or cannot be.
func (e *Engine) allListed() bool {
	all := e.kinds()
	return len(all) >= len(e.Renderer.Resources) && !slices.ContainsFunc(all, func(k *kind) bool { return !k.listed() && k.trouble() == nil })
}

func (e *Engine) provideNamespace(ctx context.Context, key report.Key, original, mapped *unstructured.Unstructured) error {
	// The marks of a hold go last: without the answer, it would be left over again.
	if marks.Label(mapped, marks.Held)+marks.Annotation(mapped, marks.Release) != "" && marks.Annotation(mapped, marks.OriginalUID) == string(original.GetUID()) {
		return e.clearHold(ctx, kube.Namespaces, key, mapped)
	}
	templates, err := e.usableTemplates()
	if err != nil {
		return err
	}
	listed, err := e.settleTemplates(ctx, key, mapped, templates)
	if err != nil {
		return err
	}
	desired := e.Renderer.Namespace(original, key.ClusterNamespace)
	for annotation, value := range map[string]string{
		marks.TargetUID:      string(e.Monitor.Keeper.Record().TargetUID),
		marks.LogicalCluster: e.Mapper.LogicalCluster,
		marks.Templates:      listed,
		marks.DefaultAccount: render.DescribeAccount(e.accounts.Get(key.Namespace, "default")),
	} {
		if value != "" {
			fields.Set(desired.Object, value, "metadata", "annotations", annotation)
		}
	}
	if mapped == nil {
		return e.createNamespace(ctx, desired)
	}
	if err := e.provide(ctx, kube.Namespaces, desired, mapped); err != nil {
		return err
	}
	ca := kube.Manifest(corev1.SchemeGroupVersion, "ConfigMap", &corev1.ConfigMap{
		ObjectMeta: e.ownMeta(key, naming.RootCA),
		Data:       map[string]string{corev1.ServiceAccountRootCAKey: string(e.PodCA)},
	})
	return cmp.Or(e.provide(ctx, kube.ConfigMaps, ca, e.ours(e.configMaps.Get(key.ClusterNamespace, naming.RootCA))), e.provideTemplates(ctx, key, templates))
}

func (e *Engine) createNamespace(ctx context.Context, desired *unstructured.Unstructured) error {
	if stands, err := e.bindingStands(ctx); !stands {
		return cmp.Or(e.inCluster(err), waiting("the binding, which is being removed"))
	}
	if limit := e.binding.Spec.Namespaces.Max; limit != nil {
		e.Workspace.Scheduler.Lock(&e.mapping)
		defer e.mapping.Unlock()
		existing, err := e.Cluster.Client.Metadata.List(ctx, kube.Ref{Resource: kube.Namespaces}, metav1.ListOptions{LabelSelector: marks.Selector(e.binding.Name)})
		if err != nil {
			return e.inCluster(err)
		}
		if len(existing.Items) >= int(*limit) {
			return fmt.Errorf("the binding has all the namespaces that it may have (%d)", *limit)
		}
	}
	return e.provide(ctx, kube.Namespaces, desired, nil)
}

// removeNamespace deletes a mapped namespace whose original is gone or has moved,
// or holds it for that reason. Its copies go first, each by its own rules, and the
// last of them brings the engine back here.
func (e *Engine) removeNamespace(ctx context.Context, key report.Key, mapped *unstructured.Unstructured, reason decide.Reason) error {
	if !e.allListed() {
		return errUnlisted
	}
	for _, k := range e.kinds() {
		if !k.hasCopiesIn(key.ClusterNamespace) {
			continue
		}
		if marks.Label(mapped, marks.Held) == "" {
			return nil
		}
		// It was held while these copies could not be listed. `wsync release` goes
		// by the label, so the reports must too.
		return e.hold(ctx, kube.Namespaces, key, mapped, reason, "")
	}
	var keep string
	if marks.Annotation(mapped, marks.Release) != marks.ReleaseDelete {
		var err error
		if keep, err = e.reasonToKeep(ctx, key, mapped, reason); err != nil {
			return err
		}
	}
	if reason == decide.Moved {
		if err := e.confirmMove(ctx, key.Namespace); err != nil {
			return err
		}
	} else if !e.stray(key) {
		original, err := e.Workspace.Find(ctx, kube.Ref{Resource: kube.Namespaces, Name: key.Namespace})
		if err != nil {
			return e.inWorkspace(err)
		}
		if leftOver, err := e.isLeftOver(ctx, mapped, original); !leftOver {
			return err
		}
	}
	if err := e.Monitor.Check(ctx); err != nil {
		return err
	}
	if keep != "" {
		return e.hold(ctx, kube.Namespaces, key, mapped, reason, ": "+keep)
	}
	err := e.Cluster.Client.Delete(ctx, kube.Namespaces, mapped, metav1.DeleteOptions{})
	if err != nil && !kube.IsGone(err, mapped.GetName()) {
		return e.inCluster(err)
	}
	e.wrote(key, "delete-copy")
	e.Log.Info("deleted a namespace", "namespace", key.Namespace, "clusterNamespace", key.ClusterNamespace)
	return nil
}

func (k *kind) hasCopiesIn(clusterNamespace string) bool {
	for obj := range k.copies.MetadataIn(clusterNamespace) {
		if marks.IsCopy(obj, k.resource, k.binding.Name) {
			return true
		}
	}
	return false
}

// reasonToKeep says what would be lost with a namespace, or returns "".
func (e *Engine) reasonToKeep(ctx context.Context, key report.Key, mapped *unstructured.Unstructured, reason decide.Reason) (string, error) {
	contents, err := inventory.Take(ctx, e.Cluster.Client, e.binding.Name, key.ClusterNamespace)
	if apierrors.IsForbidden(err) {
		return "the agent may not see all that is in it: " + err.Error(), nil
	}
	if err != nil {
		return "", e.inCluster(err)
	}
	kept := slices.Concat(contents.Foreign, contents.Copies)
	if len(contents.Claims) > 0 && (reason != decide.Moved || !e.claimsGo()) {
		// The tenant's, but they need the proof that any claim does.
		uid := types.UID(marks.Annotation(mapped, marks.OriginalUID))
		sweep, err := e.workspaceGoing(ctx)
		if err != nil {
			return "", e.inWorkspace(err)
		}
		if _, witnessed := e.namespaceGone.of(uid); !witnessed || sweep {
			kept = append(kept, contents.Claims...)
		}
	}
	if len(kept) == 0 {
		return "", nil
	}
	return fmt.Sprintf("namespace %s has %s", key.ClusterNamespace, strings.Join(kept, ", ")), nil
}
