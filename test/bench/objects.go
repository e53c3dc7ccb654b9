package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/test/testbed"
)

// floorWidth is how many requests the bare client has in flight.
const floorWidth = 16

// objectPrefix starts the name of each object that is measured.
const objectPrefix = "item-"

// kind is a resource, and the JSON of one of its objects.
type kind struct {
	resource schema.GroupVersionResource
	manifest func(name string) []byte
}

var configMaps = configMapsOf(1 << 10)

// configMapsOf hold that many bytes each, all different, so that no cache can share them.
func configMapsOf(size int) kind {
	return kind{kube.ConfigMaps, func(name string) []byte {
		data := make([]byte, size/4*3)
		rand.Read(data)
		return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"key":%q}}`, name, base64.StdEncoding.EncodeToString(data))
	}}
}

var serviceAccounts = kind{kube.ServiceAccounts, func(name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"name":%q}}`, name)
}}

// cronJobs start nothing. Each has the ServiceAccount of its name.
var cronJobs = kind{schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "cronjobs"}, func(name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"batch/v1","kind":"CronJob","metadata":{"name":%[1]q},"spec":{"schedule":"@yearly","suspend":true,`+
		`"jobTemplate":{"spec":{"template":{"spec":{"serviceAccountName":%[1]q,"restartPolicy":"Never","containers":[%s]}}}}}}`, name, container)
}}

const container = `{"name":"main","image":"app:1","ports":[{"containerPort":8080}],"env":[{"name":"MODE","value":"bench"}]}`

func deployments(replicas int) kind {
	return kind{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, func(name string) []byte {
		return fmt.Appendf(nil, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q},"spec":{"replicas":%d,`+
			`"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[%[3]s]}}}}`, name, replicas, container)
	}}
}

var jobs = kind{schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}, func(name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":%q},"spec":{"template":{`+
		`"metadata":{"annotations":{"testbed.wsync.test/outcome":"succeed"}},"spec":{"restartPolicy":"Never","containers":[%s]}}}}`, name, container)
}}

// collection is the objects of one kind in one namespace of one server. Its writes
// are bare: they encode and decode nothing.
type collection struct {
	kind
	server    *testbed.Endpoint
	namespace string
}

func (k kind) in(server *testbed.Endpoint, namespace string) collection {
	return collection{k, server, namespace}
}

func (c collection) path() string {
	return apis.Path(c.resource.GroupVersion()) + "/namespaces/" + c.namespace + "/" + c.resource.Resource
}

func (c collection) create(ctx context.Context, name string) error {
	return c.server.Client.Discovery().RESTClient().Post().AbsPath(c.path()).SetHeader("Content-Type", "application/json").Body(c.manifest(name)).Do(ctx).Error()
}

func (c collection) apply(ctx context.Context, name string, body []byte) error {
	return c.server.Client.Discovery().RESTClient().Patch(types.ApplyPatchType).AbsPath(c.path(), name).
		Param("fieldManager", "bench").Param("force", "true").Body(body).Do(ctx).Error()
}

// updateStatus writes as Kubernetes' controllers do.
func (c collection) updateStatus(ctx context.Context, name string, body []byte) error {
	return c.server.Client.Discovery().RESTClient().Put().AbsPath(c.path(), name, "status").SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

// fill applies count objects as the floor's client does, and returns their rate.
func (c collection) fill(ctx context.Context, count int) (perSecond float64, err error) {
	bodies := make([][]byte, count)
	for index := range bodies {
		bodies[index] = c.manifest(fmt.Sprint(objectPrefix, index))
	}
	begun := time.Now()
	err = inParallel(ctx, count, floorWidth, func(ctx context.Context, index int) error {
		return c.apply(ctx, fmt.Sprint(objectPrefix, index), bodies[index])
	})
	return float64(count) / time.Since(begun).Seconds(), err
}

// remove deletes what fill has made.
func (c collection) remove(ctx context.Context, count int) error {
	return inParallel(ctx, count, floorWidth, func(ctx context.Context, index int) error {
		return c.server.Client.Discovery().RESTClient().Delete().AbsPath(c.path(), fmt.Sprint(objectPrefix, index)).Do(ctx).Error()
	})
}

func (c collection) empty(ctx context.Context) error {
	return c.server.Client.Discovery().RESTClient().Delete().AbsPath(c.path()).Param("timeout", patience.String()).Do(ctx).Error()
}

func isMeasured(name string) bool { return strings.HasPrefix(name, objectPrefix) }

func exists(*unstructured.Unstructured) bool { return true }

// timeUntil opens a watch on one object, calls cause, and returns how long it is
// from then until the watch shows the object as wanted.
func (c collection) timeUntil(ctx context.Context, name string, wanted func(*unstructured.Unstructured) bool, cause func() error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The dynamic client would add its decoding, of which the floor has none.
	client, err := kube.New(c.server.Config)
	if err != nil {
		return 0, err
	}
	stream, err := client.Watch(ctx, kube.Ref{Resource: c.resource, Namespace: c.namespace}, metav1.ListOptions{FieldSelector: kube.NameSelector(name), ResourceVersion: "0"})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if err := rest(ctx, settleTime); err != nil {
		return 0, err
	}
	begun := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	for {
		_, obj, err := stream.Next()
		if err != nil {
			return 0, fmt.Errorf("the watch on %s/%s ended before that was as expected: %w", c.path(), name, err)
		}
		if wanted(obj) {
			return time.Since(begun), nil
		}
	}
}

// settleTime comes before each request that is timed, so that it meets quiet servers.
const settleTime = 40 * time.Millisecond

// timeCreate returns how long one create takes.
func (c collection) timeCreate(ctx context.Context, name string) (time.Duration, error) {
	if err := rest(ctx, settleTime); err != nil {
		return 0, err
	}
	begun := time.Now()
	err := c.create(ctx, name)
	return time.Since(begun), err
}
