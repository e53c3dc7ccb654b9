// Package cloud stands in for what a provider adds to a cluster: a storage driver, load balancers
// and an ingress controller. It only writes the objects and the status that those would.
package cloud

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Classes are the manifests of the default classes, which the stand-ins serve.
const Classes = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: ` + driver + `
allowVolumeExpansion: true
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: ` + ingressClass + `, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: testbed.wsync.test/ingress}
`

// retry is how often every object is looked at again, which repeats a write that failed.
const retry = time.Second

type cloud struct {
	client  kubernetes.Interface
	log     *log.Logger
	running sync.WaitGroup
}

// Start runs the stand-ins until stop is called, which waits for them. Errors are appended to logFile.
func Start(client kubernetes.Interface, logFile string) (stop func(), err error) {
	file, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	c := &cloud{client: client, log: log.New(file, "", log.Ltime|log.Lmicroseconds)}
	ctx, cancel := context.WithCancel(context.Background())
	core := client.CoreV1().RESTClient()
	serve(ctx, c, core, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, c.serveClaim)
	serve(ctx, c, core, "persistentvolumes", &corev1.PersistentVolume{}, c.reclaim)
	serve(ctx, c, core, "services", &corev1.Service{}, c.balance)
	serve(ctx, c, client.NetworkingV1().RESTClient(), "ingresses", &networkingv1.Ingress{}, c.admit)
	return func() {
		cancel()
		c.running.Wait()
		_ = file.Close()
	}, nil
}

// serve calls advance with a copy of each object of a resource, whenever it changes.
func serve[T runtime.Object](ctx context.Context, c *cloud, from cache.Getter, resource string, kind T, advance func(context.Context, T) error) {
	handle := func(object any) {
		err := advance(ctx, object.(T).DeepCopyObject().(T))
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			c.log.Printf("%s: %v", resource, err)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(from, resource, "", fields.Everything()),
		ObjectType:    kind,
		ResyncPeriod:  retry,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, object any) { handle(object) }},
	})
	c.running.Go(func() { informer.RunWithContext(ctx) })
}
