package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bind assigns a pod to a node, unless the pod has changed since it was read.
func (c *Client) Bind(ctx context.Context, pod metav1.Object, node string) error {
	request, err := c.request(http.MethodPost, RefTo(Pods, pod), &metav1.CreateOptions{}, "binding")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	reply, err := readBody(request.Body(Manifest(corev1.SchemeGroupVersion, "Binding", &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.GetName(), UID: pod.GetUID(), ResourceVersion: pod.GetResourceVersion()},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	})).Do(ctx))
	if err != nil {
		return err
	}
	return readSuccess(reply)
}
