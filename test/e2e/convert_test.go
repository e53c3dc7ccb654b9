package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/workspaces/apiimport"
)

func TestEveryBuiltInKindConvertsToAValidCRD(t *testing.T) {
	t.Parallel()
	client, err := kube.New(cluster(t).Config)
	check(t, err)
	survey, err := apis.Look(t.Context(), client)
	check(t, err)
	all, err := survey.All(t.Context())
	check(t, err)
	catalog := apiimport.NewCatalog(client)
	var converted []string
	for _, api := range all {
		if !api.Watchable() || !kinds.BuiltIn(api.Resource.GroupResource()) {
			continue
		}
		definition, err := catalog.Define(t.Context(), []apis.API{api}, "")
		if err != nil {
			t.Errorf("%s: %v", api.Resource, err)
			continue
		}
		crd, err := definition.CRD()
		check(t, err)
		if err := validateCRD(t.Context(), crd.DeepCopy()); err != nil {
			t.Errorf("%s: %v", api.Resource, err)
		}
		converted = append(converted, api.Resource.GroupResource().String())
		version := crd.Spec.Versions[0]
		if (version.Subresources.Status != nil) != api.HasStatus || (version.Subresources.Scale != nil) != api.HasScale ||
			!slices.Equal(crd.Spec.Names.ShortNames, api.ShortNames) || !slices.Equal(crd.Spec.Names.Categories, api.Categories) {
			t.Errorf("%s has the names %+v and the subresources %+v", api.Resource, crd.Spec.Names, version.Subresources)
		}
		if api.Resource == statefulSets {
			containers := version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["template"].Properties["spec"].Properties["containers"]
			ports := containers.Items.Schema.Properties["ports"]
			if !slices.Equal(ports.XListMapKeys, []string{"containerPort", "protocol"}) || string(ports.Items.Schema.Properties["protocol"].Default.Raw) != `"TCP"` {
				t.Errorf("a StatefulSet's ports have the keys %v", ports.XListMapKeys)
			}
		}
	}
	for _, name := range kinds.Defaults() {
		if !slices.Contains(converted, name) {
			t.Errorf("%s was not converted", name)
		}
	}
	t.Logf("%d kinds converted", len(converted))
}

// validateCRD runs a server's own checks, and uses crd up.
func validateCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if !strings.Contains(crd.Spec.Group, ".") {
		// Groups such as apps are the one thing that kcp allows and others do not.
		crd.Spec.Group = "builtin.wsync.dev"
		crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
		return err
	}
	if problems := validation.ValidateCustomResourceDefinition(ctx, &internal); len(problems) > 0 {
		return fmt.Errorf("it does not make a valid CRD: %w", problems.ToAggregate())
	}
	return nil
}
