package engine

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

// followVariables watches the objects that the binding takes variables from.
func (e *Engine) followVariables() {
	for _, ref := range e.Renderer.VariableSources() {
		source := informer.Source{Ref: ref}
		if ref.Resource == kube.Secrets {
			source.Client = e.Cluster.Client.Metadata
		}
		e.variableSources[ref] = e.tasks.use(e.Cluster.Watch(source))
		e.tasks.subscribe(e.variableSources[ref], informer.Handler{Object: func(informer.Event) { e.requeueAll() }})
	}
}

func (e *Engine) variables() (map[string]string, error) {
	return e.Renderer.Variables(e.Target(), func(ref kube.Ref) *unstructured.Unstructured {
		return e.variableSources[ref].Get(ref.Namespace, ref.Name)
	})
}

// followOperatorsPods provides the tokens that the webhook has promised to pods.
// They last for as long as a pod mounts them.
func (e *Engine) followOperatorsPods() {
	pods := e.tasks.use(e.Cluster.Watch(informer.Source{
		Client: e.Cluster.Client.Metadata, Ref: kube.Ref{Resource: kube.Pods}, LabelSelector: marks.NeedsTokens,
		Trim: func(obj *unstructured.Unstructured) { obj.SetManagedFields(nil) },
	}))
	e.operatorsPods = pods
	e.tasks.subscribe(pods, informer.Handler{Object: func(event informer.Event) {
		if event.Old == nil {
			e.requeuePodTokens(event.New)
		}
	}})
}

func (e *Engine) requeuePodTokens(pods ...*unstructured.Unstructured) {
	for _, pod := range pods {
		if mapped := e.ours(e.mapped.Get("", pod.GetNamespace())); mapped != nil {
			e.requeueTokens(namespaceKey(marks.Annotation(mapped, marks.Namespace), mapped.GetName()), pod)
		}
	}
}
