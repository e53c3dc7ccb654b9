package apiserver

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file makes and changes objects.

// serverOwned is the metadata that no request changes.
var serverOwned = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"}

func (k Key) groupResource() schema.GroupResource { return Named(k.Resource).GroupResource() }

func (k Key) notFound() error { return apierrors.NewNotFound(k.groupResource(), k.Name) }

func (k Key) conflict(format string, args ...any) error {
	return apierrors.NewConflict(k.groupResource(), k.Name, fmt.Errorf(format, args...))
}

func (k Key) invalid(cause *field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: k.groupResource().Group, Kind: Named(k.Resource).Kind}, k.Name, field.ErrorList{cause})
}

func (s *Server) create(w write, body fields.Map) (result, error) {
	resource := Named(w.Resource)
	if resource.Namespaced {
		key := Key{Resource: Namespaces, Name: w.Namespace}
		if namespace := s.Get(key); namespace == nil {
			return result{}, key.notFound()
		} else if namespace.Terminating() {
			return result{}, apierrors.NewForbidden(w.groupResource(), w.Name, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", w.Namespace))
		}
	}
	content, metadata := editable(body)
	for _, name := range serverOwned {
		delete(metadata, name)
	}
	content["apiVersion"], content["kind"] = resource.APIVersion(), resource.Kind
	metadata["name"], metadata["namespace"] = w.Name, w.Namespace
	metadata["uid"], metadata["creationTimestamp"] = s.name+"-"+s.next(), Timestamp(time.Now())
	if resource.HasGeneration {
		metadata["generation"] = int64(1)
	}
	if resource.HasStatus {
		delete(content, "status")
	}
	content = withDefaults(w.Key, content)
	if err := s.admit(w, nil, content); err != nil {
		return result{}, err
	}
	if s.Get(w.Key) != nil {
		return result{}, apierrors.NewAlreadyExists(w.groupResource(), w.Name)
	}
	if w.dryRun {
		return result{Object: &Object{Key: w.Key, Content: content}, code: http.StatusCreated}, nil
	}
	return result{Object: s.put(w.user, w.Key, content), code: http.StatusCreated}, nil
}

func (s *Server) admit(w write, old *Object, content fields.Map) error {
	// A typed server stores no empty metadata.
	metadata := fields.Object(content, "metadata")
	for name, value := range metadata {
		if name != "deletionGracePeriodSeconds" && isEmpty(value) {
			delete(metadata, name)
		}
	}
	if s.Admit == nil {
		return nil
	}
	return s.Admit(w.user, w.Key, old, content)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case fields.Map:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

// modify stores what edit returns, and gives the writer the fields that have changed.
func (s *Server) modify(w write, edit func(old fields.Map) (fields.Map, error)) (result, error) {
	old := s.Get(w.Key)
	if old == nil {
		return result{}, w.notFound()
	}
	content, err := edit(old.Content)
	if err != nil {
		return result{}, err
	}
	if content, err = trackUpdate(w, old, content); err != nil {
		return result{}, err
	}
	return s.update(w, old, content)
}

func (s *Server) update(w write, old *Object, body fields.Map) (result, error) {
	if version := fields.String(body, "metadata", "resourceVersion"); version != "" && version != old.Version() {
		return result{}, w.conflict("the object has been modified; please apply your changes to the latest version and try again")
	}
	if uid := fields.String(body, "metadata", "uid"); uid != "" && uid != old.UID {
		return result{}, w.invalid(field.Invalid(field.NewPath("metadata", "uid"), uid, "field is immutable"))
	}
	content := nextContent(w, old, body)
	if err := s.admit(w, old, content); err != nil {
		return result{}, err
	}
	next := &Object{Key: w.Key, UID: old.UID, Content: content}
	switch finalizers := next.Finalizers(); {
	case old.Terminating() && slices.ContainsFunc(finalizers, func(name any) bool { return !slices.Contains(old.Finalizers(), name) }):
		return result{}, w.invalid(field.Forbidden(field.NewPath("metadata", "finalizers"), "no new finalizers can be added if the object is being deleted"))
	case w.dryRun:
	case old.Terminating() && removable(next):
		s.remove(w.user, w.Key)
	case reflect.DeepEqual(content, old.Content):
		next = old
	default:
		next = s.put(w.user, w.Key, content)
	}
	return result{Object: next, code: http.StatusOK}, nil
}

// nextContent takes from body what the write may change.
func nextContent(w write, old *Object, body fields.Map) fields.Map {
	carry := func(to, from fields.Map, name string) {
		if to[name] = from[name]; from[name] == nil {
			delete(to, name)
		}
	}
	if w.subresource == "status" {
		content, metadata := editable(old.Content)
		carry(content, body, "status")
		if Named(w.Resource).Group != "wsync.dev" { // Kubernetes' own kinds take these too
			carry(metadata, fields.Object(body, "metadata"), "annotations")
		}
		return content
	}
	resource := Named(w.Resource)
	content, metadata := editable(body)
	for _, name := range serverOwned {
		carry(metadata, old.metadata(), name)
	}
	if resource.HasStatus {
		carry(content, old.Content, "status")
	}
	// A Deployment's annotations count, as its ReplicaSets get them.
	annotated := w.Resource == Deployments && !reflect.DeepEqual(metadata["annotations"], old.metadata()["annotations"])
	if resource.HasGeneration && (annotated || !reflect.DeepEqual(content["spec"], old.Content["spec"])) {
		metadata["generation"] = old.Generation() + 1
	}
	return content
}
