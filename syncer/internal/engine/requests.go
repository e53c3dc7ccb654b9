package engine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// mergePatch sets entries, and removes those that are empty.
func mergePatch(entries map[string]string) fields.Map {
	patch := fields.Map{}
	for key, value := range entries {
		if patch[key] = value; value == "" {
			patch[key] = nil
		}
	}
	return patch
}

func listAll(ctx context.Context, client *kube.Client, ref kube.Ref) (all []*unstructured.Unstructured, err error) {
	list, err := client.List(ctx, ref, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, nil
}
