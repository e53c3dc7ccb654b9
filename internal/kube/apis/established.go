package apis

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
)

// neverEstablished reports whether a version is listed only for CRDs that are not
// established, as after a clash of names. That may last, and they have no objects.
func (s *Survey) neverEstablished(ctx context.Context, gv schema.GroupVersion) bool {
	list, err := s.client.Metadata.List(ctx, kube.Ref{Resource: kube.CRDs}, metav1.ListOptions{})
	if err != nil {
		return false
	}
	var serving []*apiextensionsv1.CustomResourceDefinition
	for _, item := range list.Items {
		if _, group, _ := strings.Cut(item.GetName(), "."); group != gv.Group {
			continue
		}
		obj, err := s.client.Get(ctx, kube.Ref{Resource: kube.CRDs, Name: item.GetName()})
		if err != nil {
			return false
		}
		crd, err := kube.As[apiextensionsv1.CustomResourceDefinition](obj)
		if err != nil {
			return false
		}
		if apihelpers.HasServedCRDVersion(crd, gv.Version) {
			serving = append(serving, crd)
		}
	}
	return len(serving) > 0 && !slices.ContainsFunc(serving, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
	})
}
