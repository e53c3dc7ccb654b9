package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/apiimport"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/export"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/internal/workspaces/setup"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// catchUp is how long kcp's caches get to learn of a new object.
var catchUp = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 13}

// carryOut writes the provider's half, and then the cluster's if there is a cluster.
func (p *publication) carryOut(ctx context.Context) (*Result, error) {
	if err := p.writeProvider(ctx); err != nil {
		return nil, err
	}
	kubeconfig := p.userKubeconfig
	if kubeconfig == nil {
		account := setup.Account{Workspace: p.provider, Config: p.config, Name: p.plan.AccountRef().Name, Command: "wsync publish"}
		issued, warnings, err := account.Kubeconfig(ctx, p.stored)
		if err != nil {
			return nil, err
		}
		kubeconfig, p.warnings = issued, append(p.warnings, warnings...)
	}
	result := &Result{Path: p.plan.Path}
	if p.cluster == nil {
		result.ClusterManifests = objects(p.plan.ClusterHalf(kubeconfig.Content))
	} else if err := p.writeCluster(ctx, kubeconfig.Content); err != nil {
		return nil, err
	}
	p.tryEndpoints(ctx, kubeconfig.Config)
	result.Binding, result.Warnings = p.plan.Binding, p.warnings
	return result, nil
}

// writeProvider lets tenants in last, when the schemas and the policies are there.
func (p *publication) writeProvider(ctx context.Context) error {
	if err := p.provider.ApplyAll(ctx, slices.Concat(p.plan.Account(), p.plan.Policies())); err != nil {
		return err
	}
	p.warnings = append(p.warnings, p.provider.RepairPatches(ctx)...)
	if err := p.createIfAbsent(ctx, p.plan.APIExport()); err != nil {
		return err
	}
	if err := p.addSchemas(ctx); err != nil {
		return err
	}
	for _, manifest := range p.plan.Entrance() {
		if err := p.createIfAbsent(ctx, manifest); err != nil {
			return err
		}
	}
	return nil
}

func (p *publication) createIfAbsent(ctx context.Context, m bindplan.Manifest) error {
	if existing, err := get(ctx, p.provider, m.Ref()); err != nil || existing != nil {
		return err
	}
	// kcp forbids a reference to an APIExport that its caches do not have yet.
	early := func(err error) bool {
		return apierrors.IsForbidden(err) && (m.Resource == kcp.APIExportEndpointSlices || m.Resource == kcp.WorkspaceTypes)
	}
	return p.provider.Write(ctx, m, func() error {
		return retry.OnError(catchUp, early, func() error {
			if _, err := p.provider.Create(ctx, m.Ref(), m.Unstructured); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return nil
		})
	})
}

func (p *publication) addSchemas(ctx context.Context) error {
	schemas := export.Schemas{Provider: p.provider.Client, Binding: p.plan.Binding}
	if p.cluster != nil {
		schemas.Cluster = &export.Cluster{Catalog: apiimport.NewCatalog(p.cluster.Client), Versions: p.cluster.Survey.Versions}
	}
	// A busy kcp may take longer over a large schema than a request may, and yet store it.
	racedOrSlow := func(err error) bool { return apierrors.IsConflict(err) || errors.Is(err, context.DeadlineExceeded) }
	if err := setup.Retry(ctx, racedOrSlow, func() error {
		outcome, err := schemas.Complete(ctx)
		if err != nil {
			return err
		}
		return errors.Join(outcome.Problems...)
	}); err != nil {
		return fmt.Errorf("publishing the schemas: %w; publish again to go on from there", p.provider.Explain(p.provider.Name, err))
	}
	return nil
}

func (p *publication) writeCluster(ctx context.Context, kubeconfig []byte) error {
	if err := p.cluster.ApplyAll(ctx, p.plan.Prerequisites(kubeconfig)); err != nil {
		return err
	}
	// The agent may well have these rights from elsewhere. The chart gives those for its own ExportBindings.
	if !export.FromChart(p.plan.Binding) {
		if err := p.cluster.ApplyAll(ctx, p.plan.Grant()); err != nil {
			p.warn("the agent may lack the rights in the cluster to enrol workspaces: %v", err)
		}
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return p.cluster.Write(ctx, p.plan.BindingManifest(), func() error {
		return retry.OnError(catchUp, raced, func() error { return p.writeBinding(ctx) })
	})
}

// writeBinding plans afresh, as the admin or the agent may have written since the checks.
func (p *publication) writeBinding(ctx context.Context) error {
	existing, err := p.readBinding(ctx)
	if err != nil {
		return err
	}
	plan, err := export.New(p.options.request(), existing)
	if err != nil {
		return err
	}
	manifest := plan.BindingManifest()
	if existing == nil {
		_, err = p.cluster.Create(ctx, manifest.Ref(), manifest.Unstructured)
	} else if patch := plan.BindingPatch(existing); patch != nil {
		_, err = p.cluster.Patch(ctx, manifest.Ref(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err == nil && existing != nil && existing.Annotations[marks.Unbinding] != "" {
		return p.undoUnpublish(ctx)
	}
	return err
}

// undoUnpublish puts back in service what an unpublish that was cut short has left. The
// ExportBinding is last, so that a second try finds its way.
func (p *publication) undoUnpublish(ctx context.Context) error {
	var stopped []kube.Ref
	if _, err := p.cluster.Visit(ctx, kube.Ref{Resource: v1alpha1.WorkspaceBindings}, metav1.ListOptions{}, func(binding *unstructured.Unstructured) error {
		if fields.String(binding.Object, "spec", "enrolment", "exportBinding") == p.options.Name && marks.Annotation(binding, marks.Unbinding) != "" {
			stopped = append(stopped, kube.RefTo(v1alpha1.WorkspaceBindings, binding))
		}
		return nil
	}); err != nil {
		return err
	}
	for _, ref := range append(stopped, p.plan.BindingManifest().Ref()) {
		if err := p.cluster.Annotate(ctx, ref, marks.Unbinding, ""); err != nil && !kube.IsGone(err, ref.Name) {
			return err
		}
	}
	return nil
}
