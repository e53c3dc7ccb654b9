package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

// followChanges queues what depends on the caches that all resources share.
func (e *Engine) followChanges(ctx context.Context, tasks *scope) {
	targetLost := wake.New()
	tasks.Go(func() {
		for targetLost.Wait(ctx, "lost target") {
			_ = e.Monitor.Check(ctx) // its observer ends the engine
		}
	})
	primed := func() { e.primed.Add(1) }
	follow := func(cache *informer.Informer, object func(informer.Event)) {
		tasks.subscribe(cache, informer.Handler{Object: object, Primed: primed, Health: e.foundationChanged})
	}
	followOurs := func(cache *informer.Informer, object func(informer.Event)) {
		tasks.subscribe(cache, informer.Handler{Object: object, Primed: primed, Health: e.foundationChanged, Binding: e.binding.Name})
	}
	follow(e.target, func(event informer.Event) {
		if e.targetChanged(event) {
			targetLost.Raise()
		}
	})
	tasks.subscribe(e.copyStatuses, informer.Handler{Object: e.copyStatusChanged, Health: e.requeueAll})
	follow(e.namespaces, func(event informer.Event) {
		name := event.Object().GetName()
		e.claimChanged(event)
		e.namespaceChanged(name, e.Mapper.Namespace(name))
	})
	follow(e.mapped, func(event informer.Event) {
		if mapped := e.ours(event.Object()); mapped != nil {
			e.namespaceChanged(marks.Annotation(mapped, marks.Namespace), mapped.GetName())
		}
	})
	follow(e.accounts, e.accountChanged)
	follow(e.autoscalers, e.autoscalerChanged)
	followOurs(e.secrets, func(event informer.Event) { e.tokenSecretChanged(event.Object()) })
	followOurs(e.configMaps, func(event informer.Event) {
		if obj := e.ours(event.Object()); obj != nil && obj.GetName() == naming.RootCA {
			e.namespaceQueue.Add(namespaceKey(marks.Annotation(obj, marks.Namespace), obj.GetNamespace()))
		}
	})
	tasks.subscribe(tasks.use(e.Cluster.CRDs()), informer.Handler{Object: func(event informer.Event) {
		for _, resource := range e.Renderer.Resources {
			if kinds.CRDName(resource) == event.Object().GetName() {
				e.resurvey.Raise()
			}
		}
	}})
}

// foundation returns the caches without which no object can be judged.
func (e *Engine) foundation() []*informer.Informer {
	return []*informer.Informer{e.target, e.namespaces, e.accounts, e.mapped, e.secrets, e.configMaps, e.autoscalers}
}

func (e *Engine) founded() bool { return int(e.primed.Load()) == len(e.foundation()) }

func (e *Engine) foundationChanged() {
	if e.founded() && e.wasFounded.CompareAndSwap(false, true) {
		e.requeueAll()
		e.allQueued.Store(true)
	}
	e.Changed()
}

func (e *Engine) requeueAll() {
	for _, original := range e.namespaces.All() {
		e.namespaceQueue.AddBacklog(namespaceKey(original.GetName(), e.Mapper.Namespace(original.GetName())))
		e.claiming.queue.AddBacklog(original.GetName())
	}
	for _, mapped := range e.mapped.All() {
		if e.ours(mapped) != nil {
			e.namespaceQueue.AddBacklog(namespaceKey(marks.Annotation(mapped, marks.Namespace), mapped.GetName()))
		}
	}
	for secret := range e.secrets.MetadataOf(e.binding.Name) {
		e.tokenSecretChanged(secret)
	}
	e.requeuePodTokens(e.operatorsPods.All()...)
	for _, k := range e.kinds() {
		k.requeueAll()
	}
}

func (e *Engine) namespaceChanged(namespace, clusterNamespace string) {
	e.namespaceQueue.Add(namespaceKey(namespace, clusterNamespace))
	for _, k := range e.kinds() {
		k.requeueIn(namespace, clusterNamespace)
	}
}

func (e *Engine) accountChanged(event informer.Event) {
	namespace := event.Object().GetNamespace()
	clusterNamespace := e.Mapper.Namespace(namespace)
	for secret := range e.secrets.MetadataIn(clusterNamespace) {
		e.tokenSecretChanged(secret)
	}
	e.requeuePodTokens(e.operatorsPods.In(clusterNamespace)...)
	e.namespaceQueue.Add(namespaceKey(namespace, clusterNamespace))
	for _, k := range e.kinds() {
		if k.usesAccounts.Load() {
			k.requeueIn(namespace, clusterNamespace)
		}
	}
}

func (e *Engine) autoscalerChanged(event informer.Event) {
	if event.Old != nil && event.New != nil && scaleTarget(event.Old) == scaleTarget(event.New) {
		return
	}
	mapped := e.ours(e.mapped.Get("", event.Object().GetNamespace()))
	if mapped == nil {
		return
	}
	for _, k := range e.kinds() {
		for _, autoscaler := range []*unstructured.Unstructured{event.Old, event.New} {
			if autoscaler != nil && scaleTarget(autoscaler).kind == k.cluster.Kind {
				k.queue.Add(e.key(k.resource, marks.Annotation(mapped, marks.Namespace), scaleTarget(autoscaler).name))
			}
		}
	}
}

type scaled struct{ kind, name string }

func scaleTarget(autoscaler *unstructured.Unstructured) scaled {
	ref := fields.Object(autoscaler.Object, "spec", "scaleTargetRef")
	return scaled{fields.String(ref, "kind"), fields.String(ref, "name")}
}
