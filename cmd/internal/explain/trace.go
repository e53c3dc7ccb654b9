package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// trace renders the original as the agent does, and notes what each plugin changes.
func (q *inquiry) trace(ctx context.Context) error {
	renderer, err := q.renderer()
	if err != nil {
		q.obstacle("the binding is not valid: %v", err)
		return nil
	}
	// A failed read must not pass for a missing object, and so for a refusal.
	var readErr error
	read := func(client *kube.Client, ref kube.Ref) *unstructured.Unstructured {
		obj, err := client.Find(ctx, ref)
		if err != nil {
			readErr = cmp.Or(readErr, fmt.Errorf("reading %s: %w", ref, err))
		}
		return obj
	}
	resource := q.report.Original.Resource
	hide := newMask(resource.GroupResource(), q.original)
	var before string
	in := render.Input{
		Resource: resource.GroupResource(), Original: q.original, ClusterNamespace: q.report.Copy.Namespace,
		ServiceAccount: func(name string) *unstructured.Unstructured {
			return read(q.Workspace, kube.Ref{Resource: kube.ServiceAccounts, Namespace: q.Namespace, Name: name})
		},
		Variables: func() (map[string]string, error) {
			return renderer.Variables(q.target, func(ref kube.Ref) *unstructured.Unstructured {
				if ref.Resource == kube.Secrets {
					return read(q.Cluster.Metadata, ref)
				}
				return read(q.Cluster, ref)
			})
		},
		Trace: func(plugin string, obj *unstructured.Unstructured) {
			after := hide.yaml(obj)
			if plugin != "" {
				q.report.Changes = append(q.report.Changes, Change{plugin, diff(plugin, before, after)})
			}
			before = after
		},
	}
	if !kinds.BuiltIn(in.Resource) {
		if crd := read(q.Cluster, kube.Ref{Resource: kube.CRDs, Name: kinds.CRDName(in.Resource)}); crd != nil {
			in.SchemaPaths = kinds.SchemaPaths(crd.Object, resource.Version)
		}
	}
	q.addLookups(ctx, &in, &readErr)
	// The words are the agent's, so that its own report is not shown a second time.
	if result, err := renderer.Copy(in); errors.Is(err, transformations.ErrWaiting) {
		q.obstacle("Waiting: %v", err)
	} else if err != nil {
		q.obstacle("Refused: %v", err)
	} else if warnings := marks.Annotation(result.Copy, marks.Warnings); warnings != "" {
		q.report.Notes = append(q.report.Notes, hide.text(warnings))
	}
	return readErr
}

// renderer leaves out the plugins that a ready agent has and this build lacks.
func (q *inquiry) renderer() (*render.Renderer, error) {
	binding := q.binding.DeepCopy()
	accepted := meta.IsStatusConditionTrue(binding.Status.Conditions, v1alpha1.ConditionReady) && binding.Status.ObservedGeneration == binding.Generation
	for {
		renderer, err := render.New(binding, cmp.Or(binding.Status.Workspace, q.Workspace.Host))
		if err == nil || !accepted {
			return renderer, err
		}
		entries := binding.Spec.Transformations
		i := slices.IndexFunc(entries, func(entry v1alpha1.Transformation) bool {
			return strings.Contains(err.Error(), "["+entry.Name+"]: no such plugin")
		})
		if i < 0 {
			return nil, err
		}
		q.report.Notes = append(q.report.Notes, fmt.Sprintf("plugin %s is in the agent but not in this build, so its changes are not shown", entries[i].Name))
		binding.Spec.Transformations = slices.Delete(entries, i, i+1)
	}
}

func diff(plugin, before, after string) string {
	lines := func(text string) []string { return slices.Collect(strings.Lines(text)) }
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // writing to a string cannot fail
		A: lines(before), B: lines(after), FromFile: "before " + plugin, ToFile: "after " + plugin, Context: 3,
	})
	return text
}
