package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/crds"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// defaultBinding stands in where the user gives none.
const defaultBinding = `{apiVersion: wsync.dev/v1alpha1, kind: WorkspaceBinding, metadata: {name: preview},
  spec: {kubeconfigSecretRef: {namespace: wsync-system, name: preview}}}`

// pickBinding looks in the binding's own file if there is one, and else among the inputs.
func (p *preview) pickBinding() (manifests.Document, error) {
	among, where := p.Objects, "the inputs"
	if p.BindingFile != "" {
		among, where = p.BindingDocuments, p.BindingFile
	}
	var found []manifests.Document
	for _, d := range among {
		// In any group, so that a wrong apiVersion is an error and not a missing policy.
		if strings.EqualFold(d.GetKind(), "WorkspaceBinding") && (p.BindingName == "" || d.GetName() == p.BindingName) {
			found = append(found, d)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return found[1], found[1].Errorf("", "a second WorkspaceBinding, %q, after %q at %s; pick one with --binding-name", found[1].GetName(), found[0].GetName(), found[0].At(""))
	case p.BindingName != "":
		return manifests.Document{}, fmt.Errorf("there is no WorkspaceBinding named %q in %s", p.BindingName, where)
	case p.BindingFile != "":
		return manifests.Document{}, fmt.Errorf("there is no WorkspaceBinding in %s", where)
	}
	p.note(`no binding was given, so a default one named "preview" is used`)
	found, err := manifests.Parse("the default binding", []byte(defaultBinding))
	if err != nil {
		return manifests.Document{}, err
	}
	return found[0], nil
}

// admit does to one of wsync's own objects what a server with its CRD would.
func admit[T any](ctx context.Context, d manifests.Document, definition *unstructured.Unstructured) (*T, error) {
	crd, err := kube.As[apiextensionsv1.CustomResourceDefinition](definition)
	if err != nil {
		return nil, err
	}
	if want := v1alpha1.GroupVersion.String(); d.GetAPIVersion() != want || d.GetKind() != crd.Spec.Names.Kind {
		return nil, d.Errorf("apiVersion", "must have apiVersion %s and kind %s", want, crd.Spec.Names.Kind)
	}
	if d.GetName() == "" {
		return nil, d.Errorf("metadata", "metadata.name is not set")
	}
	unknown, err := d.Decode(new(T))
	if err != nil {
		return nil, err
	}
	// The status is a newer agent's to extend.
	for _, problem := range unknown {
		if !strings.Contains(problem.Error(), `unknown field "status.`) {
			return nil, problem
		}
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	validator, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil, err
	}
	obj := d.DeepCopy()
	delete(obj.Object, "status")
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, structural)
	defaulting.Default(obj.Object, structural)
	problems := append(validation.ValidateCustomResource(nil, obj.Object, validator), listtype.ValidateListSetsAndMaps(nil, structural, obj.Object)...)
	if len(problems) == 0 {
		problems, _ = cel.NewValidator(structural, true, celconfig.PerCallLimit).Validate(ctx, nil, structural, obj.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(problems) > 0 {
		slices.SortFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
		if first := problems[0]; first.Field != "" && first.Field != "<nil>" {
			return nil, d.Errorf(first.Field, "%w", first)
		}
		return nil, d.Errorf("metadata.name", "%s", problems[0].Detail)
	}
	obj.Object["status"] = d.Object["status"]
	return kube.As[T](obj)
}

func admitBinding(ctx context.Context, d manifests.Document) (*v1alpha1.WorkspaceBinding, error) {
	return admit[v1alpha1.WorkspaceBinding](ctx, d, crds.WorkspaceBinding())
}

// locate points an error of render.New at its line.
func locate(d manifests.Document, err error) error {
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
		config, _, _ := strings.Cut(err.Error(), ": ")
		path := strings.TrimSuffix(config+"."+mismatch.Field, ".")
		return d.Errorf(path, "%s: %s", path, manifests.Reword(mismatch))
	}
	return d.Errorf(asPath.Replace(err.Error()), "%w", err)
}

// asPath makes one path of an error that starts with nested ones, such as
// `spec.transformations[x].config: unknown field "y"`.
var asPath = strings.NewReplacer(`: unknown field "`, ".", ": ", ".")
