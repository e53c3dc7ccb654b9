package apiserver

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// bind gives a pod that has none its node.
func (s *Server) bind(w write, binding fields.Map) (result, error) {
	var preconditions metav1.Preconditions
	if uid := fields.String(binding, "metadata", "uid"); uid != "" {
		preconditions.UID = new(types.UID(uid))
	}
	if version := fields.String(binding, "metadata", "resourceVersion"); version != "" {
		preconditions.ResourceVersion = &version
	}
	pod, err := s.findMatching(w, &preconditions)
	if err != nil {
		return result{}, err
	}
	if pod.Terminating() || fields.String(pod.Content, "spec", "nodeName") != "" {
		return result{}, w.conflict("the pod is being deleted, or has a node")
	}
	bound := Merge(pod.Content, fields.Map{"metadata": fields.Map{}, "spec": fields.Map{"nodeName": fields.String(binding, "target", "name")}})
	return result{s.put(w.user, w.Key, bound), http.StatusCreated, true}, nil
}

// scale takes a merge patch of a Scale, and answers with the whole object.
func (s *Server) scale(w write, patch fields.Map) (result, error) {
	w.subresource = ""
	return s.mergePatch(w, fields.Map{"metadata": fields.Ensure(patch, "metadata"), "spec": fields.Map{"replicas": fields.Get(patch, "spec", "replicas")}})
}
