package apiserver

import (
	"net/http"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// podGrace is the default for terminationGracePeriodSeconds.
const podGrace = 30

// removable reports whether nothing keeps a terminating object.
func removable(obj *Object) bool {
	return len(obj.Finalizers()) == 0 && fields.Int(obj.metadata(), "deletionGracePeriodSeconds") == 0 && obj.Resource != Namespaces
}

func (s *Server) findMatching(w write, preconditions *metav1.Preconditions) (*Object, error) {
	switch old := s.Get(w.Key); {
	case old == nil:
		return nil, w.notFound()
	case preconditions != nil && preconditions.UID != nil && string(*preconditions.UID) != old.UID:
		return nil, w.conflict("the UID in the precondition (%s) does not match the UID in record (%s)", *preconditions.UID, old.UID)
	case preconditions != nil && preconditions.ResourceVersion != nil && *preconditions.ResourceVersion != old.Version():
		return nil, w.conflict("the ResourceVersion in the precondition (%s) does not match the one in record", *preconditions.ResourceVersion)
	default:
		return old, nil
	}
}

func (s *Server) delete(w write, options metav1.DeleteOptions) (result, error) {
	old, err := s.findMatching(w, options.Preconditions)
	if err != nil {
		return result{}, err
	}
	obj := &Object{Key: w.Key, UID: old.UID, Content: terminating(old, options)}
	gone := removable(obj)
	switch {
	case w.dryRun:
	case gone && w.Resource != Pods, reflect.DeepEqual(obj.Content, old.Content):
		obj = old
	default:
		// A pod is marked even if it goes at once.
		obj = s.put(w.user, w.Key, obj.Content)
	}
	if gone && !w.dryRun {
		s.remove(w.user, w.Key)
	}
	return result{Object: obj, code: http.StatusOK, asStatus: gone && !Named(w.Resource).ReturnsDeleted}, nil
}

// terminating returns an object's content once its deletion has begun.
func terminating(old *Object, options metav1.DeleteOptions) fields.Map {
	content, metadata := editable(old.Content)
	grace := int64(0)
	if phase := fields.String(content, "status", "phase"); fields.String(content, "spec", "nodeName") != "" && phase != "Succeeded" && phase != "Failed" {
		own, set := fields.Get(content, "spec", "terminationGracePeriodSeconds").(int64)
		if !set {
			own = podGrace
		}
		grace = ptr.Deref(options.GracePeriodSeconds, own)
	}
	pending := fields.Int(metadata, "deletionGracePeriodSeconds")
	if pending > 0 && ptr.Deref(options.GracePeriodSeconds, pending) >= pending {
		return content // a graceful deletion can only be shortened
	}
	if !old.Terminating() || grace < pending {
		metadata["deletionTimestamp"], metadata["deletionGracePeriodSeconds"] = Timestamp(time.Now().Add(time.Duration(grace)*time.Second)), grace
	}
	if !old.Terminating() && old.Generation() > 0 {
		metadata["generation"] = old.Generation() + 1
	}
	if old.Resource == Namespaces {
		content["status"] = fields.Map{"phase": "Terminating"}
		delete(metadata, "deletionGracePeriodSeconds")
	}
	if options.PropagationPolicy != nil {
		wanted := map[metav1.DeletionPropagation]string{
			metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents, metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents,
		}[*options.PropagationPolicy]
		finalizers := slices.DeleteFunc(old.Finalizers(), func(name any) bool {
			return name != wanted && (name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents)
		})
		if wanted != "" && !old.HasFinalizer(wanted) {
			finalizers = append(finalizers, wanted)
		}
		if metadata["finalizers"] = finalizers; len(finalizers) == 0 {
			delete(metadata, "finalizers")
		}
	}
	return content
}

// evict knows no disruption budgets.
func (s *Server) evict(w write, options metav1.DeleteOptions) (result, error) {
	pod, err := s.findMatching(w, options.Preconditions)
	if err != nil {
		return result{}, err
	}
	if fields.Find(pod.Content, "type", "DisruptionTarget", "status", "conditions") == nil && !w.dryRun {
		conditions := append(slices.Clone(fields.List(pod.Content, "status", "conditions")), fields.Map{
			"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "lastTransitionTime": Timestamp(time.Now()),
		})
		s.put(w.user, w.Key, Merge(pod.Content, fields.Map{"metadata": fields.Map{}, "status": fields.Map{"conditions": conditions}}))
	}
	deleted, err := s.delete(w, options)
	return result{deleted.Object, http.StatusCreated, true}, err
}
