package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/syncer/internal/update"
	"github.com/wsync-dev/wsync/syncer/internal/webhook"
	"github.com/wsync-dev/wsync/transformations"
)

// sync brings the copy in step with the original, or else the original's status
// in step with the copy. A spec that cannot go down does not keep status from
// going up.
func (o *object) sync(ctx context.Context) error {
	o.timeNewCount()
	body, scaling, downErr := o.planWithScaling()
	if body != nil {
		var changed bool
		if changed, downErr = o.apply(ctx, body, scaling); changed {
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

// render returns the copy as the binding's plugins make it.
func (o *object) render() (render.Result, error) {
	desired, err := o.Renderer.Copy(render.Input{
		Resource: o.resource, Original: o.original, ClusterNamespace: o.key.ClusterNamespace,
		Variables: o.variables, SchemaPaths: o.schemaPaths,
		ServiceAccount: func(name string) *unstructured.Unstructured {
			o.usesAccounts.Store(true)
			account := o.accounts.Get(o.key.Namespace, name)
			if account == nil && o.deleted {
				return &unstructured.Unstructured{Object: fields.Map{}} // it may have gone together with the original
			}
			return account
		},
	})
	if errors.Is(err, transformations.ErrWaiting) {
		return desired, &problem{Problem: report.Problem{Reason: events.Waiting, Message: err.Error(), Passing: true}}
	}
	if err != nil {
		return desired, &problem{Problem: report.Problem{Reason: events.Refused, Message: err.Error()}}
	}
	return desired, nil
}

// plan returns what to apply, or nil if the copy is as it should be.
func (o *object) plan() (*unstructured.Unstructured, error) {
	body, _, err := o.planWithScaling()
	return body, err
}

func (o *object) planWithScaling() (body *unstructured.Unstructured, scaling update.Scaling, err error) {
	desired, err := o.render()
	if err != nil {
		return nil, scaling, err
	}
	if o.suspended() {
		fields.Set(desired.Copy.Object, true, "spec", "suspend")
	}
	if o.cluster.HasScale {
		scaling = update.Scale(o.scaleInput(desired.Copy))
	}
	body = update.Plan(update.Input{Kind: o.traits, Desired: desired, Current: o.copy, Autoscaled: scaling.Autoscaled, HasStatus: o.cluster.HasStatus})
	if body != nil && o.memo.futileApply == applyDigest(body, o.copy) {
		body = nil
	}
	return body, scaling, nil
}

func applyDigest(body, current *unstructured.Unstructured) string {
	return marks.Annotation(body, marks.Hashes) + "@" + versionOf(current)
}

// apply writes the copy once what it needs is there, and reports whether that
// changed anything.
func (o *object) apply(ctx context.Context, body *unstructured.Unstructured, scaling update.Scaling) (changed bool, err error) {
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
	if o.startsPods(body) {
		if err := o.awaitReferences(ctx, body); err != nil {
			return false, err
		}
	}
	o.tellOfScaling(ctx, scaling)
	if starts {
		if err := o.awaitWebhook(ctx); err != nil {
			return false, err
		}
		o.Workspace.Scheduler.RLock(&o.claiming.starts)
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
