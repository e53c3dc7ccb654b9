package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/events"
	"github.com/wsync-dev/wsync/internal/fields"
	"github.com/wsync-dev/wsync/internal/kinds"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/marks"
	"github.com/wsync-dev/wsync/internal/render"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
	"github.com/wsync-dev/wsync/syncer/internal/webhook"
	"github.com/wsync-dev/wsync/transformations"
)

// sync brings the copy in step with the original, or else the original's status
// in step with the copy. A spec that cannot go down does not keep status from
// going up.
func (o *object) sync(ctx context.Context) error {
	body, downErr := o.plan()
	if body != nil {
		var changed bool
		if changed, downErr = o.apply(ctx, body); changed {
			return nil // its echo brings the next step
		}
	}
	if !o.paired() {
		return downErr
	}
	specCurrent := downErr == nil
	switch {
	case o.finished(o.copy) && body == nil:
		downErr = nil // it has no more need of its ServiceAccount or its tokens
	case downErr == nil:
		downErr = o.awaitTokens(o.copy)
	}
	if err := cmp.Or(downErr, o.takeRun(ctx), o.carryUp(ctx, specCurrent)); err != nil {
		return err
	}
	o.ledger.Synced(o.key)
	return nil
}

// plan returns what to apply, or nil if the copy is as it should be.
func (o *object) plan() (*unstructured.Unstructured, error) {
	desired, err := o.Renderer.Copy(render.Input{
		Resource: o.resource, Original: o.original, ClusterNamespace: o.key.ClusterNamespace,
		Variables: o.variables, SchemaPaths: o.schemaPaths,
		ServiceAccount: func(name string) *unstructured.Unstructured {
			o.usesAccounts.Store(true)
			return o.accounts.Get(o.key.Namespace, name)
		},
	})
	if errors.Is(err, transformations.ErrWaiting) {
		return nil, &problem{Problem: report.Problem{Reason: events.Waiting, Message: err.Error(), Passing: true}}
	}
	if err != nil {
		return nil, &problem{Problem: report.Problem{Reason: events.Refused, Message: err.Error()}}
	}
	if o.suspended() {
		fields.Set(desired.Copy.Object, true, "spec", "suspend")
	}
	body := update.Plan(update.Input{Kind: o.traits, Desired: desired, Current: o.copy, Autoscaled: o.autoscaled(), HasStatus: o.cluster.HasStatus})
	if body != nil && o.memo.futileApply == applyDigest(body, o.copy) {
		body = nil
	}
	return body, nil
}

func applyDigest(body, current *unstructured.Unstructured) string {
	return marks.Annotation(body, marks.Hashes) + "@" + versionOf(current)
}

func (o *object) autoscaled() bool {
	return o.cluster.HasScale && slices.ContainsFunc(o.autoscalers.In(o.key.ClusterNamespace), func(autoscaler *unstructured.Unstructured) bool {
		return scaleTarget(autoscaler) == scaled{o.cluster.Kind, o.key.Name}
	})
}

// apply writes the copy once what it needs is there, and reports whether that
// changed anything.
func (o *object) apply(ctx context.Context, body *unstructured.Unstructured) (changed bool, err error) {
	starts := o.copy == nil && o.traits.Run != nil
	if starts {
		if err := o.mayStart(ctx); err != nil {
			return false, err
		}
	}
	if err := o.awaitNamespace(); err != nil {
		return false, err
	}
	if err := o.awaitEarlier(ctx, body); err != nil {
		return false, err
	}
	if err := o.awaitTokens(body); err != nil {
		return false, err
	}
	if starts {
		if err := o.awaitReferences(ctx, o.traits.References(body.Object), map[kinds.Ref]bool{}); err != nil {
			return false, err
		}
		if err := o.awaitWebhook(ctx); err != nil {
			return false, err
		}
		o.claiming.starts.RLock()
		defer o.claiming.starts.RUnlock()
		if err := o.mayStart(ctx); err != nil {
			return false, err
		}
		if err := o.takeRun(ctx); err != nil {
			return false, err
		}
	}
	stored, err := o.Cluster.Client.ApplyOver(ctx, o.cluster.Resource, body, o.copy, marks.FieldManager)
	switch {
	case apierrors.IsConflict(err) && o.copy == nil:
		// Either the cache lags, or somebody else has the name.
		if occupant, _ := o.Cluster.Client.Metadata.Find(ctx, o.copyRef()); occupant != nil && !marks.IsCopy(occupant, o.resource, o.binding.Name) {
			return false, o.meetOccupant(ctx, occupant)
		}
	case apierrors.IsInvalid(err) && o.copy != nil:
		return false, o.reclaim(ctx, err)
	}
	if err != nil {
		return false, o.inCluster(err)
	}
	if versionOf(stored) == versionOf(o.copy) {
		o.memo.futileApply = applyDigest(body, stored)
		return false, nil
	}
	o.memo.futileApply = ""
	if o.copy == nil {
		o.wroteCopy("create")
	} else {
		o.wroteCopy("update")
	}
	return true, nil
}

