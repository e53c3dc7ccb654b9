// Package preview renders the copies of objects in files, with no server.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
)

const (
	placeholderURL     = "https://workspace.invalid"
	placeholderCluster = "unknown"
)

// Request is what to render.
type Request struct {
	Objects []manifests.Document
	// BindingDocuments are those of BindingFile. They are context, and get no copies.
	BindingFile      string
	BindingDocuments []manifests.Document
	// BindingName picks one of several bindings.
	BindingName string
	// Namespace is for the objects that name none. If set, they may name no other.
	Namespace string
	// WorkspaceURL and LogicalCluster win over the binding's status.
	WorkspaceURL, LogicalCluster string
}

// Result is what the agent would do. Tokens in it are hidden.
type Result struct {
	Copies []*unstructured.Unstructured
	// Notes tell of assumptions, and of objects that do not sync by design.
	Notes []string
	// Refusals are the objects that should sync and would not.
	Refusals []error
}

type preview struct {
	Request
	Result
	// byKind and core index Objects and BindingDocuments.
	byKind map[schema.GroupKind][]manifests.Document
	core   map[coreName]*unstructured.Unstructured
	// crds has the first for each kind, and defined what has been read from them.
	crds      map[schema.GroupKind]*unstructured.Unstructured
	defined   map[schema.GroupVersionKind]api
	variables func() (map[string]string, error)
	// unselected has, by namespace, why the target does not pick it.
	unselected map[string]string
	renderer   *render.Renderer
	mapper     naming.Mapper
	target     *unstructured.Unstructured
	seen       map[string]string
	// names are those of the namespaces that the documents have, or are in, sorted.
	names []string
}

// Render returns an error only if nothing can be rendered.
func Render(ctx context.Context, request Request) (Result, error) {
	if len(request.Objects) == 0 {
		return Result{}, errors.New("the inputs hold no objects")
	}
	p := &preview{Request: request, seen: map[string]string{}}
	p.index()
	if err := p.bind(ctx); err != nil {
		return Result{}, err
	}
	if err := p.findTarget(ctx); err != nil {
		return Result{}, err
	}
	p.findNamespaces()
	p.variables = sync.OnceValues(p.readVariables)
	for _, d := range p.Objects {
		if err := p.render(d); err != nil {
			p.Refusals = append(p.Refusals, err)
		}
	}
	return p.Result, nil
}

func (p *preview) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *preview) noteOn(d manifests.Document, format string, args ...any) {
	p.note("%s: %s: %s", d.At(""), title(d), fmt.Sprintf(format, args...))
}

func title(d manifests.Document) string {
	return d.GetKind() + " " + cmp.Or(d.GetName(), d.GetGenerateName(), "without a name")
}

func (p *preview) bind(ctx context.Context) error {
	d, err := p.pickBinding()
	if err != nil {
		return err
	}
	binding, err := admitBinding(ctx, d)
	if err != nil {
		return err
	}
	url := cmp.Or(p.WorkspaceURL, binding.Status.Workspace, placeholderURL)
	if p.renderer, err = render.New(binding, url); err != nil {
		return locate(d, err)
	}
	if url == placeholderURL {
		p.note("the workspace's URL is not known, so %s stands in; give it with --workspace-url", url)
	}
	p.mapper = p.renderer.Mapper(cmp.Or(p.LogicalCluster, binding.Status.LogicalCluster))
	if binding.Status.Workspace == "" && binding.Status.DNS.ClusterDomain == "" && !p.mapper.Same {
		p.note("the binding has no status, so pods are shown with the cluster's DNS; where wsync's is installed, status.dns gives it")
	}
	if p.mapper.LogicalCluster != "" || p.mapper.Same {
		return nil
	}
	if _, path := connect.SplitURL(url); !path.Empty() {
		p.mapper.LogicalCluster = placeholderCluster
		p.note("the logical cluster is not known, so the hashes in namespace names are placeholders; give it with --logical-cluster")
	} else if url == placeholderURL {
		p.note("namespaces are named as for a plain API server; for kcp, give --logical-cluster")
	}
	return nil
}

func (p *preview) render(d manifests.Document) error {
	api := p.apiOf(d)
	if err := p.checkKind(d, api.resource); err != nil {
		return err
	}
	namespace := p.namespaceOf(d)
	if !api.namespaced {
		namespace = ""
	}
	if why := p.whyNoCopy(d, api.resource, namespace); why != "" {
		p.noteOn(d, "%s", why)
		return nil
	}
	original, err := p.stored(d, api.resource, namespace)
	if err != nil {
		return err
	}
	key := api.resource.String() + "/" + namespace + "/" + d.GetName()
	if earlier, repeated := p.seen[key]; repeated && d.GetName() != "" {
		p.noteOn(d, "it repeats the object at %s, and would replace it", earlier)
	}
	p.seen[key] = d.At("")

	result, err := p.renderer.Copy(render.Input{
		Resource: api.resource, Original: original, ClusterNamespace: p.mapper.Namespace(namespace), SchemaPaths: api.schemaPaths,
		ServiceAccount: func(name string) *unstructured.Unstructured { return p.account(namespace, name) },
		Variables:      p.variables,
		Namespaces:     p.namespaces(), Network: render.Network{Holders: p.addressHolders},
	})
	if err != nil {
		return d.Errorf("", "%s is refused: %s", title(d), HideTokensIn(err.Error()))
	}
	if warnings := marks.Annotation(result.Copy, marks.Warnings); warnings != "" {
		p.noteOn(d, "it would get a Warning: %s", HideTokensIn(warnings))
	}
	if original.GetUID() == "" {
		fields.Remove(result.Copy.Object, "metadata", "annotations", marks.OriginalUID)
	}
	if hideTokens(result.Copy, api.resource == kinds.Secrets, fields.String(original.Object, "type")) {
		p.noteOn(d, "its credentials are shown as %s", Hidden)
	}
	p.Copies = append(p.Copies, result.Copy)
	return nil
}