// await returns nil if ready, and otherwise has the object looked at again when
// its dependency changes.
func (o *object) await(dependency report.Key, what string, ready func() bool) error {
	if o.waits.unless(o.key, dependency, o.queue.AddBacklog, ready) {
		return nil
	}
	if cause := o.waits.cause(dependency); cause != nil {
		what += ": " + cause.Error()
	}
	return waiting(what)
}

func (o *object) awaitNamespace() error {
	if o.key.Namespace == "" {
		return nil
	}
	return o.await(namespaceKey(o.key.Namespace, o.key.ClusterNamespace), "its namespace in the cluster", func() bool {
		return o.namespaceReady(o.key)
	})
}

func (o *object) awaitTokens(obj *unstructured.Unstructured) error {
	for _, token := range render.Tokens(obj) {
		key := tokenKey{o.key.Namespace, o.key.ClusterNamespace, token}
		if err := o.await(key.secret(), fmt.Sprintf("a token of ServiceAccount %q", token.ServiceAccount), func() bool { return o.tokenReady(key) }); err != nil {
			o.tokenQueue.Add(key)
			return err
		}
	}
	return nil
}

// awaitReferences keeps a run from starting before the originals that it refers
// to, directly or not, have their copies. Some controllers fail such a run at
// once, and it would never be tried again.
func (o *object) awaitReferences(ctx context.Context, refs []kinds.Ref, seen map[kinds.Ref]bool) error {
	for _, ref := range refs {
		if seen[ref] || !slices.Contains(o.Renderer.Resources, ref.Resource) {
			continue
		}
		seen[ref] = true
		key, k := o.Engine.key(ref.Resource, o.key.Namespace, ref.Name), o.Engine.kind(ref.Resource)
		what := fmt.Sprintf("%s %q to reach the cluster", ref.Resource, ref.Name)
		if k == nil || !k.listed() {
			return waiting(what)
		}
		if k.traits.Local != nil && k.traits.Local(key.Namespace, key.Name) {
			continue
		}
		original := k.cached(key).original
		if original == nil {
			// Its watch may be behind the run's.
			var err error
			if original, err = o.Workspace.Find(ctx, kube.Ref{Resource: k.workspace.Resource, Namespace: key.Namespace, Name: key.Name}); err != nil {
				return o.inWorkspace(err)
			}
		}
		if original == nil || marks.IsMirror(original) || k.traits.Reserved != nil && k.traits.Reserved(key.Name) {
			continue // optional, or made in the cluster
		}
		if err := o.await(key, what, func() bool { return k.cached(key).inStep() }); err != nil {
			k.queue.Promote(key)
			return err
		}
		if err := o.awaitReferences(ctx, k.traits.References(original.Object), seen); err != nil {
			return err
		}
	}
	return nil
}

// awaitWebhook keeps an operator's run from starting while its pods would be
// refused. Tekton and Argo do not try a pod again.
func (o *object) awaitWebhook(ctx context.Context) error {
	if !o.Webhook || kinds.BuiltIn(o.resource) || o.key.ClusterNamespace == "" {
		return nil
	}
	if err := webhook.Probe(ctx, o.Cluster.Client, o.key.ClusterNamespace); err != nil {
		return waiting("the agent's webhook to answer: " + err.Error())
	}
	return nil
}

// inStep reports whether the copy was last applied from the present original.
func (o *object) inStep() bool {
	if !o.paired() || o.copy.GetDeletionTimestamp() != nil {
		return false
	}
	body, err := o.plan()
	return err == nil && (body == nil || marks.Annotation(body, marks.Hashes) == marks.Annotation(o.copy, marks.Hashes))
}
